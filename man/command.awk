# From a command's --help, the first sections of its page.  Set `command` and `summary`.

/^Usage:/ {
    sub(/.*\[OPTION\.\.\.\] ?/, "")
    print "# NAME\n\ngpuward-" command " - " plain(summary) "\n"
    print "# SYNOPSIS\n\n" bold("gpuward " command) " [" italic("OPTION") "...] " plain($0) "\n"
    print "# DESCRIPTION"
    next
}

match($0, /^  (-[a-zA-Z], |    )--[a-z0-9-]+( [^ ]+)?/) {
    help = substr($0, RLENGTH + 1)
    count = split(substr($0, 1, RLENGTH), words, /[ ,]+/)
    printf "%s", options++ ? "\n" : "# OPTIONS\n\n"
    for (i = 2; i <= count; i++)
        printf "%s", words[i] ~ /^-/ ? (i > 2 ? ", " : "") bold(words[i]) : " " italic(words[i])
    print ""
    $0 = help
}

options && sub(/^ +/, "") {
    print "\t" plain($0)
}

!options {
    print plain($0)
}

END {
    print ""
}
