#!/usr/bin/env bats
# Real lines from kernels' logs, with model-labelled answers, and NVIDIA's action for each Xid.

load ../support/common

data() {
    [[ -r ${GPUWARD_TEST_DATA:-}/kernel/$1 ]] || skip 'GPUWARD_TEST_DATA names no folder with kernel/'
    tail -n +2 "$GPUWARD_TEST_DATA/kernel/$1" >rows
}

@test "explain gets the kind, code, address and MIG instance of every line" {
    data kernel-lines.tsv
    holds "$(wc -l <rows) >= 80"
    while IFS=$'\t' read -r kind code pci instance _ _ line; do
        want="$kind $code $pci $instance"
        [[ $kind != none ]] || want=''
        # This label is wrong: the driver logs the line in the middle of a reset, which may yet fail.
        [[ $line != *'trying to resume' ]] || want=''
        got=$(printf '%s\n' "${line//\\n/$'\n'}" | gpuward explain --json |
            jq -r '.events[] | [.kind, .code, .gpu_pci[:-2]?, .mig_instance] | map(. // "-") | join(" ")')
        [[ $got == "$want" ]] || fail "$line" "got:  $got" "want: $want"
    done <rows
}

@test "every Xid of NVIDIA's catalog is known, and none fails that only needs its program restarted" {
    data xid-actions.tsv
    awk '{ print "NVRM: Xid (PCI:0000:01:00): " $1 ", Ch 1" }' rows | gpuward explain --json |
        jq -r '.events[] | [.verdict, .text] | @tsv' | paste rows - >judged
    same "$(wc -l <judged)" "$(wc -l <rows)"
    same "$(awk -F'\t' '$2 ~ /^(RESTART_APP|IGNORE)$/ && $4 == "fail" { print $1 }' judged | xargs)" ''
    same "$(awk -F'\t' '$2 ~ /^(RESET_GPU|RESTART_BM)$/ && $4 != "fail" { print $1 }' judged | xargs)" 109
    same "$(grep 'does not know' judged | cut -f1,2 | xargs)" ''
}
