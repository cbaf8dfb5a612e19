#!/usr/bin/env bats
# lint as a whole: what it shows, which files it reads, and input that is odd or huge.
# shellcheck disable=SC2016

load ../support/common
load ../support/slurm_files

@test "a finding shows its place, the line, Slurm's message and the correction" {
    sound_files
    spoil etc 'slurm:s/ThreadsPerCore/ThreadPerCore/; $aKillWait=3s # seconds'
    gw lint etc/slurm.conf --slurm-version 24.11
    same "$CODE" 1
    same "$(head -n 10 <<<"$OUT")" 'etc/slurm.conf:9: error R45
  No release up to 26.05 has the key ThreadPerCore, so Slurm refuses the file.
    9 | NodeName=g1 Sockets=2 CoresPerSocket=8 ThreadPerCore=2 RealMemory=128000
      |                                        ^^^^^^^^^^^^^^^
      | Gres=gpu:a100:4
  log:  Parsing error at unrecognized key: ThreadPerCore
  fix:  Did you mean ThreadsPerCore?
        NodeName=g1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 \
        RealMemory=128000 Gres=gpu:a100:4'
    contains "$OUT" 'etc/slurm.conf:11: error R45'
    contains "$OUT" '2 errors, for Slurm 24.11'
    fits_80_columns "$OUT"
}

@test "a fault on 500 lines is one finding, which lists them all in JSON" {
    sound_files
    for n in {1..500}; do echo "NodeName=c$n CPUs=4"; done >>etc/slurm.conf
    lint
    same "$FOUND" R04:error
    expect '.findings[0] | .nodes == "c[1-500]" and .line == 11 and (.also | length) == 499'
    gw lint etc
    contains "$OUT" 'on: c[1-500] also: slurm.conf:12, slurm.conf:13, slurm.conf:14, slurm.conf:15 and 495 more lines'
}

@test "advice is silenced by option, setting or comment, but errors are not" {
    sound_files
    spoil etc 'slurm:/^Launch/d; s/ Default=YES//; s/ RealMemory=128000//' 'cgroup:/Devices/d'
    lint --ignore r39,R04
    same "$FOUND" 'R04:error R26:warning R41:warning'
    spoil etc 'gpuward:$aLintIgnore=R26' 'slurm:/^Partition/s/$/ # gpuward: ignore R41/'
    lint
    same "$FOUND" 'R04:error R39:note'
    expect '.silenced == 2'
    gw lint --ignore R99 etc
    same "$CODE:$ERR" "2:gpuward: --ignore: no rule is called 'R99'; they are R01 to R47"
}

@test "--strict fails on a warning" {
    sound_files
    spoil etc 'cgroup:/Devices/d'
    lint
    same "$CODE" 0
    lint --strict
    same "$CODE" 1
}

@test "the release is the installed one, asked without the site's files, or else the newest" {
    sound_files
    mkdir bin
    echo SlurmBinDir=bin >>gpuward.conf
    gw lint --json etc
    contains "$OUT" '"slurm_version": "26.05"'
    printf '#!/bin/sh\ngrep -q SlurmctldHost=localhost "$SLURM_CONF" && echo slurm-wlm 23.02.7\n' >bin/sinfo
    chmod +x bin/sinfo
    gw lint --json etc
    contains "$OUT" '"slurm_version": "23.02"'
    for release in 23.05 19.05 latest; do
        gw lint --slurm-version $release etc
        same "$CODE" 2
        contains "$ERR" "'$release' is none of 20.11 21.08"
    done
}

@test "includes are followed from slurm.conf's folder, with %c, and faults are shown in them" {
    sound_files
    mkdir etc/d
    spoil etc 'slurm:$ainclude d/a.conf' 'd/a:$aInclude %c.conf' 'lab:$aKillWait=soon'
    lint
    expect '[.findings[] | [.file, .line]] == [["etc/lab.conf", 2]]'
}

@test "an include that is missing, a cycle, a wildcard or a pipe is one exact error" {
    while IFS='|' read -r name message; do
        sound_files
        mkfifo etc/pipe
        spoil etc "slurm:1a$name" 'a:$aInclude b.conf' 'b:$aInclude a.conf'
        lint
        same "$FOUND" R45:error
        contains "$OUT" "$message"
    done <<'END'
Include none.conf|cannot open etc/none.conf: No such file
Include a.conf|etc/a.conf includes itself
Include *.conf|Slurm does not support glob parsing
Include pipe|etc/pipe is not a plain file
Include "gone.conf"|no '=', quotes or blanks
END
}

@test "CRLF and a missing last newline change nothing; a BOM, a hard space and UTF-16 are named" {
    sound_files
    spoil etc 'slurm:s/ Gres=/ \\\n&/' 'slurm:s/$/\r/' 'gres:s/$/\r/'
    truncate -s -2 etc/slurm.conf
    lint
    same "$FOUND" ''
    spoil etc 'gres:1s/^/\xef\xbb\xbf/'
    lint
    same "$FOUND" R45:error
    contains "$OUT" 'byte-order mark'

    sound_files
    spoil etc 'slurm:s/ MaxTime/\xc2\xa0MaxTime/'
    gw lint etc
    contains "$OUT" 'non-breaking space (U+00A0)'
    contains "$OUT" 'Default=YES\xc2\xa0MaxTime=2-0'
    contains "$OUT" 'PartitionName=gpu Nodes=g1 Default=YES MaxTime=2-0'
    iconv -t UTF-16 etc/cgroup.conf >wide.conf
    gw lint wide.conf
    same "$CODE:$ERR" '2:gpuward: wide.conf is UTF-16 or not text at all; save it as UTF-8'
}

@test "a host list of a billion names is counted, not expanded" {
    sound_files
    spoil etc 'slurm:$aNodeName=r[1-1000]c[1-1000]n[1-1000] RealMemory=9'
    lint
    same "$FOUND" R46:error
    contains "$OUT" 'it stands for 1000000000 names'
    spoil etc 'slurm:$s/=r.* /=n[1-1000000000] /'
    lint
    contains "$OUT" 'too many hosts in range'
    sound_files
    spoil etc 'gres:s/=g1/=g[1-9],r[1-1000]c[1-1000]n[1-1000]/'
    lint
    same "$FOUND" ''
}

@test "input past a limit is refused, and the limit is named" {
    sound_files
    cp etc/slurm.conf sound.conf
    truncate -s 129M etc/slurm.conf
    gw lint etc
    contains "$CODE $ERR" "2 gpuward: etc/slurm.conf takes Slurm's files past 128 MiB"
    { cat sound.conf && head -c 4194304 /dev/zero | tr '\0' '\n'; } >etc/slurm.conf
    gw lint etc
    contains "$CODE $ERR" "2 gpuward: etc/slurm.conf takes Slurm's files past 4194304 lines"

    while IFS='|' read -r edit message; do
        sound_files
        spoil etc "$edit"
        lint
        contains "$CODE $OUT" "1 {"
        contains "$OUT" "$message"
    done <<END
slurm:s/a100:4/&$(printf ',gpu:t%d:0' {1..100})/|Gres has more than 100 entries
slurm:s/Sockets=2/&$(printf ' Weight=%d' {1..100})/|NodeName has more than 100 entries
slurm:\$aJobSubmitPlugins=pbs$(printf ',p%d' {1..100})|JobSubmitPlugins has more than 100 entries
gres:s/0-1/0-1024/|it stands for 1025 names
END
    sound_files
    seq -f 'NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia%g' 1025 >etc/gres.conf
    lint
    same "$FOUND" R45:error
    contains "$OUT" 'more than 1024 lines'
    sound_files
    truncate -s 2M etc/gpuward.conf
    lint
    same "$FOUND" R47:warning
    contains "$OUT" 'at most 1 MiB'
}

@test "a file's bytes cannot drive the terminal or break the JSON" {
    sound_files
    printf 'Bad\033[2J\377=1\nMailProg=a \033]0;x\n' >>etc/slurm.conf
    gw lint etc
    lacks "$OUT" $'\033'
    lint
    same "$FOUND" 'R45:error R45:error'
}

@test "hardware comes from scontrol or hwloc, and must belong to a node" {
    need_tool lstopo-no-graphics
    sound_files
    printf '%s\n' 'NodeName=g1 Arch=x86_64 CoresPerSocket=8' '   CPUAlloc=0 CPUTot=32' '   Gres=gpu:a100:4(S:0-1)' \
        '   RealMemory=128000 Sockets=2 Boards=1' '   State=IDLE ThreadsPerCore=2' \
        '   Reason=Low RealMemory (reported:96000 < 100.00% of configured:128000) [slurm@2025-01-01]' >shown
    lint --hardware shown
    same "$FOUND" R05:error
    lstopo-no-graphics -i 'package:2 numa:1(memory=80GB) core:6 pu:2' node.xml
    lint --hardware node.xml
    same "$FOUND" R07:error
    sed -i 's/<topology version="2.0"/<topology version="9.0"/' node.xml
    gw lint etc --hardware node.xml
    same "$CODE" 2
    contains "$ERR" 'XML format 9.0 is too new for the installed hwloc'

    sed -i 's/=g1/=login/' shown
    gw lint etc --hardware shown
    contains "$CODE $ERR" '2 gpuward: shown describes login, which is no node of etc/slurm.conf'
    lint --hardware shown --node g1
    same "$FOUND" R05:error
    gw lint etc --hardware etc/cgroup.conf
    contains "$ERR" "it is not the output of 'slurmd -C'"
}

@test "XML may have Windows' line ends" {
    need_tool lstopo-no-graphics
    sound_files
    lstopo-no-graphics -i 'package:2 numa:1(memory=80GB) core:6 pu:2' node.xml
    sed -i 's/$/\r/' node.xml
    lint --hardware node.xml
    same "$FOUND" R07:error
}

@test "when a slip of grammar hides the node that --hardware describes, that is said" {
    sound_files
    echo 'NodeName=g1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000' >hardware
    spoil etc 'slurm:s/^NodeName/\xc2\xa0&/'
    gw lint etc --hardware hardware
    contains "$CODE $ERR" '2 gpuward: Slurm cannot read all of the configuration'
}

@test "scontrol only repeats the old configuration, so declaring more than it shows is no error" {
    sound_files
    printf '%s\n' 'NodeName=g1 CoresPerSocket=1' '   CPUTot=1' '   Gres=(null)' '   RealMemory=1 Sockets=1 ThreadsPerCore=1' >shown
    lint --hardware shown
    same "$FOUND" ''
    sed -i 's/CoresPerSocket=1/CoresPerSocket=64/; s/(null)/gpu:8/' shown
    lint --hardware shown
    same "$FOUND" 'R08:warning R15:warning'
}

@test "lint, plan and impact --old need no root, and open no socket" {
    need_tool strace
    sound_files
    drop_root
    mkdir bin && echo SlurmBinDir="$PWD/bin" >>"$WORK/gpuward.conf"
    ASAN_OPTIONS+=:detect_leaks=0 # it cannot work under ptrace
    wrap_in "${WRAPPER[@]}" strace -f -qq -e trace=%network -A -o trace
    gw lint ../etc
    same "$CODE" 0
    gw plan ../etc -o new
    same "$CODE" 0
    gw impact new --old ../etc
    same "$CODE" 0
    same "$(grep -v SIGCHLD trace)" ''
}
