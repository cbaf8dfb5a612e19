# A cluster full of jobs of every kind, and the comparison of prediction with outcome.

# shellcheck disable=SC2034
ON_N1='plain named gpu typed once both shell liar'

# with_jobs RELEASE FUNCTION [LINE OF slurm.conf]...  Sets $SLURM to the real release, as 2411.  A
# function prepare_FUNCTION, if there is one, runs before the cluster starts.
with_jobs() {
    RELEASE=$1 OPTIONS=()
    use_release "$RELEASE"
    SLURM=${TESTED_RELEASE/./}
    GPUS='4 2' HARDWARE='Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=4000' cluster_prepare
    printf '%s\n' 'PartitionName=side Nodes=n1,n2' "${@:3}" >>"$C/etc/slurm.conf"
    NEW=$C/etc
    ! declare -F "prepare_$2" >/dev/null || "prepare_$2"
    cluster up
    start_jobs
    NEW=$C/new
    mkdir "$NEW"
    cp "$C"/etc/{slurm,gres,cgroup}.conf "$NEW/"
    "$2"
}

# The name of one tries to pass for another job.
start_jobs() {
    # shellcheck disable=SC2016
    alice bash -ec '
        job() { sbatch -Q -t 30 -J "$1" "${@:2}" --wrap "exec sleep 600"; }
        job whole -x n1 --exclusive --mem=100
        job plain -x n2
        job named -w n1
        job gpu -x n2 --gres=gpu:1
        job typed -x n2 --gres=gpu:sim:1
        job once -x n2 --gpus=1 --no-requeue
        job both -x n2 -p side,main
        job liar -x n2 -J "$(printf "liar\n99|99|root|RUNNING|1|1|OK|1:00|side|n2|||||x\xff")"
        job waits -H
        job waits_side -H -p side
        job waits_both -H -p main,side
        job waits_n1 -H -w n1
        salloc -Q -J shell -x n2 -p side --no-shell'
    eventually have_started 9
}

count_running() {
    [[ $(admin squeue -h -t running -o %A | wc -l) == "$1" ]]
}

job_processes() {
    cluster on n1 root pgrep -xf 'sleep 600' | xargs
}

# Slurm calls a job running before its process exists.  Of the jobs, "whole" is on n2, and "shell"
# has no process.
have_started() {
    count_running "$1" && (($(job_processes | wc -w) == $1 - 2))
}

has_state() {
    [[ $(admin squeue -h -t all -n "$1" -o %T) == "$2" ]]
}

# edit SCRIPT [FILE]
edit() {
    sed -i "$1" "$NEW/${2:-slurm.conf}"
}

# As a user without privileges.
ask() {
    CODE=0
    bob gpuward impact --json "${OPTIONS[@]}" "$NEW/slurm.conf" >"$C/impact.json" || CODE=$?
}

# "ID EFFECT" for each job of $C/before that has ended or started over.
losses() {
    admin squeue -h -t all -O JobID,State,RestartCnt | awk '
        NR == FNR { seen[$1]; next }
        $3 > 0 { print $1, "requeues" }
        $3 > 0 || $2 ~ /^(RUNNING|PENDING)$/ { delete seen[$1] }
        END { for (id in seen) print id, "kills" }' "$C/before" - | sort -n
}

has_settled() {
    local states
    states=$(admin squeue -h -t all -o %T) && [[ $states != *COMPLETING* ]] &&
        [[ $(admin sinfo -haN -o %t) != *unk* ]]
}

apply() {
    local starts
    [[ $NEW == "$C/etc" ]] || cp "$NEW"/*.conf "$C/etc/"
    if [[ $(jq -r .needs "$C/impact.json") == restart ]]; then
        restart_daemons
    else
        starts=$(controller_starts)
        admin scontrol reconfigure
        [[ $RELEASE == 22.05 ]] || eventually controller_started_since "$starts"
    fi
    eventually has_settled
}

# try_it EFFECTS NAMES: the worst effects that must be predicted, and the jobs that must be named.
try_it() {
    local predicted
    admin squeue -h -o %A >"$C/before"
    ask
    predicted=$(jq -r '[.changes[].jobs[] | "\(.id) \(.effect)"] | unique[]' "$C/impact.json" | sort -n)
    apply
    jq -r '.changes[] | select(.effect != "none").text' "$C/impact.json" >&2
    same "$(xargs <<<"$predicted")" "$(losses | xargs)"
    same "$(jq -r '[.changes[].jobs[].name | split("\n")[0]] | unique | join(" ")' "$C/impact.json")" "$(xargs -n 1 <<<"$2" | sort | xargs)"
    same "$(jq -r '[.changes[].effect] | unique | if length > 1 then . - ["none"] else . end | join(" ")' "$C/impact.json")" "$1"
    same "$CODE" "$([[ $1 == none ]] && echo 0 || echo 1)"
}

# set_pair PLACE PAIR: as in a row of ./harmless.txt.
set_pair() {
    local key=${2%%=*} pair=${2//@/$C} file=slurm.conf line='/^NodeName=n1 /'
    [[ $pair == *=* ]] || pair=
    case $1 in
    slurm | cgroup)
        edit "/^$key=/Id" "$1.conf"
        [[ -z $pair ]] || echo "$pair" >>"$NEW/$1.conf"
        return
        ;;
    partition) line='/^PartitionName=side /' ;;
    gres) file=gres.conf ;;
    esac
    edit "${line}{s| $key=[^ ]*||I; s|\$|${pair:+ $pair}|}" "$file"
}

# set_round ROUND: make its changes in $NEW.
set_round() {
    local round releases place pairs pair
    while read -r round releases place pairs; do
        [[ $round == "$1" ]] || continue
        ((${releases%-*} <= SLURM && SLURM <= ${releases#*-})) || continue
        read -ra pairs <<<"$pairs"
        for pair in "${pairs[@]}"; do set_pair "$place" "$pair"; done
    done <"$SOURCE/tests/slurm/harmless.txt"
}

# The running jobs can start further steps, new jobs run, and no node is drained.
still_works() {
    local job
    for job in plain shell; do
        same "$(alice timeout 30 srun -Q --jobid "$(admin squeue -h -n "$job" -o %A)" --overlap -n 1 hostname)" n1
    done
    same "$(alice timeout 30 srun -Q -p main -w n1 -t 5 --gres=gpu:1 hostname)" n1
    eventually has_settled
    same "$(admin sinfo -haR)" ''
}

# try_round ROUND NEEDS
try_round() {
    local processes
    processes=$(job_processes)
    set_round "$1"
    try_it 'none' ''
    expect ".needs == \"$2\" and .changes != []" "$C/impact.json"
    still_works
    same "$(job_processes)" "$processes"
    same "$(losses)" ''

    # With a comment more, the comparison is with what scontrol shows, which must be the new values.
    echo '# a comment' >>"$C/etc/slurm.conf"
    NEW=$C/etc ask
    same "$(jq -r '.changes[].text' "$C/impact.json")" ''
    sed -i '$d' "$C/etc/slurm.conf"
}
