#!/usr/bin/env bats
# `gpuward explain` on the logs of several hosts, as the tools that gather them print them.

load ../support/common

XID='NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=python, GPU has fallen off the bus.'

# Explain stdin, which must be read whole and have one Xid 79 for each of these hosts.
lost_on() {
    gpuward explain --json >report.json
    same "$(jq -r '[.events[] | "\(.host)"] | join(" ")' report.json)" "$*"
    expect '.complete and all(.events[]; .code == 79 and .count == 1)'
}

@test "pdsh, clush and srun: a host may be named by anything" {
    hosts=(n1 192.0.2.11 2001:db8::1 10-0-0-7 3node sun nvidia-dgx1 a.example.org 0 12)
    printf "%s: [1.0] $XID\n" "${hosts[@]}" | lost_on "${hosts[@]}"
    printf "%s: May 27 16:50:10 localhost kernel: $XID\n" n1 n2 | lost_on n1 n2
    printf "May 27 16:50:10 %s kernel: $XID\n" 192.0.2.11 192.0.2.12 mar sun | lost_on 192.0.2.11 192.0.2.12 mar sun
    echo "n[1-2,5]:  [1.0] $XID" | lost_on n1 n2 n5
    printf "%s: May 27 16:50:10 ubuntu kernel: $XID\n" n1 n2 | lost_on ubuntu ubuntu
    expect '[.events[].source] == ["n1", "n2"]'
}

@test "clush -b and dshbak: a block holds for each host of its list" {
    printf '%s\n' --------------- 'n[01-02,05] (3)' --------------- "[1.0] $XID" \
        --------------- n03 --------------- '[1.0] usb 1-1: new device' \
        ---------------- 192.0.2.7,login ---------------- ' [1.0] a[7]: segfault at 0 ip 0' " [1.0] $XID" |
        lost_on n01 n02 n05 192.0.2.7 login
}

@test "tail and grep: a file stands for a host that the line does not name" {
    long=$(printf 'logs/%080d' 0)
    mkdir -p "$long"/n{1,2}
    for file in "$long"/n{1,2}/dmesg kern.log 192.0.2.1; do printf '[0.5] usb\n[1.0] %s\n' "$XID" >"$file"; done
    files=("$long"/n{1,2}/dmesg kern.log 192.0.2.1)
    tail "${files[@]}" | lost_on "${files[@]}"
    for options in -H -n --color=always; do
        grep $options Xid "${files[@]}" | lost_on "${files[@]}"
    done
    grep -H Xid kern.log | sed 's/^/n1: /p; s/n1/n2/' | lost_on n1 n2
    echo "May 27 16:50:10 gpu07 kernel: $XID" >messages
    grep -H Xid messages | lost_on gpu07
    expect '.events[0].source == "messages"'
}

@test "Ansible: ad hoc, on one line, and the JSON of a play" {
    result=$(jq -n --arg xid "[1.0] $XID" '{cmd: "dmesg | grep -v \"\($xid)\"", stdout: "usb\n\($xid)", stdout_lines: ["usb", $xid]}')
    lost_on n1 n2 n3 n4 n5 n6 n7 <<END
n1 | CHANGED | rc=0 >>
[1.0] $XID
n2 | SUCCESS | rc=0 >>
[1.0] $XID
n3 | CHANGED | rc=0 | (stdout) usb\\n[1.0] $XID
TASK [debug] *******************************************************************
ok: [n4] => $(jq '{"r.stdout_lines": .stdout_lines}' <<<"$result")
ok: [n5] => $(jq '{r: .}' <<<"$result")
ok: [n6] => (item=1) => $(jq '{msg: .stdout}' <<<"$result")
changed: [n7] => $(jq -c . <<<"$result")
END
    jq '{plays: [{tasks: [{hosts: {n1: ., n2: .}}]}]}' <<<"$result" | lost_on n1 n2
}

@test "a host that gave no log keeps the rest from being called clean" {
    while IFS= read -r complaint; do
        echo "$complaint"
        printf '%b\n' 'n1: [1.0] usb 1-1: new device' "$complaint" | gpuward explain --json >report.json
        expect '.unread.failed_reads == 1 and (.complete | not)'
    done <<'END'
clush: n[2-3]: command timeout
clush: n[2-3] (2): exited with exit code 255
pdsh@login: n2: ssh exited with exit code 127
n2 | UNREACHABLE! => {\n    "unreachable": true\n}
n2 | FAILED | rc=2 >>\n[Errno 2] No such file or directory
fatal: [n2]: FAILED! => {"msg": "Missing sudo password"}
{"plays": [{"tasks": [{"hosts": {"n2": {"unreachable": true}}}]}]}
END
    printf '%s\n' 'n2 | FAILED | rc=1 >>' "[1.0] $XID" | gpuward explain --json >report.json
    expect '[.events[].host] == ["n2"]'
}

@test "the journal's JSON: the kernel's entries count, as text or as bytes, and no program's" {
    jq -nc --arg xid "$XID" '{_TRANSPORT: "kernel", SYSLOG_FACILITY: "0", MESSAGE: $xid} |
        . + {_HOSTNAME: "n1"},
        . + {_HOSTNAME: "n2", MESSAGE: (($xid | explode) + [255])},
        . + {_HOSTNAME: "n3", _TRANSPORT: "syslog", SYSLOG_IDENTIFIER: "kernel"},
        . + {_HOSTNAME: "n4", SYSLOG_FACILITY: "1"},
        . + {_HOSTNAME: "n5", MESSAGE: "usb 1-1: new device"}' >log
    lost_on n1 n2 <log
    jq . log | lost_on n1 n2
    jq --tab . log | lost_on n1 n2
    sed 's/^/\x1e/' log | lost_on n1 n2
    head -1 log | sed 's/"n1"/"localhost"/; s/^/a: /p; s/a/b/' | lost_on a b
    jq -n --arg xid "$XID" '{dmesg: [{pri: 4, time: 1.5, msg: $xid}]}' | lost_on null
    jq . log | head -3 | gpuward explain --json >report.json
    expect '.unread.broken_json == 1 and (.complete | not)'
}

@test "the journal's indented lines belong to the host of the line before" {
    for host in n1 n2; do
        echo "May 27 16:50:10 $host kernel: NVRM: The NVIDIA GPU 0000:b3:00.0"
        echo '                           NVRM: (PCI ID: 10de:26b5) installed in this system has'
        echo '                           NVRM: fallen off the bus and is not responding to commands.'
    done | gpuward explain --json >report.json
    expect '[.events[] | .host, .id] == ["n1", "gpu.lost", "n2", "gpu.lost"]'
}

@test "pssh, netconsole and a loop's own headings keep hosts apart" {
    printf "[1] 10:00:00 [SUCCESS] %s\n[1.0] $XID\n" n1 n2 | lost_on n1 n2
    printf "Jan  6 10:00:00 %s [ 12.3] $XID\n" 192.0.2.1 192.0.2.2 | lost_on 192.0.2.1 192.0.2.2
    for rule in === '#####' ---; do
        printf "%s %s $rule\n[1.0] $XID\n" "$rule" n1 "$rule" n2 | lost_on n1 n2
    done
}

@test "a log that could not be fetched, or is empty, is not clean" {
    while read -r log; do
        printf '%b\n' "$log" | gpuward explain --json >report.json
        expect '(.complete | not) and .unread.failed_reads == 1'
    done <<'END'
0: [0.0] Linux\nsrun: error: n2: task 1: Exited with exit code 1
0: [0.0] Linux\nsrun: error: Node failure on n2
cat: kern.log: Permission denied
[0.0] Linux\ngzip: kern.log.2.gz: unexpected end of file
Binary file messages matches
[1] 10:00:00 [FAILURE] n1 Exited with error code 255\n[2] 10:00:00 [SUCCESS] n2\n[0.0] Linux
\x20\x20
{"dmesg":[]}
n1 | CHANGED | rc=0 >>\n\nn2 | CHANGED | rc=0 >>\n[0.0] Linux
==> a.log <==\n[0.0] Linux\n\n==> b.log <==
END
}

@test "the controller's complaints about two nodes name both" {
    printf '[2025-01-06T10:00:00.000] error: Setting node %s state to INVAL with reason:gres/gpu count reported lower than configured (3 < 4)\n' n1 n2 n1 |
        gpuward explain --json >report.json
    expect '[.events[] | [.host, .count]] == [["n1", 2], ["n2", 1]]'
}
