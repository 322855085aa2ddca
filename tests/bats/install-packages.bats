#!/usr/bin/env bats
# The hooks' .deb and .rpm, installed by dpkg and rpm into scratch roots, and the glibc they need.

load ../support/common

version=$(<"$GPUSOLVE_TEST_SOURCE/VERSION")
build=$BATS_FILE_TMPDIR/build
user_home=$HOME

# build_hooks FOLDER OPTION...
build_hooks() {
    cmake -S "$GPUSOLVE_TEST_SOURCE" -B "$1" -DGPUSOLVE_HOOKS_ONLY=ON "${@:2}" &&
        cmake --build "$1" --parallel 2
}

setup_file() {
    build_hooks "$build"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    root=$PWD/root
    config=$root/etc/gpusolve/mps.conf
    PATH=$PATH:/usr/sbin:/sbin
    # Debian's rpm keeps a database there, even for a query.
    export HOME=$PWD
}

# A root with just the programs that the packages' scripts use, since both managers chroot.
make_root() {
    local name file
    ((EUID == 0)) || skip "needs root"
    mkdir -p "$root"/{etc,dev,run,var/log,usr/bin,usr/libexec}
    ln -s usr/bin "$root/bin"
    for name in sh cat getent grep groupadd readlink rm rmdir; do
        file=$(type -P "$name")
        cp "$file" "$root/usr/bin"
        ldd "$file" | grep -oE '/[^ ]+' | xargs cp --dereference --parents -t "$root"
    done
    touch "$root/dev/null"
    echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
    echo root:x:0: >"$root/etc/group"
    chroot "$root" sh -c : || skip "needs chroot"
}

# make_package DEB|RPM, under the umask that some distributions give their users.
make_package() (
    umask 002
    cpack --config "$build/CPackConfig.cmake" -G "$1" -B "$PWD"
)

# The root has no record of libc and the rest, so dependencies are checked on their own.
root_dpkg() {
    dpkg --root "$root" --log "$PWD/dpkg.log" --force-depends "$@"
}

root_rpm() {
    rpm --root "$root" --dbpath /var/lib/rpm --noplugins "$@"
}

run_hook() {
    SLURM_JOB_ID=7 SLURM_JOB_UID=65534 SLURM_JOB_GPUS=0 SLURM_JOB_COMMENT=nomps \
        chroot "$root" "/usr/libexec/gpusolve/$1.sh"
}

our_files() {
    find "$root" -path "$root/var/lib" -prune -o -path "$root/*gpusolve*" "$@" -printf '/%P\n' |
        sort
}

# After a `run` of the install.
assert_installed() {
    assert_success
    assert_line "    Prolog=/usr/libexec/gpusolve/prolog.sh"
    assert_line "    Epilog=/usr/libexec/gpusolve/epilog.sh"
    assert_line "    PrologFlags=Alloc"
    assert_equal "$(chroot "$root" gpusolve-mps --version)" "gpusolve-mps $version"
    assert grep -qE '^gpusolve-mps:x:[0-9]+:$' "$root/etc/group"
    cmp "$config" "$GPUSOLVE_TEST_SOURCE/packaging/mps.conf"
    assert [ -f "$root/usr/lib/tmpfiles.d/gpusolve.conf" ]
    assert [ -f "$root/usr/lib/sysusers.d/gpusolve.conf" ]
    assert [ -x "$root/usr/libexec/gpusolve/task-prolog.sh" ]
    assert_equal "$(our_files \( ! -uid 0 -o ! -gid 0 -o ! -perm 755 ! -perm 644 \))" ""
}

check_rpm_lifecycle() {
    run rpm -qp --qf '[%{FILENAMES} %{FILEFLAGS:fflags}\n]' "$1"
    assert_line "/etc/gpusolve/mps.conf cn"
    assert_equal "$(grep -v -e gpusolve -e /.build-id <<<"$output")" ""
    assert_equal "$(rpm -qp --requires "$1" | grep -vE '^(libc\.so|ld-linux|rpmlib|rtld|config)' |
        sed 's|^/usr||' | sort -u | xargs)" "/bin/sh coreutils grep shadow-utils"

    run root_rpm --install --nodeps "$1"
    assert_installed
    echo "mode = opt-in" >"$config"
    run_hook prolog
    run root_rpm --erase gpusolve-mps
    assert_failure
    assert_output --partial "still need the epilog"

    root_rpm --reinstall --nodeps "$1"
    assert_equal "$(<"$config")" "mode = opt-in"
    run_hook epilog
    root_rpm --erase gpusolve-mps
    assert_equal "$(our_files | xargs)" "/etc/gpusolve /etc/gpusolve/mps.conf.rpmsave"
}

# symbols_after_2_28 PROGRAM: the libc functions that it uses and glibc 2.28 lacked. A name is old
# if this libc has an old version of it, or if 2.28's headers gave it under another name.
symbols_after_2_28() {
    local libc old='GLIBC_2\.([0-9]|1[0-9]|2[0-8])(\.[0-9]+)?'
    libc=$(ldd "$1" | awk '/libc\.so/ {print $3}')
    objdump -T "$libc" | grep -E "[ (]${old}[ )]" | awk '{print $NF}' >old-symbols
    printf '%s\n' {stat,fstat,lstat,fstatat}{,64} mknod mknodat >>old-symbols
    objdump -T "$1" | awk '/GLIBC_/ {sub(/^__isoc23_/, "", $NF); print $NF}' |
        grep -vxFf old-symbols
}

@test "the .deb installs, upgrades under a job, keeps an edited config, and purges to nothing" {
    command -v dpkg-shlibdeps || skip "needs dpkg-dev"
    make_root
    make_package DEB
    package=$(echo gpusolve-mps_"$version"_*.deb)
    assert_regex "$(dpkg-deb --field "$package" Depends)" '^passwd, libc6 \([^,]*\)$'
    dpkg-deb --contents "$package" >contents
    run -1 grep -vE '^(.rwxr-xr-x|-rw-r--r--) root/root' contents

    mkdir -p "$root/var/lib/dpkg"
    run root_dpkg --install "$package"
    assert_installed
    echo "mode = opt-in" >"$config"
    run_hook prolog
    run root_dpkg --remove gpusolve-mps
    assert_failure
    assert_output --partial "still need the epilog"

    root_dpkg --install "$package"
    run_hook epilog
    root_dpkg --remove gpusolve-mps
    assert_equal "$(our_files | xargs)" "/etc/gpusolve /etc/gpusolve/mps.conf"
    assert_equal "$(<"$config")" "mode = opt-in"
    mkdir "$root/var/log/gpusolve"
    touch "$root/var/log/gpusolve/job-7.log"
    root_dpkg --purge gpusolve-mps
    assert_equal "$(our_files)" ""
}

@test "CPack's .rpm installs, upgrades under a job, and leaves only an edited config" {
    require_full
    command -v rpmbuild || skip "needs rpmbuild"
    make_root
    make_package RPM
    check_rpm_lifecycle gpusolve-mps-"$version"-*.rpm
}

@test "the spec builds this version from a tarball, into a package that does the same" {
    require_full
    command -v rpmbuild || skip "needs rpmbuild"
    make_root
    tar -C "$GPUSOLVE_TEST_SOURCE" --transform "s,^,gpusolve-$version/," \
        -czf "gpusolve-$version.tar.gz" \
        CMakeLists.txt LICENSE VERSION cmake docs epilog packaging prolog src
    rpmbuild -tb --nodeps --define "_topdir $PWD/top" --dbpath "$PWD/db" "gpusolve-$version.tar.gz"
    check_rpm_lifecycle top/RPMS/*/gpusolve-mps-"$version"-*.rpm
}

@test "cmake --install writes the config once, and never over the admin's" {
    DESTDIR=$root cmake --install "$build"
    cmp "$config" "$GPUSOLVE_TEST_SOURCE/packaging/mps.conf"
    echo "mode = never" >"$config"
    DESTDIR=$root cmake --install "$build"
    assert_equal "$(<"$config")" "mode = never"
}

@test "gpusolve-mps uses no libc function that glibc 2.28 lacks" {
    run symbols_after_2_28 "$build/src/mps/gpusolve-mps"
    assert_output ""

    # gettid came with 2.30.
    echo 'int gettid(void), getpid(void); int main(void) { return gettid() - getpid(); }' >new.c
    cc new.c -o new || skip "this glibc is itself too old to show a newer function"
    run symbols_after_2_28 ./new
    assert_output gettid
}

@test "gpusolve-mps builds and runs with the headers and libraries of glibc 2.28" {
    require_full
    command -v micromamba || skip "needs micromamba"
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
    HOME=$user_home micromamba create --quiet --yes --prefix "$PWD/old" --channel conda-forge \
        sysroot_linux-64=2.28
    sysroot=$PWD/old/x86_64-conda-linux-gnu/sysroot
    build_hooks old-build -DGPUSOLVE_WERROR=ON -DCMAKE_SYSROOT="$sysroot" \
        -DCMAKE_EXE_LINKER_FLAGS="-B$sysroot/usr/lib64 -L$sysroot/usr/lib64"
    run -0 env LD_BIND_NOW=1 "$sysroot/lib64/ld-2.28.so" --library-path "$sysroot/lib64" \
        old-build/src/mps/gpusolve-mps --version
    assert_output "gpusolve-mps $version"
}
