#!/usr/bin/env bats
# lint and plan on public sites' files, real machines' topologies, and the answers of Slurm's parser.

load ../support/common
load ../support/slurm_files

need_data() {
    DATA=${GPUWARD_TEST_DATA:-}/$1
    [[ -d $DATA ]] || skip "\$GPUWARD_TEST_DATA has no $1/"
}

# ids RELEASE FOLDER [FILTER]
ids() {
    gpuward lint --json --slurm-version "$1" "$2" | jq -r "[.findings[] | select(${3:-true}).id] | join(\" \")"
}

@test "each case shows its one fault, and the clean one none" {
    need_data slurm-cases
    for case in "$DATA"/*/; do
        same "$case $(ids 24.11 "$case")" "$case $(sed -n 's/^rule: \(R[0-9]*\).*/\1/p' "$case/EXPECT.txt")"
    done
    gw lint "$DATA/clean-baseline" --hardware "$DATA/clean-baseline/slurmd-C.txt"
    same "$CODE$OUT$ERR" 0
}

# Each error below was checked against the site's files.  The labels are a model's.
@test "public sites have just these errors" {
    need_data slurm-configs
    while IFS='|' read -r site old new; do
        same "$site|$(ids 22.05 "$DATA/$site" '.severity == "error"')|$(ids 26.05 "$DATA/$site" '.severity == "error"')" "$site|$old|$new"
    done <<'END'
site01||
site02||R34 R19
site03||
site04||
site05||R34
site06||
site07|R35|R20 R35
site08|R35 R35 R35|R35 R35 R34 R35
site09||R46
site10||R34
site11|R35 R35 R35 R46 R35 R35|R35 R35 R35 R46 R34 R35 R35 R35
site12|R35 R35 R35 R35 R35|R35 R35 R35 R35 R35 R04
site13|R45|R45
site14|R35|R35
END
}

@test "plan gives each public site that it can a diff that applies and passes lint" {
    need_data slurm-configs
    local planned=0
    for site in "$DATA"/*/; do
        rm -rf etc && cp -r "$site" etc && chmod -R u+w etc
        gw plan etc --slurm-version 22.05
        [[ $CODE == 0 ]] || continue
        patch -s -d etc -p1 <stdout
        same "$site $(ids 22.05 etc '.severity == "error"')" "$site "
        planned=$((planned + 1))
    done
    holds "$planned >= 6"
}

@test "every machine's topology is planned, or is too new for this hwloc" {
    need_data topology
    [[ -x $BUILD/gpuward-topology ]] || skip 'hwloc is not installed'
    for xml in "$DATA"/*.xml; do
        gw plan --hardware "$xml" --slurm-version 24.11
        [[ $CODE == 0 || $ERR == *'too new for the installed hwloc'* || $ERR == *'shows no GPU'* ]] || fail "$xml: $ERR"
    done
    gw plan --hardware "$DATA/coral-lassen.xml" --slurm-version 24.11
    contains "$OUT" '2 sockets x 20 cores x 4 threads, 4 GPUs'
    contains "$OUT" 'File=/dev/nvidia[2-3] \ Cores=20-39'
}

@test "saved scontrol output gives a node's hardware" {
    need_data scontrol
    gw plan --hardware "$DATA/node_single.txt" --slurm-version 22.05
    contains "$OUT" 'NodeName=test-node Sockets=2 CoresPerSocket=20 ThreadsPerCore=2 \ RealMemory=386619 Gres=gpu:rtx8000:8'
}

@test "each key is taken by just the releases that have it" {
    need_data slurm-grammar
    mkdir etc
    for release in 20.11 22.05 23.11 25.05 26.05; do
        awk -F'\t' -v release=$release '
            BEGIN { start["node"] = "NodeName=n"; start["partition"] = "PartitionName=p"; start["gres"] = "Name=x" }
            $1 ~ /^(global|node|partition|cgroup|gres)$/ && $3 != "ARRAY" {
                print ($1 in start ? start[$1] NR " " : "") $2 "=1" > ("etc/" ($1 ~ /^(cgroup|gres)$/ ? $1 : "slurm") ".conf")
                if (($4 !~ /^</ && $4 > release) || ($6 != "current" && $6 < release)) print tolower($2)
            }' "$DATA/keys_by_version.tsv" | sort -u >lacking
        lint --slurm-version $release
        same "$(jq -r '.findings[].slurm_message // "" | capture("unrecognized key: (?<key>.*)").key | ascii_downcase' report.json | sort -u)" "$(<lacking)"
    done
}

# The probes' texts are in ../slurm/probes.bash.
@test "every probe of the grammar is refused or taken as Slurm 22.05 did" {
    need_data slurm-grammar
    load ../slurm/probes
    while IFS=$'\t' read -r name status _; do
        [[ $name != probe && $name != hostlist* ]] || continue
        write_probe "$name"
        same "$name $(probe_verdict)" "$name $([[ $status == 0 ]] && echo taken || echo refused)"
    done <"$DATA/grammar_probes_22.05.tsv"
}

@test "every probe of host lists is refused as Slurm 22.05 did, or gives its names" {
    need_data slurm-grammar
    mkdir etc
    while IFS=$'\t' read -r name _ answer; do
        [[ $name == hostlist* ]] || continue
        echo "NodeName=\"${name#hostlist }\"" >etc/slurm.conf
        if [[ $answer =~ Invalid|\] ]]; then
            same "$name $(ids 22.05 etc '.id == "R46"')" "$name R46"
        else
            lint --slurm-version 22.05
            ours=$(jq -r '[.findings[] | select(.id == "R04" or .id == "R46").nodes]' report.json)
            echo "NodeName=\"$answer\"" >etc/slurm.conf
            lint --slurm-version 22.05
            expect "[.findings[] | select(.id == \"R04\").nodes] | length == 1 and . == $ours"
        fi
    done <"$DATA/grammar_probes_22.05.tsv"
}
