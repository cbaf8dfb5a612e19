# These benchmarks borrow the tests' nodes and cluster, so they run under bats.

PATH=$BUILD/bench:$PATH

# row LABEL FORMAT EXPRESSION [TARGET]
row() {
    printf '  %-46s %s  %s\n' "$1" "$(awk "BEGIN { printf \"$2\", $3 }")" "${4:-}" >&3
}

median() {
    sort -n | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'
}
