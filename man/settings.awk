# From packaging/gpuward.conf, the list of settings.  There, "## " starts a group, and a paragraph
# of comments ends with "#Key=DEFAULT" or "# Example: Key=VALUE...".

/^## / {
    print "## " substr($0, 4) "\n"
    next
}

/^#[A-Z]/ {
    split(substr($0, 2), pair, "=")
    print bold(pair[1]) text "\n\tThe default is " bold(pair[2]) ".\n"
    described[pair[1]]
    next
}

/^# Example: / {
    keys = ""
    for (i = 3; i <= NF; i++) {
        split($i, pair, "=")
        if (!(pair[1] in described))
            keys = keys (keys ? ", " : "") bold(pair[1])
    }
    print keys text "\n\tFor example: " bold(substr($0, 12)) "\n"
    next
}

/^# / {
    text = text "\n\t" plain(substr($0, 3))
}

/^$/ {
    text = ""
}
