#!/usr/bin/env bats
# scripts/package deb, and its results in a clean Debian root.

load ../support/common
load ../support/health
load install

# The packages are in /debs of a clean root.
stock_root() {
    need_tool dpkg-buildpackage
    use_clean_root
    DEB_BUILD_OPTIONS=noautodbgsym make_packages deb
    cp -r "$PACKAGES" "$ROOT/debs"
    in_root apt-get -qq update
}

# apt_install PATTERN...: files of /debs.  What apt and dpkg said is in $OUT.
apt_install() {
    OUT=$(in_root sh -c "apt-get install -y --no-install-recommends ${*/#//debs/}" 2>&1) || fail "$OUT"
}

installed() {
    in_root dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
}

# A package with Slurm's name and one of its files: stand_in_slurm VERSION
stand_in_slurm() {
    mkdir -p slurm/{DEBIAN,usr/bin}
    echo "$1" >slurm/usr/bin/srun
    printf '%s\n' 'Package: slurm-client' "Version: $1" 'Architecture: all' 'Maintainer: test' \
        'Description: test' >slurm/DEBIAN/control
    dpkg-deb --build slurm "$ROOT/debs/slurm.deb" >/dev/null
    apt_install slurm.deb
}

@test "the core needs only jansson and switches nothing on; with its parts it runs the main job" {
    stock_root
    installed >before
    (cd "$ROOT" && find etc | sort) >etc.before
    apt_install 'gpuward_*'
    same "$(installed | comm -13 before - | xargs)" 'gpuward libjansson4'
    same "$(cd "$ROOT" && find etc | sort | comm -13 "$WORK/etc.before" -)" etc/gpuward.conf
    same "$(in_root gpuward --version)" "gpuward $VERSION"
    grep -qx 'ExecStart=/usr/bin/gpuward watch' "$ROOT/usr/lib/systemd/system/gpuward-watch.service"
    cap_library_is_portable "$ROOT/usr/lib/gpuward/libgpuward-cap.so"

    apt_install 'gpuward-*'
    (cd "$ROOT/usr" && ls "${PROGRAMS[@]}" share/man/man1/gpuward-run.1.gz share/man/man5/gpuward.conf.5.gz \
        share/doc/gpuward/install.md share/bash-completion/completions/gpuward)
    stage_main_job "$ROOT/home/job" "$SOURCE/build/release"
    IN_FOLDER=/home/job in_root "${AS_NOBODY[@]}" ./main-job
    judge_main_job "$ROOT/home/job"

    in_root apt-get install -y --no-install-recommends systemd >/dev/null
    same "$(in_root systemd-analyze verify gpuward-watch.service 2>&1)" ''
    in_root systemctl enable gpuward-watch
    in_root apt-get purge -y gpuward
    same "$(find "$ROOT"/{etc,usr} -name '*gpuward*')" ''
}

@test "/etc/gpuward.conf is read, and an upgrade keeps it as it was edited" {
    stock_root
    apt_install 'gpuward_*'
    echo 'Edited=yes' >>"$ROOT/etc/gpuward.conf"
    dpkg-deb --raw-extract "$PACKAGES"/gpuward_*.deb newer
    sed -i 's/^Version: .*/Version: 99/' newer/DEBIAN/control
    dpkg-deb -Znone --build newer "$ROOT/debs/newer.deb"
    apt_install newer.deb
    same "$(in_root dpkg-query -W -f '${Version}' gpuward)" 99
    contains "$(in_root SLURM_CONF=/none/slurm.conf gpuward run -q -o /tmp/rec true 2>&1)" \
        "/etc/gpuward.conf: line $(wc -l <"$ROOT/etc/gpuward.conf"): unknown setting Edited"
}

@test "the plugin's package names its Slurm, and lets another in with a warning" {
    stock_root
    release=$(dpkg-query -W -f '${source:Upstream-Version}' libslurm-dev | cut -d. -f1,2)
    same "$(dpkg-deb --field "$PACKAGES"/gpuward-spank_*.deb Version)" "$VERSION-1+slurm$release"
    apt_install 'gpuward_*' 'gpuward-spank_*'
    lacks "$OUT" 'gpuward-spank: warning'
    stand_in_slurm "$release.99"
    lacks "$OUT" 'gpuward-spank: warning'
    stand_in_slurm 99.05.1
    contains "$OUT" "this plugin is for Slurm $release, and Slurm 99.05 is installed"
    contains "$(installed)" gpuward-spank
}

@test "Build-Depends is met where the packages build" {
    need_tool dpkg-checkbuilddeps
    dpkg-checkbuilddeps -I "$SOURCE/packaging/debian/control"
}
