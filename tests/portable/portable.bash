# For builds with another compiler.  Load it after common.

# build_with CMAKE_OPTION...: everything, with warnings as errors, in ./other.
build_with() {
    { cmake -S "$SOURCE" -B other -DGPUWARD_TESTS=ON -DGPUWARD_WERROR=ON -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS=-O1 "$@" && cmake --build other -j 2 -- -k; } >log 2>&1 ||
        fail "$(grep -vE '^\[ *[0-9]+%\]' log | tail -n 60)"
}

# unit_tests_pass [EMULATOR...]
unit_tests_pass() {
    local file program
    for file in "$SOURCE"/tests/unit/test_*.c; do
        program=other/tests/unit/$(basename "$file" .c)
        { env -C "$SOURCE" "$@" "$WORK/$program" >log 2>&1 3>&- && grep -qF PASSED log; } ||
            { echo "$program:" && grep -vE '^\[ +(RUN|OK) +\]' log; }
    done >failures
    same "$(<failures)" ''
}
