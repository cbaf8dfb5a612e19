#!/usr/bin/env bats

load ../support/common

XID='NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=python, GPU has fallen off the bus.'

# Explain stdin, and load the result.
explain() {
    gpuward explain --json "$@" >report.json
}

@test "it says what a line means, whose fault it is and what to do, and folds repeats" {
    {
        echo "[ 1.0] $XID"
        for i in 2 3 4; do echo "[ $i.0] NVRM: Xid (PCI:0000:5e:00): 31, pid=$i, name=a.out, Ch 00000008"; done
        echo '[ 5.0] usb 1-1: new device'
    } >log
    gw explain log
    same "$CODE" 0
    contains "$OUT" 'FAIL GPU 0000:3b:00.0: Xid 79: the GPU fell off the PCIe bus [xid.79] The hardware is at fault, not the program. Drain and reboot'
    contains "$OUT" "most likely the program's fault"
    contains "$OUT" '3 times up to line 4. Line 2:'
    holds "$(wc -L <stdout) <= 80"
    explain <log
    expect '.version == 1 and [.events[] | [.kind, .code, .gpu_pci, .verdict, .blame, .count]] ==
        [["xid", 79, "0000:3b:00.0", "fail", "hardware", 1], ["xid", 31, "0000:5e:00.0", "ok", "program", 3]]'
}

@test "it reads every form that a kernel's line is printed in" {
    while IFS= read -r start; do
        echo "$start"
        printf '%b%s\n' "$start" "$XID" | explain
        expect '[.events[] | .code, .gpu_pci] == [79, "0000:3b:00.0"]'
    done < <(printf '%s\n' '' '[  123.456789] ' '<4>[  123.456789] ' '[Sun Feb 23 16:24:18 2025] ' '[Feb23 16:24] ' \
        '[  +0.000012] ' '[ 1.5 <    0.000012>] ' '[ 1.5] [ T1946] ' '2025-01-21T04:41:44,283302+00:00 ' \
        'kern  :warn  : [ 1.5] ' 'May 27 16:50:10 gpu07 kernel: ' 'May  7 16:50:10 gpu07 kernel: [ 1.5] ' \
        '2025-05-27T16:50:10+0200 gpu07.example.org kernel: ' 'Tue 2025-05-27 16:50:10 CEST gpu07 kernel: ' \
        '[ 1.5] gpu07 kernel: ' '1748357410.123456 gpu07 kernel: ' '<4>May 27 16:50:10 gpu07 kernel: ' \
        '<4>1 2025-05-27T16:50:10Z gpu07 kernel - - - ' '4,1234,5678901,-;' '4,1234,5678901,-,caller=T1;' \
        'gpu07: [ 1.5] ' 'May 27 16:50:10 gpu07 kernel: message repeated 2 times: [ ' '12:[ 1.5] ' '\033[32m[ 1.5] \033[0m\033[33m' '\0\0\0')
}

@test "it reads a log that was compressed, saved on Windows or pasted from a web page" {
    printf '[1.0] %s\r\n' "$XID" >log
    gzip -k log
    printf '\xef\xbb\xbf' | cat - log >marked
    iconv -t UTF-16 log >wide
    sed 's/ /\xc2\xa0/g' log >pasted
    for file in log log.gz marked wide pasted; do
        explain $file
        expect '[.events[].code] == [79]'
    done
}

@test "hosts are kept apart, even within an event of three lines" {
    explain <<END
n1: [1.0] NVRM: The NVIDIA GPU 0000:b3:00.0
n2: [1.0] $XID
n1:       NVRM: (PCI ID: 10de:26b5) installed in this system has
n3: [1.0] $XID
n1:       NVRM: fallen off the bus and is not responding to commands.
END
    expect '[.events[] | "\(.host) \(.kind) \(.gpu_pci)"] == ["n2 xid 0000:3b:00.0", "n3 xid 0000:3b:00.0", "n1 offbus 0000:b3:00.0"]'
}

@test "a process or a file that is named like a message fools nothing" {
    explain <<END
[1.0] NVRM: Xid (PCI:0000:3b:00): 13, pid=5, name=): 79, GPU has, Graphics Exception
[1.1] NVRM: Xid (PCI:0000:3b:00): 145, pid=5, name=x, Fatal XC0 i0, RLW_RXPIPE Nonfatal XC0 i0 Link 13
[1.2] NVRM: Xid (PCI:0000:3b:00): 94, pid=5, name=RST: Yes, D-RST, Contained: SM (0x1). RST: No, D-RST: No
[2.0] Xid (PCI:0): 79[77]: segfault at 0 ip 0 sp 0 error 4 in libc.so.6
[3.0] Out of memory: Killed process 77 (NVRM: Xid 79, ) total-vm:1kB
[4.0] a[77]: segfault at 0 ip 0 sp 0 error 4 in $XID
[5.0] a[77]: segfault at 0 ip 0 sp 0 error 4 in two lines
      $XID
[6.0] [drm:amdgpu_[77]: segfault at 0 ip 0 sp 0 error 4 in *ERROR* GPU reset begin!
May 27 16:50:10 gpu07 alice[77]: $XID
May 27 16:50:10 gpu07 alice: kernel: $XID
14,12,345,-;$XID
END
    expect '[.events[] | .code, .verdict] == [13, "ok", 145, "warn", 94, "warn"]'
    expect '.unread.foreign_lines == 3 and (.complete | not)'
}

@test "a user's text cannot drive the terminal" {
    printf 'NVRM: Xid (PCI:0000:3b:00): 13, pid=5, name=\033]0;x\a\xff, Ch 1\n' >log
    gw explain log
    contains "$OUT" 'name=\x1b]0;x\x07\xff'
    explain log
    expect '.events | length == 1'
}

@test "an AMD reset that succeeded is no failure, and one that did not end is" {
    printf '%s\n' 'amdgpu 0000:03:00.0: amdgpu: GPU reset begin!' 'amdgpu 0000:04:00.0: amdgpu: GPU reset begin!' \
        'amdgpu 0000:03:00.0: amdgpu: GPU reset(1) succeeded!' | explain
    expect '[.events[].verdict] == ["ok", "fail", "ok"]'
}

@test "the site's verdicts hold here too" {
    echo Verdict=xid.79:warn,xid.31:off >>gpuward.conf
    printf '%s\n' "$XID" "${XID/79/31}" | explain
    expect '[.events[] | .id, .verdict] == ["xid.79", "warn"]'
}

@test "Slurm's complaints about its configuration are explained" {
    echo '[2025-01-21T04:41:44.283] error: Node n1 has low real_memory size; Reason=Low RealMemory' | explain
    expect '[.events[] | .kind, .id] == ["slurm", "R05"] and (.events[0].advice | test("slurmd -C"))'
    printf 'May 27 16:50:10 n1 %s[1]: error: Parse error in file x\n' slurmd nginx | explain
    expect '[.events[].count] == [1]'
}

@test "other programs' complaints are not taken for Slurm's" {
    explain <<'END'
[Sun Feb 23 16:24:18 2025] tmpfs: Bad value for 'uid'
[Sun Feb 23 16:24:19 2025] some_driver: invalid state 3 from firmware
[Feb23 16:24] some_driver: invalid state 3 from firmware
<4>[    1.2] some_driver: invalid state 3 from firmware
nfs4: Bad value for 'vers'
[2025-01-21T04:41:44.283] error: Bad value "2d" for MaxTime
[Jan 21 04:41:44] fatal: Invalid state UP from n1
slurmctld: fatal: Invalid state UP from n1
END
    expect '[.events[] | .id, .count, .first_line] == ["R46", 3, 6]'
    printf '%s: slurmd: fatal: Invalid state UP from n1\n' n1 n2 | explain
    expect '[.events[].host] == ["n1", "n2"]'
}

@test "only a log that was read whole is called clean" {
    echo '[1.0] usb 1-1: new device' >log
    gw explain log
    same "$CODE $OUT" '0 No GPU errors in 1 line.'
    explain log
    expect '.complete and (.unread | add) == 0 and .unknown_lines == 0'

    { cat log && head -c 100000 /dev/zero && cat log; } >holes
    { head -c 200000 /dev/zero | tr '\0' x && echo && cat log; } >long_lines
    { cat log && printf '[2.0] NVR'; } >cut_lines
    { cat log && echo '{"_TRANSPORT":"kernel","MESSAGE":"NVRM: Xid (PC'; } >broken_json
    { cat log && echo "> [2.0] $XID"; } >foreign_lines
    { cat log && echo 'n2: dmesg: read kernel buffer failed: Operation not permitted'; } >failed_reads
    { cat log && echo 'May 27 16:50:10 gpu07 kernel: [75B blob data]'; } >blob_lines
    for gap in holes long_lines cut_lines blob_lines broken_json foreign_lines failed_reads; do
        gw explain $gap
        same "$CODE" 0
        contains "$OUT" 'The log may hide GPU errors'
        contains "$OUT" 'unknown 1 '
        explain $gap
        expect "(.complete | not) and .unread.$gap == 1 and (.unread | add) == 1 and .events == []"
    done
    { cat holes long_lines && echo "$XID"; } | explain
    expect '[.events[].code] == [79] and .unread.holes == 1 and .unread.long_lines == 1'
}

@test "a log that is empty, cut off in its gzip, not text or absent is an error" {
    gw explain /dev/null
    same "$CODE $OUT" '1 '
    contains "$ERR" '/dev/null: it is empty'
    gw explain --json /dev/null
    same "$CODE $(jq -c '[.complete, .events]' stdout)" '1 [false,[]]'
    gw explain absent && same "$CODE" 1
    contains "$ERR" 'absent: cannot open it: No such file'
    gw explain one two && same "$CODE" 2

    { echo "$XID" && seq -f '[%g.0] usb 1-1: new device' 200000; } | gzip >whole.gz
    head -c 100000 whole.gz >cut.gz
    gw explain --json cut.gz
    same "$CODE $(jq -c '[.complete, .events[].code]' stdout)" '1 [false,79]'
    tail -c 100000 whole.gz >binary
    gw explain binary
    same "$CODE $OUT" '1 '
}

@test "plain text after compressed data is refused, however little of it there is" {
    echo '[0.0] Linux version 6.1.0' | gzip >old.gz
    { cat old.gz && echo "$XID"; } >joined
    gw explain joined
    same "$CODE $OUT" '1 '
    contains "$ERR" 'join compressed and plain files with zcat -f'

    # Zeros that pad a member are not data.
    { cat old.gz && head -c 40000 /dev/zero && echo "$XID" | gzip && head -c 512 /dev/zero; } | explain
    expect '.complete and [.events[].code] == [79]'
}

@test "unknown errors are folded by their wording, and a flood of them hides no fault" {
    seq 5 | sed 's/.*/amdgpu 0000:03:00.0: amdgpu: widget & failed at 0x&f/' | explain
    expect '[.events[] | .id, .verdict, .gpu_pci, .count] == ["log.unknown", "warn", "0000:03:00.0", 5]'
    { seq 50000 | tr 0-9 a-j | sed 's/.*/NVRM: the & failed/' && echo "$XID"; } >log
    explain log
    expect '.unknown_lines == 50000 and (.events | length) == 21 and .events[-1].code == 79'
    gw explain log
    contains "$OUT" 'Line 1: NVRM: the b failed'
    contains "$OUT" '49980 more lines with errors'
    seq 5000 | sed 's/.*/n&: NVRM: the widget failed/' | explain
    expect '.unknown_lines == 5000 and (.events | length) == 1000'
    echo Verdict=log.unknown:off >>gpuward.conf
    explain log
    expect '.unknown_lines == 0 and (.events | length) == 1'
}

@test "a log with more events than the limit is refused" {
    printf '%s\n' ---------------- 'n[1-999][1-999]' ---------------- "$XID" >log
    gw explain log
    same "$CODE $OUT" '1 '
    contains "$ERR" 'more than the limit of 100000 different events'
}
