# A sound set of Slurm's files in ./etc, for tests of lint, plan and impact to spoil.

sound_files() {
    rm -rf etc && mkdir etc
    cat >etc/slurm.conf <<'END'
ClusterName=lab
SlurmctldHost=head.invalid
TaskPlugin=task/affinity,task/cgroup
LaunchParameters=use_interactive_step
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=2000
GresTypes=gpu
NodeName=g1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000 Gres=gpu:a100:4
PartitionName=gpu Nodes=g1 Default=YES MaxTime=2-0
END
    cat >etc/gres.conf <<'END'
NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-7
NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=8-15
END
    printf '%s\n' ConstrainDevices=yes ConstrainRAMSpace=yes ConstrainCores=yes >etc/cgroup.conf
}

# spoil FOLDER 'FILE:SED SCRIPT'...  A script for a file that is not there makes it.
spoil() {
    local edit
    for edit in "${@:2}"; do
        [[ -e $1/${edit%%:*}.conf ]] || echo '# new' >"$1/${edit%%:*}.conf"
        sed -i "${edit#*:}" "$1/${edit%%:*}.conf"
    done
}

# lint [OPTION...]: ./etc for 24.11.  $FOUND is "R04:error R30:warning"; the rest is in ./report.json.
lint() {
    gw lint --json --slurm-version 24.11 "$@" etc
    cp "$WORK/stdout" "$WORK/report.json"
    # shellcheck disable=SC2034
    FOUND=$(jq -r '[.findings[] | "\(.id):\(.severity)"] | sort | join(" ")' "$WORK/report.json")
}

fits_80_columns() {
    same "$(awk 'length > 80' <<<"$1")" ''
}

# apply_edits [JQ CONDITION]: make the edits of those findings in ./report.json that meet it.
apply_edits() {
    local file first last text
    while IFS= read -rd '' file && read -rd '' first && read -rd '' last && IFS= read -rd '' text; do
        if [[ $first == null ]]; then
            printf '%s\n' "$text" >>"$file"
        else
            { head -n $((first - 1)) "$file" && printf '%s' "${text:+$text$'\n'}" && tail -n +$((last + 1)) "$file"; } >edited
            cp edited "$file"
        fi
    done < <(jq -j "[.findings[] | select(${1:-true}) | .edits[]] | unique | sort_by(-(.line // 0))[] |"'
        [.file, .line, .last_line, .text] | map(tostring + "\u0000") | add' "$WORK/report.json")
}
