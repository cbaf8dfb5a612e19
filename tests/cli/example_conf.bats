#!/usr/bin/env bats
# packaging/gpuward.conf, which is also the text of gpuward.conf(5).

load ../support/common

EXAMPLE=$SOURCE/packaging/gpuward.conf

@test "it has every key, as a default or in an example" {
    same "$(sed -nE 's/^#( Example: |([A-Z]))/\2/p' "$EXAMPLE" | grep -oP '(^| )\K\w+(?==)' | sort -u)" \
        "$(probe-settings | sort)"
}

@test "it changes nothing, as it is and with its defaults uncommented" {
    cp "$EXAMPLE" shipped.conf
    same "$(probe-settings shipped.conf)" defaults
    sed 's/^#\([A-Z]\)/\1/' "$EXAMPLE" >uncommented.conf
    grep -qx OnFailure=drain uncommented.conf
    same "$(probe-settings uncommented.conf)" defaults
}

@test "each example is accepted with no warning, and does something" {
    sed -n 's/^# Example: //p' "$EXAMPLE" >examples
    [[ -s examples ]]
    while read -r example; do
        # These two folders must exist.
        sed -E 's/^(DriverDir|SysRoot)=.*/\1=root/' <<<"$example" >example.conf
        same "$example: $(probe-settings example.conf)" "$example: changed"
    done <examples
}

@test "it fits 80 columns" {
    holds "$(wc -L <"$EXAMPLE") <= 80"
}
