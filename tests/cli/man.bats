#!/usr/bin/env bats
# The man pages, as man shows them.

load ../support/common
load ../support/manual

# Its text is in $PAGE.  groff may have no complaint.
show() {
    need_tool man
    [[ -d $BUILD/man/man1 ]] || skip 'scdoc is not installed'
    PAGE=$(MANWIDTH=80 man --warnings --no-hyphenation -M "$BUILD/man" "$1" 2>warnings)
    same "$(<warnings)" ''
}

# Lines may break anywhere, also after a hyphen.
squeezed() {
    tr -d ' \n'
}

@test "every command has a page with all of its help, and is in gpuward(1)" {
    show gpuward
    overview=$PAGE
    for command in $(commands); do
        contains "$overview" "gpuward-$command(1) $(gpuward --help | sed -n "s/^  $command  *//p")"
        show "gpuward-$command"
        contains "$(squeezed <<<"$PAGE")" "$(gpuward "$command" --help |
            sed -e 's/^Usage:/SYNOPSIS/' -e '2s/.*/DESCRIPTION/' -e '0,/^$/s//OPTIONS/' | squeezed)"
        contains "$PAGE" EXAMPLES
    done
    same "$(find "$SOURCE/man" -name 'gpuward-*.scd' | wc -l)" "$(commands | wc -l)"
}

@test "examples use only commands and options that exist" {
    grep -ohE '\bgpuward [a-z]+[^#|&]*' <(sed -n '/^```/,/^```/p' "$SOURCE"/man/*.scd) >examples
    holds "$(wc -l <examples) >= $(commands | wc -l)"
    while read -r _ command words; do
        help=$(gpuward "$command" --help)
        while read -r option; do
            [[ $help == *" $option"[,\ $'\n']* ]] || fail "gpuward $command has no $option"
        done < <(grep -oP '(^| )\K--?[a-z][a-z-]*' <<<"$words")
    done <examples
}

@test "every page of ours that one points to exists" {
    while read -r name; do
        [[ -e $SOURCE/docs/$name ]] || fail "there is no docs/$name"
    done < <(grep -ohP '[a-z-]+\.md' "$SOURCE"/man/*.scd | sort -u)
    while read -r name; do
        show "$name"
    done < <(grep -ohP '\*\Kgpuward[a-z.-]*(?=\*\()' "$SOURCE"/man/*.scd | sort -u)
}

@test "gpuward.conf(5) has an entry for every key" {
    show gpuward.conf
    same "$(sed -n '/^SETTINGS/,/^SEE ALSO/p' <<<"$PAGE" | grep -E '^ {5,7}[A-Z]' | grep -oE '\w+' | sort)" \
        "$(probe-settings | sort)"
    contains "$PAGE" 'CheckTimeout The time for a check, from 500ms to 10min. The default is 8s.'
    contains "$PAGE" '* stands for any text'
}
