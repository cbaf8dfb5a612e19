#!/usr/bin/env bats
# The manual's examples, as they stand there, on a node of the test cluster.

load ../support/common
load ../support/logs
load ../support/manual
load cluster
load hooks
load profile

# The hosts have Slurm's files in /etc/slurm, and gpuward in /usr and in /opt/gpuward.
manual_prepare() {
    local host layers
    SHARDS=8 profile_prepare
    [[ -e $C/prefix/lib/gpuward/spank_gpuward.so ]] || skip 'the plugin was not built'
    layers=$C/prefix:${GPUWARD_TEST_SLURM:+$GPUWARD_TEST_SLURM:}/usr
    mkdir "$C/opt" && ln -s "$C/prefix" "$C/opt/gpuward"
    for host in login n1 n2; do
        printf '%s\n' '#!/bin/sh -e' "mount -n --bind $C/etc /etc/slurm" \
            "mount -n -t overlay -o lowerdir=$layers overlay /usr" \
            "mount -n -t overlay -o lowerdir=$C/opt:/opt overlay /opt" >"$C/hosts/$host/boot"
        chmod +x "$C/hosts/$host/boot"
    done
}

# run_example FILE FOLDER LANGUAGE [HOW].  Each job that it names is $JOB.
run_example() {
    local command=(bash -eo pipefail "$1") user=alice
    sed -i -E "s/\b(1234|4242|425[01])(\b|_)/${JOB:-}\2/g" "$1"
    case $3 in
    console) sed -i -n 's/^\$ //p' "$1" ;;
    python) command=(python "$1") && sed -i '1i import json, os, pandas' "$1" ;;
    esac
    case ${4:-} in
    root) user=root ;;
    job) command=(salloc -Q -N2 --gres=gpu:1 gpuward run -q "${command[@]}") ;;
    esac
    cluster on n1 $user env -C "$2" EDITOR=true PAGER=cat "PROFILE_DIR=$C/profiles" timeout 200 "${command[@]}" </dev/null
}

# Settings are for a copy of the site's files, which must then have no error.
try_settings() {
    rm -rf "$C/trial" && cp -r "$C/etc" "$C/trial"
    cat "$1" >>"$C/trial/$2"
    cluster on n1 alice gpuward lint "$C/trial/slurm.conf" | tee "$C/trial/said" && ! grep -q "unknown setting" "$C/trial/said"
}

# follow PAGE: in a folder of its own, which starts with the files that examples take for granted.
follow() {
    local blocks=$C/examples/$1 folder=$HOME_DIR/$1 line language how
    mkdir -p "${folder%/*}" && cp -a "$HOME_DIR/given" "$folder"
    [[ $1 != docs/import.md ]] || rm -r "$folder/run1"
    [[ $1 != docs/lint.md ]] || cp -r "$C/etc" "$folder/new"
    while read -r line language how; do
        case $language/$how in
        text/* | */norun) continue ;;
        ini/*) try_settings "$blocks/$line" "$how" ;;
        *) run_example "$blocks/$line" "$folder" "$language" "$how" ;;
        esac &>"$blocks/$line.said" || cat <(echo "$1:$line does not work:") "$blocks/$line"{,.said} >>"$WORK/broken"
        FOLLOWED=$((FOLLOWED + 1))
    done < <(split_examples "$1" "$blocks")
}

all_worked() {
    [[ ! -e $WORK/broken ]] || fail "$(<"$WORK/broken")"
}

give_files() {
    local given=$HOME_DIR/given
    mkdir -p "$given/logs"
    WORK=$C/hosts/n1 eight_cpus
    ln -s "$(command -v "$PYTHON")" "$C/prefix/bin/python"
    cp "$C/prefix/bin/app" "$given/" && sed -i 's/"$1"/0.3/' "$given/app"
    printf '%s\n' 'import subprocess' 'subprocess.run(["gpusim-alloc", "alloc", "3G"], check=True)' >"$given/train.py"
    smi_log 1 310 | tee "$given/power.csv" >"$given/logs/old.csv"
    cluster on n1 root slurmd -C | sed 's/^NodeName=[^ ]*/NodeName=n1/' >"$given/nodes.txt"
    echo 'NodeName=gpu1 CPUs=56 Boards=1 SocketsPerBoard=2 CoresPerSocket=14 ThreadsPerCore=2 RealMemory=256000' >"$given/node.txt"
    chown -R 4242 "$given"
    batch -N2 --gres=gpu:1 --acctg-freq=task=1 <<<'gpuward run -o given/run1 srun --profile=task app 2'
}

@test "every example works" {
    need_python pandas
    need_tool sh5util
    manual_prepare
    install -d -m 755 "$C/profiles"
    echo "ProfileHDF5Dir=$C/profiles" >"$C/etc/acct_gather.conf"
    use_plugin
    cluster_start AcctGatherProfileType=acct_gather_profile/hdf5
    give_files
    FOLLOWED=0
    for page in $(pages | grep -v docs/site.md); do
        follow "$page"
    done
    all_worked
    holds "$FOLLOWED >= 20"
}

@test "the site guide leads from nothing to a guarded, measured and capped cluster" {
    manual_prepare
    sed -i /^SchedulerParameters/d "$C/etc/slurm.conf"
    cluster_start
    install -d -o 4242 "$HOME_DIR/given"
    FOLLOWED=0
    follow docs/site.md
    all_worked
    contains "$(cat "$C"/examples/docs/site.md/*.said)" 'GPU energy'
    grep -q 'the job may start' "$C"/log/syslog-n?
    eventually grep -q '"gpu_joules":[1-9]' "$C"/log/syslog-n?

    cluster on n1 root gpuward doctor --json >report.json
    expect '[.sources[] | select(.section == "site" and .status != "ok") | .id] == ["cap.layer", "cap.watch"]'
    contains "$(alice srun --gres=shard:1 gpusim-alloc alloc 20G 2>&1)" 'out of GPU memory'
    node_gpus n2 'H100 RemapFailed=yes' 'H100 RemapFailed=yes'
    contains "$(alice srun -w n2 --gres=gpu:1 true 2>&1)" 'This is not your fault'
    contains "$(reason n2)" 'gpuward: remap.failed'
}
