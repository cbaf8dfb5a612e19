#!/usr/bin/env bats
# scripts/package rpm.  The real rpm builds and installs them, but on Debian, so nothing here shows
# that RHEL's packages have the names that the spec file gives.

load ../support/common
load ../support/health
load install

make_rpms() {
    need_tool rpmbuild
    mkdir -p "$HOME"
    echo '%optflags -O0' >"$HOME/.rpmmacros" # for speed; the .deb is optimised
    make_packages rpm
    CORE=$(echo "$PACKAGES/gpuward-$VERSION"-*.rpm)
}

# What rpm said is in $OUT.
rpm_in_root() {
    OUT=$(unshare --mount rpm --root "$ROOT" --dbpath /var/lib/rpm --nodeps "$@" 2>&1) || fail "$OUT"
}

# An empty package with Slurm's name: stand_in_slurm VERSION
stand_in_slurm() {
    printf '%s\n' 'Name: slurm' "Version: $1" 'Release: 1' 'Summary: test' 'License: none' \
        'BuildArch: noarch' %description %files >slurm.spec
    rpmbuild --quiet -bb --define "_topdir $WORK/top" slurm.spec
    rpm_in_root --upgrade "top/RPMS/noarch/slurm-$1-1.noarch.rpm"
}

@test "the core needs only jansson and zlib, no part needs Slurm, and together they run the main job" {
    make_rpms
    same "$(rpm -qp --requires "$CORE" | sed -n 's/^lib\([a-z0-9]*\)\.so.*/\1/p' | grep -vx dl | sort -u | xargs)" 'c jansson m z'
    lacks "$(rpm -qp --requires --conflicts "$PACKAGES"/*.rpm)" slurm
    lacks "$(rpm -qp --provides "$PACKAGES"/*.rpm)" .so
    for package in "$PACKAGES"/*.rpm; do
        rpm2cpio "$package" | cpio --quiet -id
    done
    (cd usr && ls "${PROGRAMS[@]}" share/man/man1/gpuward-run.1* share/bash-completion/completions/gpuward)
    cap_library_is_portable usr/lib/gpuward/libgpuward-cap.so
    main_job_of "$WORK/usr" "$SOURCE/build/release"
}

@test "rpm switches nothing on, keeps an edited gpuward.conf, and warns of another Slurm" {
    use_clean_root
    make_rpms
    plugin=$(echo "$PACKAGES/gpuward-spank-$VERSION"-*.rpm)
    release=$(rpm2cpio "$plugin" | grep -aoP 'gpuward plugin for Slurm \K[0-9.]+')
    same "$(rpm -qp --qf '%{RELEASE}' "$plugin")" "1.slurm$release"
    contains "$(rpm -qp --requires "$plugin")" "= $VERSION-1 "

    rpm_in_root --install "$CORE" "$plugin"
    same "$(cd "$ROOT" && find etc -name '*gpuward*')" etc/gpuward.conf
    contains "$(rpm -qp --qf '[%{FILENAMES} %{FILEFLAGS:fflags}\n]' "$CORE")" '/etc/gpuward.conf cn '
    echo 'OnFailure=report' >"$ROOT/etc/gpuward.conf"
    rpm_in_root --reinstall "$CORE"
    same "$(<"$ROOT/etc/gpuward.conf")" OnFailure=report

    stand_in_slurm 20.02.7
    contains "$OUT" "this plugin is for Slurm $release, and another release is installed"
    stand_in_slurm "$release.99"
    lacks "$OUT" gpuward-spank
    stand_in_slurm 99.05.1
    contains "$OUT" "this plugin is for Slurm $release, and another release is installed"

    rpm_in_root --erase gpuward gpuward-spank
    same "$(cd "$ROOT" && find etc usr -name '*gpuward*')" etc/gpuward.conf.rpmsave
}
