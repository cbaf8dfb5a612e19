#!/usr/bin/env bats
# The source tarball, and what scripts/package and CMake say to a mistake.

load ../support/common
load ../support/health
load install

@test "the tarball has what git tracks, and is the same when made again from itself" {
    [[ -e $SOURCE/.git ]] || skip 'host: this is not a git checkout'
    export SOURCE_DATE_EPOCH=1800000000
    same "$("$SOURCE/scripts/package" tarball -o one)" "one/gpuward-$VERSION.tar.gz"
    tar -xf one/*.tar.gz
    cd "gpuward-$VERSION"
    ls CMakeLists.txt LICENSE packaging/gpuward.spec src/cli/main.c
    [[ ! -e build && ! -e .git && -x scripts/package && -d tests/fuzz/seeds/recording/ ]]

    mkdir build gpuward-20260101-120000 && touch build/junk gpuward-20260101-120000/junk
    chmod -R g+w .
    scripts/package tarball
    cmp ../one/*.tar.gz build/packages/*.tar.gz
}

@test "in another user's checkout it takes changes, and names what it leaves out" {
    need_root
    need_tool git
    "$SOURCE/scripts/package" tarball -o . && tar -xf ./*.tar.gz --one-top-level=theirs --strip-components=1
    cd theirs
    git init -q && git add . && git -c user.name=test -c user.email=test@gpuward.invalid commit -qm test
    echo changed >README.md && echo secret >notes && rm LICENSE
    chown -R 65534 .
    scripts/package tarball 2>../said
    same "$(<../said)" '==> leaving out notes, which git does not track'
    same "$(tar -xOf build/packages/*.tar.gz "gpuward-$VERSION/README.md")" changed
    same "$(tar -tf build/packages/*.tar.gz | grep -E '/(notes|LICENSE)$')" ''
}

@test "wrong usage of scripts/package names the cause" {
    while IFS='|' read -r words cause; do
        # shellcheck disable=SC2086
        run "$SOURCE/scripts/package" $words
        same "$status" 2
        contains "$output" "$cause"
    done <<'END'
|usage: scripts/package tarball
zip|unknown argument 'zip'
deb rpm|not both deb and rpm
deb --without|--without needs a value
deb --without=hdf5,slurm|'slurm' is not hdf5, man, spank, top or topology
rpm --slurm-include nowhere|/nowhere/slurm/spank.h
END
}

@test "a site's own Slurm never gets the distribution's headers" {
    mkdir -p slurm/bin && touch slurm/bin/srun && chmod +x slurm/bin/srun
    PATH=$WORK/slurm/bin:$PATH run "$SOURCE/scripts/package" deb -o out
    same "$status" 1
    contains "$output" "the headers of $WORK/slurm/bin/srun are not beside it"
}

@test "GPUWARD_WITHOUT leaves parts out, and refuses a name that is none" {
    cmake -S "$SOURCE" -B build -DGPUWARD_WITHOUT=hdf5,spank >/dev/null
    targets=$(cmake --build build --target help)
    contains "$targets" gpuward-topology
    lacks "$targets" gpuward-hdf5
    lacks "$targets" spank_gpuward
    run cmake -S "$SOURCE" -B build -DGPUWARD_WITHOUT=preload
    same "$status" 1
    contains "$output" "'preload' is not one of hdf5, man, spank, top, topology"
}
