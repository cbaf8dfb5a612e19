#!/usr/bin/env bats
# Logs of nvidia-smi, as people keep them.

load ../support/common
load ../support/logs

@test "a log becomes a recording, and report does both steps at once" {
    smi_log >power.csv
    TZ=UTC gw import power.csv -o deep/rec
    same "$CODE/$OUT/$ERR" 0//
    load_report deep/rec
    expect '.complete and .imported == "nvidia-smi" and .start_unix_seconds == 1784023200 and quiet'
    expect '(.wall_seconds | near(20; 0.002)) and .cpu_seconds == null and .nodes[0].tasks == []'
    expect 'gpus | map(.energy.joules) | (.[0] | near(2502.5; 3)) and (.[1] | near(4502.5; 3))'
    expect 'gpus[1] | .model == "NVIDIA A100-SXM4-40GB" and (.peak_memory_bytes | mib) == 12346
        and .peak_temperature_celsius == 49 and (.utilization_ratio | near(0.5; 0.005))'
    mkdir scratch
    same "$(TZ=UTC TMPDIR=scratch gpuward report --json power.csv)" "$(<report.json)"
    same "$(ls -A scratch)" ''
}

@test "units, the order of columns, and headers in the middle make no difference" {
    smi_log | sed -E '2,$s/ (%|MiB|W)//g' | like_clean
    smi_log | columns 7 3 5 2 6 4 1 | like_clean
    smi_log | sed 's/, /,/g' | like_clean
    smi_log | sed '2s/NVIDIA A100/NVIDIA\xc2\xa0A100/; 9s/NVIDIA/<b>/' | like_clean
    smi_log | awk 'NR == 1 { header = $0 } { print } NR % 50 == 1 { print header }' | like_clean
    { smi_log | head -n 101 && smi_log | sed 2,101d | columns 7 3 5 2 6 4 1; } | like_clean
    smi_log | sed '1{h;d};100G' | like_clean
}

@test "however a log was saved, it reads the same" {
    smi_log | sed 's/$/\r/' | like_clean
    smi_log | tr '\n' '\r' | like_clean
    smi_log | head -c -1 | like_clean
    { printf '\xef\xbb\xbf' && smi_log; } | like_clean
    for encoding in UTF-16LE UTF-16BE; do
        { printf '\xef\xbb\xbf' && smi_log | sed 's/$/\r/'; } | iconv -f UTF-8 -t $encoding | like_clean
        refused 1 'UTF-16 with a byte order mark' report <(smi_log | iconv -t $encoding)
    done
    smi_log | gzip | like_clean
    same "$(smi_log | gpuward report --json - | jq -c "$FIGURES")" "$(jq -c "$FIGURES" clean.json)"
}

@test "a log that a spreadsheet saved again reads the same" {
    smi_log | sed -E 's/, /;/g; 2,$s/([0-9])\.([0-9])/\1,\2/g' | like_clean
    smi_log | sed -E 's/, /\t/g; 2,$s/ (%|MiB|W)//g; 2,$s/([0-9])\.([0-9])/\1,\2/g' | like_clean
    smi_log | sed -E 's/, /","/g; s/.*/"&"/; 2,$s/([0-9])\.([0-9])/\1,\2/g' | like_clean
    smi_log | sed -E 's/.*/"&"/' | like_clean
    smi_log | sed -E 's/, /;/g; s/$/;;/; s|^2026/07/14|14.07.2026|; s/;12(34.) MiB/;12.\1/' | like_clean
    smi_log | sed -E 's|^2026/07/14 (10[^,]*)|7/14/2026 \1 AM|' | like_clean
}

@test "other output, and the labels of srun, are told from the readings" {
    smi_log | awk 'NR == 1 { print "Job 12 starts, with 2 GPUs"; print "+ nvidia-smi --query-gpu=timestamp,power.draw" }
        { print } NR % 40 == 0 { print "epoch 3, loss 0.25, lr 1e-4"; print "" }' | like_clean
    expect 'quiet and noted("import.skipped")'
    smi_log | sed '50s/^/ 40%|####      | 4\/10 /' | like_clean
    smi_log | sed 's/^/ 0: /' | like_clean
    paste -d'\n' <(smi_log | sed 's/^/0: /') <(smi_log 1 | sed 's/^/1: /') >both.csv
    report both.csv
    expect '.nodes | map([.name, (.gpus | length)]) == [["both-task0", 2], ["both-task1", 1]]'
    expect '(.gpu_energy.joules | near(9507.5; 9)) and warned("import.tasks")'
}

@test "two tasks or logs that saw one GPU count it once" {
    smi_log 1 | sed '1s/$/, uuid/; 2,$s/$/, GPU-5a1e/' >one.csv
    cp one.csv two.csv
    gpuward import one.csv two.csv -o rec
    load_report rec
    expect '(.nodes | length) == 1 and (.gpu_energy.joules | near(2502.5; 3))'
    paste -d'\n' <(sed 's/^/0: /' one.csv) <(sed 's/^/1: /' one.csv) >both.csv
    report both.csv
    expect '.gpu_energy.joules | near(2502.5; 3)'
}

@test "a last line that is cut short anywhere is never misread" {
    smi_log 1 2 | sed -E '2,$s/ (%|MiB|W)//g' >whole.csv
    for cut in 2 3 4 5 6 7 30 60; do
        head -c -$cut whole.csv >cut.csv
        report cut.csv
        expect 'gpus[0].min_power_watts == 100 and .wall_seconds == 1.9 and noted("import.cut")'
    done
}

@test "a missing value is unknown and not zero" {
    smi_log 1 | sed -E '20s/100.00 W/[N\/A]/; 30s/100.00 W/[Unknown Error]/; 2,$s/[0-9]+ MiB/[Not Supported]/' >log
    report log
    expect 'gpus[0] | .min_power_watts == 100 and .peak_memory_bytes == null and (.energy.joules | near(2502.5; 3))'
    smi_log 1 | sed -E '2,$s/[0-9.]+ W/[N\/A]/' >log
    report log
    expect '.gpu_energy.joules == null and warned("import.power") and gpus[0].peak_temperature_celsius == 40'
}

@test "a pause in a log is a gap, which widens the range" {
    smi_log 1 | sed 22,70d >log
    report log
    expect 'warned("energy.gap") and (gpus[0].energy | (.gap_seconds | near(5; 0.1)) and .low_joules < 1850)'
    contains "$(gpuward report log)" 'from none to the highest reading, as the power limit is unknown'
}

@test "rows that cannot be read are named, and too many are refused" {
    smi_log 1 | sed '20s/100.00 W/10000 W/; 30s/, 40,/,/' >log
    gw import log -o rec
    same "$CODE" 0
    contains "$ERR" "warning: log: 2 rows could not be read, and the rows around stand in; on line 20, '10000 W'"
    load_report rec
    expect 'gpus[0].peak_power_watts == 150.25 and warned("import.garbled")'
    smi_log 1 | sed -E '2,$s/\.([0-9]+) W/,\1 W/' >log
    refused 1 'on line 2, it has 8 columns, not 7' report log
    smi_log 1 | sed '1s/\[W\]/[J]/' >log
    refused 1 "column 7 is in 'J'" report log
}

@test "a log with no header needs --columns" {
    smi_log | sed 1d >headless
    refused 1 'it has no header' report headless
    contains "$ERR" --columns
    like_clean --columns timestamp,index,name,utilization.gpu,memory.used,temperature.gpu,power.draw <headless
    refused 1 'it has 7 columns, not 2' report headless --columns timestamp,power.draw
    refused 1 'fits none of its lines' report headless --columns timestamp,index,name,power.draw,memory.used,temperature.gpu,utilization.gpu
}

@test "a log with no timestamps needs --interval" {
    smi_log | columns 2 7 >log
    refused 1 'it has no timestamps' report log
    contains "$ERR" --interval
    report log --interval 100ms
    expect '.wall_seconds == 20 and .start_unix_seconds == null and (.gpu_energy.joules | near(7005; 6))'
    smi_log | sed -E 's/:[0-9.]{6},/,/' >log
    refused 1 'its timestamps have no seconds' report log
}

@test "GPUs that no column tells apart need --gpus" {
    smi_log 4 | columns 1 7 >log
    refused 1 'the rows of 4 GPUs seem to take turns' report log
    report log --gpus 4
    expect 'gpus | map(.peak_power_watts) == [150.25, 250.25, 350.25, 450.25]'
    paste -d'\n' <(smi_log) <(smi_log | sed 's/00\.00 W/11.00 W/') | sed 1d | sort -s -t, -k1,1r | sed -n '1h;1!G;1!h;$p' >log
    refused 1 'as if several nodes wrote to the log' report log
}

@test "dmon's logs are read, with or without their times" {
    {
        echo '#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem   mclk   pclk'
        echo '#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %    MHz    MHz'
        for second in {10..30}; do
            echo " 20260714   10:00:$second      0    200     55      -     80     10   1215   1410"
            echo " 20260714   10:00:$second      1     50     35      -      0      0   1215    210"
        done
    } >dmon.txt
    report dmon.txt
    expect '.wall_seconds == 20 and (gpus | map([.energy.joules, .utilization_ratio, .mean_clock_hertz]))
        == [[4000, 0.8, 1410000000], [1000, 0, 210000000]]'
    sed -E 's/^(.)[^ ]+ +[^ ]+/\1/' dmon.txt >bare.txt
    refused 1 "--interval 1s (which is dmon's default)" report bare.txt
    report bare.txt --interval 1s
    expect '.gpu_energy.joules == 5000'
}

@test "the instantaneous reading is preferred, and a known model's averaging is allowed for" {
    smi_log 1 | sed '1s/$/, power.draw.instant [W]/; 2,$s/$/, 70.00 W/' >log
    report log
    expect '.gpu_energy.joules == 1400'

    # A one-second mean of 100 W that became 300 W at 5 s.
    awk 'BEGIN { print "timestamp, power.draw [W]"
        for (t = 0; t <= 120; t++) printf "2026/07/14 10:00:%06.3f, %d\n", t / 10, (t < 50 ? 100 : t > 60 ? 300 : 100 + 20 * (t - 50)) }' >log
    report log --from 3s --to 9s
    expect '.gpu_energy | (.joules | near(1300; 1)) and covers(1400)'
    report log --from 3s --to 9s --gpu-model 'RTX 3090'
    expect '(.gpu_energy.joules | near(1400; 15)) and gpus[0].energy.sensor_window_seconds == 1'
    gw report log --gpu-model Voodoo
    contains "$ERR" "'Voodoo' is no GPU model that we know"
}

@test "a plain reading that jumps is no one-second mean" {
    smi_log 1 | sed 's/A100-SXM4-40GB/RTX 4090/; s/150.25/400.00/' >log
    report log --from 9s --to 12s
    expect 'gpus[0].energy | .sensor_window_seconds == 0.1 and (.joules | near(915; 1))'
}

@test "lines and columns past the limits are refused at once" {
    refused 1 'line 1 is longer than the limit of 1 GiB' import <(tr '\0' x </dev/zero) -o rec
    refused 1 'line 1 has more zero bytes than the limit of 1 GiB' import /dev/zero -o rec
    refused 1 'more columns than the limit of 1024' import <(yes "$(seq -s, 2000)") -o rec
    refused 1 'more columns than the limit of 1024' import <(echo "power.draw$(printf ',x%.0s' {1..1024})") -o rec
    refused 1 'is not a gpuward recording' report /dev/zero
}

@test "a failed import leaves nothing, and none replaces a recording" {
    smi_log >good.csv
    smi_log | head -n 1 >bad.csv
    mkdir out
    refused 1 'cannot import bad.csv: it has a header, but no rows' import good.csv bad.csv -o out/rec
    refused 1 'good.csv is given twice' import good.csv good.csv -o out/rec
    refused 1 'cannot read missing.csv' import missing.csv -o out/rec
    refused 2 'with -o' import good.csv
    same "$(ls -A out)" ''
    gpuward import good.csv -o out
    refused 1 'holds a recording already' import good.csv -o out
    same "$(ls -A out)" good.gwr
}

@test "an import that is interrupted leaves nothing" {
    mkdir out
    mkfifo pipe
    start gpuward import pipe -o out/rec
    exec 4>pipe
    smi_log 8 60 >&4
    eventually compgen -G 'out/.gpuward-*/*.gwr'
    kill "$PID"
    eventually is_gone "$PID"
    same "$(ls -A out)" ''
}

@test "logs of several nodes stay apart, however alike their names" {
    long=$(printf 'experiment%.0s' {1..8})
    mkdir -p logs/n1 logs/n2
    smi_log 1 | sed '1s/$/, pci.bus_id/; 2,$s/$/, 00000000:07:00.0/' >log
    while read -r first second names; do
        cp log "$first" && cp log "$second" && rm -rf rec
        gpuward import "$first" "$second" -o rec
        report rec
        expect "(.nodes | map(.name)) == $names and (.gpu_energy.joules / (.nodes | length) | near(2502.5; 3))"
    done <<END
logs/n1/power.csv logs/n2/power.csv ["n1/power", "n2/power"]
power.n1 power.n2 ["power.n1", "power.n2"]
$long-a.csv $long-b.csv ["$long-a", "$long-b"]
n1.csv n1.log ["n1"]
END
}

@test "pdsh's names tell nodes apart also where no header bears one" {
    paste -d'\n' <(smi_log 1 | sed -n '2~10s/^/n1: /p') <(smi_log 1 | sed -n '7~10s/^/n2: /p') >headless
    { smi_log | head -n 1 && cat headless; } >headed
    report headless --columns timestamp,index,name,utilization.gpu,memory.used,temperature.gpu,power.draw
    expect '(.nodes | map(.name)) == ["n1", "n2"] and (.gpu_energy.joules | near(4875; 50))'
    report headed
    expect '(.nodes | map(.name)) == ["n1", "n2"]'
    smi_log | sed '50s/^/loss: /' | like_clean
}

@test "a table with no timestamps, in a log that has them, is other output" {
    smi_log | sed '1i name, memory.used [MiB]\nNVIDIA A100-SXM4-40GB, 100 MiB' | like_clean
    expect 'quiet and noted("import.other")'
    like_clean --interval 1s < <(smi_log | sed '1i name, memory.used [MiB]\nNVIDIA A100-SXM4-40GB, 100 MiB')
    smi_log | sed '100a epoch, gpu, temp\n1, 0, 55' | like_clean
    smi_log | sed '100a index, power.draw [W]\n0, 70.00 W' | like_clean
    expect 'warned("import.untimed")'
}

@test "logs are put on one timeline by what their times have in common" {
    smi_log 1 >dated.csv
    smi_log 1 20 36100 | sed 's|^2026/07/14 ||' >later.csv
    smi_log 1 | sed 's|^2026/07/14 ||' >undated.csv
    smi_log 1 | columns 2 7 >untimed.csv
    smi_log 1 | sed -E 's|^2026/07/14 10(:[^,]*)|2026-07-14T08\1Z|' >dated.log
    while read -r first second seconds; do
        rm -rf rec
        TZ=Etc/GMT-2 gpuward import "$first" "$second" --interval 100ms -o rec
        report rec
        expect ".wall_seconds == $seconds"
    done <<'END'
dated.csv untimed.csv 20
dated.csv later.csv 120
later.csv undated.csv 120
dated.csv dated.log 20
END
    cp untimed.csv dated.log
    refused 1 'are of one node, but only dated.csv has dates' import dated.csv dated.log --interval 100ms -o other
}

@test "--gpus against a log's own index is warned of" {
    smi_log >log
    report log --gpus 2
    expect quiet
    report log --gpus 4
    expect 'warned("import.turns")'
}

@test "what is no log of readings is called what it is" {
    echo 'Job 12 starts' >words
    refused 1 'it is not a gpuward recording, a log of GPUs or a profile of Slurm' report words
    { printf '\xfd7zXZ\0' && smi_log | gzip; } >log.xz
    refused 1 'it is not text' report log.xz
    { printf 'BZh11AY&SY' && smi_log | gzip; } >log.bz2
    refused 1 'it is not text' report log.bz2
    { printf '\x04\x22\x4d\x18' && smi_log | gzip; } >log.lz4
    refused 1 'it is not text' report log.lz4
    { printf 'PK\3\4' && smi_log | gzip; } >log.xlsx
    refused 1 'it is not text' report log.xlsx
}

@test "a gzipped log that is cut short or damaged does not pass for a whole one" {
    smi_log 2 200 | gzip >whole.gz
    for size in 20 4000 -8 -1; do
        head -c "$size" whole.gz >cut.gz
        refused 1 'its compressed data is cut short' import cut.gz -o rec
    done
    refused 1 'its compressed data is cut short' explain cut.gz
    { head -c -8 whole.gz && printf 'CRC!' && tail -c 4 whole.gz; } >checksum.gz
    refused 1 'its compressed data is damaged' import checksum.gz -o rec
    { cat whole.gz && smi_log 2 200 36201; } >appended.gz
    refused 1 'other data follows its compressed data' import appended.gz -o rec
    [[ ! -e rec ]]
    { smi_log | head -n 100 | gzip && smi_log | tail -n +101 | gzip; } | like_clean
}

@test "a reading that the board cannot have drawn is left out of a log's energy" {
    smi_log 1 | sed '50s/100.00 W/4000.00 W/; 60s/100.00 W/0.00 W/' >spikes
    report spikes
    expect '(.gpu_energy.joules | near(2502; 5)) and gpus[0].peak_power_watts < 151 and gpus[0].min_power_watts == 100'
    expect 'warned("energy.impossible")'
    smi_log 1 | sed 's/NVIDIA A100-SXM4-40GB/Tesla T4/; s/1[05]0.[0-9]* W$/588.00 W/' >frozen
    smi_log 1 | sed 's/NVIDIA A100-SXM4-40GB/Tesla T4/; s/1[05]0.[0-9]* W$/105.00 W/' >above
    smi_log 1 | sed 's/NVIDIA A100-SXM4-40GB/Board/; 1s/$/, power.limit [W]/; s/1[05]0.[0-9]* W$/588.00 W, 70.00 W/' >limited
    sed 's/Tesla T4/NVIDIA RTX A2000/' frozen >small
    sed 's/Tesla T4/NVIDIA GeForce RTX 3050 Laptop GPU/' frozen >laptop
    for log in frozen above limited small laptop; do
        report $log
        expect '.gpu_energy.joules == null and gpus[0].peak_power_watts == null and warned("energy.impossible")'
    done
}

@test "a column of zero watts gives way to one with readings" {
    smi_log 1 | sed '1s/$/, power.draw.instant [W]/; 2,$s/$/, 0.00 W/' >log
    report log
    expect '(.gpu_energy.joules | near(2502; 5)) and quiet'
}
