# Odd spellings of a slurm.conf, by name.  Each follows a ClusterName and a SlurmctldHost.

declare -gA PROBES=(
    [baseline]='' [crlf]='KillWait=3\r\n' [bom_key]='' [bom_comment]='' [spaces_round_eq]='KillWait = 3\n'
    [two_globals_one_line]='MinJobAge=9 KillWait=3\n' [empty_value]='Prolog=\n' [empty_quoted]='Prolog=""\n'
    [single_quotes]="Prolog='x y'\n" [hash_in_quotes]='Prolog="/a#b"\n' [escaped_hash]='Prolog=/a\\#b\n'
    [space_after_comma]='GresTypes=gpu, mps\n' [empty_swallows_next]='NodeName=n1 Feature= RealMemory=9\n'
    [mem_G]='NodeName=n1 RealMemory=64G\n' [mem_K]='NodeName=n1 RealMemory=64K\n'
    [octal]='NodeName=n1 CPUs=08\n' [hex]='NodeName=n1 CPUs=0x10\n' [plus_eq]='GresTypes+=gpu\n'
    [cont_then_comment]='NodeName=n1 \\ # note\nCPUs=2\n' [comment_then_cont]='NodeName=n1 # note \\\nCPUs=2\n'
    [cont_crlf]='NodeName=n1 \\\r\nCPUs=2\r\n' [cont_over_comment_line]='NodeName=n1 \\\n# note\nCPUs=2\n'
    [node_unknown_key]='NodeName=n1 Foo=1\n' [node_bad_last_value]='NodeName=n1 CPUs=x\n'
    [include_rel]='Include inc_a.conf\n' [include_indented]=' Include inc_a.conf\n'
    [include_pc]='Include inc_%c.conf\n' [include_glob]='Include inc_*.conf\n'
    [include_quoted]='Include "inc_a.conf"\n' [include_eq]='Include=inc_a.conf\n'
    [dup_key]='KillWait=3\nKillWait=4\n' [dup_node]='NodeName=n1\nNodeName=n1\n' [node_ALL]='NodeName=all\n'
    [nbsp]='NodeName=n1 Feature=a\xc2\xa0CPUs=2\n' [dup_addr]='NodeName=n[1-2] NodeAddr=127.0.0.1\n'
    [undefined_part_node]='PartitionName=p Nodes=n9\n' [nonl]='KillWait=3'
    [tab_and_case]='nodename=n1\tcpus=2\n' [quote_then_text]='Prolog="a b"c\n' [negative]='KillWait=-1\n'
    [too_large]='KillWait=70000\n' [short_K]='KillWait=1K\n' [unlimited]='MaxMemPerNode=UNLIMITED\n'
    [bad_bool]='UsePAM=on\n' [escaped_blank]='Prolog=a\\ b\n' [default_addr]='NodeName=DEFAULT NodeAddr=a\n'
    [last_backslash]='KillWait=3 \\\n' [two_backslashes]='Prolog=a\\\\\nKillWait=3\n'
)

# Into ./etc.
write_probe() {
    local head='ClusterName=Lab\nSlurmctldHost=localhost\n'
    [[ -v PROBES[$1] ]] || fail "no text for the probe $1"
    [[ $1 != bom_key ]] || head='\xef\xbb\xbf'$head
    [[ $1 != bom_comment ]] || head='\xef\xbb\xbf# note\n'$head
    mkdir -p etc
    printf '%b' "$head${PROBES[$1]}" >etc/slurm.conf
    echo MinJobAge=9 | tee etc/inc_a.conf >etc/inc_lab.conf
}

# Only R45 and R46 are about what a client's parser sees.
probe_verdict() {
    gpuward lint --json --slurm-version 22.05 etc |
        jq -r 'if any(.findings[]; .severity == "error" and (.id | test("R4[56]"))) then "refused" else "taken" end'
}
