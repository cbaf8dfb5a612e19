#!/usr/bin/env bats
# The HTML page, as a file.  tests/slow/browser.bats opens it.

load ../support/common
load ../support/logs

STORED=$BATS_TEST_DIRNAME/../data/v1

# The words of page.html, as they read with no style and no script.
words() {
    sed -e '/<style>/,/<\/style>/d' -e '/<script>/,$d' page.html | tr '\n' ' ' | sed -e 's/<[^>]*>/ /g' -e "s/&#39;/'/g" -e 's/\xc2\xa0/ /g'
}

@test "the page gives the verdict and advice first, then plots, then tables" {
    gw report "$STORED" --html page.html
    same "$CODE/$OUT/$ERR" 0//
    [[ $(words) == *'Finished in 3.64 s on gpu07'*'left GPU 2 idle'*'1.91 kJ'*'Over time'*'GPU power'*'GPU use'*'GPU memory'*CPU*'Host memory'*I/O*InfiniBand*Phases* ]]
    contains "$(words)" 'Phase load train save'
    contains "$(words)" 'requested 64.0 GiB'
    lacks "$(<page.html)" http:
    lacks "$(<page.html)" https:
    same "$(gpuward report "$STORED" --html -)" "$(<page.html)"
}

@test "one second's spike in a day is kept, and a gap is a gap" {
    make-recording rec 1 1 86400 1
    gpuward report rec --html page.html
    contains "$(words)" 'peak 690 W'

    # The top of the shade, on a scale of 800 W that is 10000 high.
    path=$(grep -om1 'class=shade d="[^"]*' page.html | head -n 1)
    same "$(grep -oE '[Mhv]-?[0-9]+( [0-9]+)?' <<<"${path#*d=}" | awk '
        /^M/ { x = substr($1, 2); y = $2 } /^v/ { y += substr($1, 2) }
        /^h/ { if (y < 2000) print x, substr($1, 2), (10000 - y) * 0.08; x += substr($1, 2) }')" '333 1 690'
    same "$(grep -om1 'div class=gap style=[^>]*' page.html)" 'div class=gap style=left:60.00%;width:2.89%'
}

@test "many GPUs make a band and a heat map, and the slow one is named" {
    make-recording rec 5 8 600 5
    gpuward report rec --html page.html
    contains "$(words)" 'GPU power 40 GPUs mean'
    contains "$(words)" 'Unlike the typical GPU, whose mean is 74%: gpu0003:7 37%.'
    same "$(grep -c 'Unlike the typical node' page.html)" 0
    same "$(grep -c 'class=heat' page.html)" 5
}

@test "a log's page says what it lacks, and a single reading has no plots" {
    smi_log >power.csv
    gpuward report power.csv --html page.html
    contains "$(words)" 'Not in this recording: CPU, Host memory, I/O, GPU memory bandwidth.'
    smi_log | head -n 2 >once.csv
    gpuward report once.csv --html page.html
    contains "$(words)" 'holds one reading'
    lacks "$(words)" 'Over time'
}

@test "forks that share their memory are not plotted as if each had its own" {
    measure workload share 7 100 1.5
    gpuward report rec --html page.html
    [[ $(words) =~ resident\ +mean\ [0-9.]+\ MiB,\ peak\ ([0-9]+)\ MiB ]]
    holds "${BASH_REMATCH[1]} > 95 && ${BASH_REMATCH[1]} < 150"
}

@test "several runs make a page of their rows and totals" {
    smi_log >power.csv
    gpuward report power.csv "$STORED" --html page.html
    contains "$(words)" '2 runs of 23.6 s in all'
    contains "$(words)" 'power.csv finished 20.0 s 2'
}

@test "a page replaces only a page" {
    smi_log >a.csv
    smi_log 1 >b.csv
    refused 2 '--html would replace a.csv' report --html a.csv b.csv
    same "$(<a.csv)" "$(smi_log)"
    gpuward report a.csv --html page
    gpuward report b.csv --html page
    contains "$(<page)" '<h1>b.csv</h1>'
    refused 1 'cannot write nowhere/page.html' report a.csv --html nowhere/page.html
}

@test "the text report has a sparkline for each GPU, on one scale" {
    smi_log | sed 22,70d >log
    same "$(gpuward report log | grep -E '^  [01] ' | cut -c6-24)" $'=  ======++++++++++\n%  %%%%%%##########'
    contains "$(LC_ALL=C.UTF-8 gpuward report log)" '▇▇▇████'
    smi_log 1 | sed 22,70d | columns 1 4 >log
    contains "$(gpuward report log | tr ' ' /)" '//0//___////_____############//'
}

@test "a sparkline takes only the room that the figures leave" {
    smi_log | sed -E 's/ [19]0 %/ 100 %/' >log
    gw report log
    contains "$OUT" '100% 12.1 GiB 49 C integrated'
    same "$(wc -L <stdout)" 80
}
