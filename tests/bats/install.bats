#!/usr/bin/env bats
# install.sh and the modulefile, on one CPU build. Every path has a space in it.

load ../support/common

version=$(<"$GPUSOLVE_TEST_SOURCE/VERSION")

install_sh() {
    "$GPUSOLVE_TEST_SOURCE/install.sh" --link none --build-dir "$BATS_FILE_TMPDIR/the build" "$@"
}

install_unverified() {
    install_sh --verify none --prefix "$prefix" "$@"
}

setup_file() {
    install_sh --verify none --prefix "$BATS_FILE_TMPDIR/first"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    prefix="$PWD/the prefix"
    start_lmod
    module --force purge
    unset MODULEPATH
}

# load_from MODULEDIR ROOT: the module loads, and its gpusolve is ROOT's and works.
load_from() {
    module use "$1"
    module load gpusolve
    assert_equal "$GPUSOLVE_ROOT" "$2"
    assert_equal "$(command -v gpusolve)" "$2/bin/gpusolve"
    run --separate-stderr gpusolve solve "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv}
    assert_success
    assert_equal "$(printf '%.6g ' "${lines[@]}")" "12 8 4 6 "
}

# Changes if any file under the prefix is added, removed, replaced or written.
fingerprint() {
    find "$prefix" ! -type d -printf '%p %i %s %T@\n' | sort
}

@test "--demo verifies, installs, solves the example, and prints lines that work" {
    run install_sh --prefix "$prefix" --demo
    assert_success
    assert_output --partial "Verifying on the CPU"
    assert_output --partial "Installed gpusolve $version (link none, CPU only) in $prefix"
    assert_output --partial "Demo:"
    sed '1,/To use it/d' <<<"$output" >next
    run --separate-stderr bash -e next
    assert_success
    assert_equal "$(printf '%.6g ' "${lines[@]}")" "12 8 4 6 "
}

@test "the prefix has its layout, readable by all whatever the umask" {
    umask 077
    install_unverified
    for file in bin/gpusolve{,-mps,-prune} include/gpusolve.h lib/libgpusolve.so{,.0} lib/pkgconfig/gpusolve.pc \
        lib/cmake/gpusolve/gpusolveConfig.cmake "modulefiles/gpusolve/$version.lua" \
        share/bash-completion/completions/gpusolve{,-mps} share/man/man1/gpusolve{,-mps,-prune}.1 \
        share/gpusolve/{jobscripts/one-gpu.sbatch,examples/host.c}; do
        assert [ -f "$prefix/$file" ]
    done
    assert_equal "$(find "$prefix" ! -perm -o=r -o -name '.*')" ""
}

@test "a moved tree loads, and pkg-config and CMake build against it" {
    install_unverified
    mv "$prefix" "moved tree"
    load_from "$PWD/moved tree/modulefiles" "$PWD/moved tree"
    assert [ -f "$GPUSOLVE_JOBSCRIPTS/one-gpu.sbatch" ]
    run -0 env -u LD_LIBRARY_PATH ldd "moved tree/libexec/gpusolve/gpusolve-bench"
    assert_line --partial "libgpusolve.so.0 => $(pwd -P)/moved tree/"
    gpusolve bench --help
    assert_equal "$(command -v gpusolve-mps)" "$PWD/moved tree/bin/gpusolve-mps"
    assert_equal "$(gpusolve-mps --version)" "gpusolve-mps $version"

    unset CPATH LIBRARY_PATH
    cmake -S "$GPUSOLVE_EXAMPLES" -B by-cmake
    cmake --build by-cmake --target host
    run env -u LD_LIBRARY_PATH by-cmake/host
    assert_line --partial "12, 8 and 4 V"

    command -v pkg-config || skip "needs pkg-config"
    assert_equal "$(pkg-config --modversion gpusolve)" "$version"
    pkg-config --cflags --libs gpusolve | xargs cc "$GPUSOLVE_EXAMPLES/host.c" -o by-pkg-config
    run ./by-pkg-config
    assert_line --partial "12, 8 and 4 V"
}

@test "the module describes itself, and unloading leaves no path to it" {
    install_unverified
    module use "$prefix/modulefiles"
    run module whatis gpusolve
    assert_output --partial "Version: $version"
    assert_output --partial "Build: link none"
    run module help gpusolve
    assert_output --partial "gpusolve solve"

    module load gpusolve
    module unload gpusolve
    assert_equal "$(env | grep -F "$prefix" | grep -v MODULEPATH=)" ""
}

@test "the module adds its man pages and does not hide the system's" {
    install_unverified
    unset MANPATH
    load_from "$prefix/modulefiles" "$prefix"
    assert_equal "$(tr -s : <<<"$MANPATH")" "$prefix/share/man:"
}

@test "DESTDIR takes every file, and no file names it" {
    DESTDIR=$PWD/dest install_unverified --moduledir "$PWD/modules"
    assert [ ! -e "$prefix" ]
    assert [ ! -e modules ]
    run grep -rlF "$PWD/dest" dest
    assert_failure 1
    mv "dest$PWD"/* .
    load_from "$PWD/modules" "$prefix"
}

@test "--moduledir joins a site's tree, and moves together with the prefix" {
    mkdir -p "site/the modules/gpusolve"
    echo 'whatis("older")' >"site/the modules/gpusolve/0.0.1.lua"
    install_unverified --prefix "site/apps/gpusolve" --moduledir "site/the modules"
    mv site elsewhere
    assert [ -f "elsewhere/the modules/gpusolve/0.0.1.lua" ]
    load_from "$PWD/elsewhere/the modules" "$PWD/elsewhere/apps/gpusolve"
}

@test "a copied modulefile finds its prefix, whatever the prefix is called" {
    odd="$PWD/it's \"é\" & ]] @VERSION@ \$HOME"
    install_unverified --prefix "$odd"
    mkdir -p deep/modules
    cp -r "$odd/modulefiles/gpusolve" deep/modules
    load_from "$PWD/deep/modules" "$odd"
}

@test "a module whose prefix is gone says so" {
    install_unverified --moduledir modules
    rm -r "$prefix"
    module use "$PWD/modules"
    run module load gpusolve
    assert_failure
    assert_output --partial "is no longer in"
}

@test "--depends-on loads and unloads other modules" {
    mkdir -p site/{mpi,blas}
    echo 'setenv("SITE_MPI", "4")' >site/mpi/4.lua
    echo 'setenv("SITE_MPI", "5")' >site/mpi/5.lua
    echo 'setenv("SITE_BLAS", "1")' >site/blas/1.lua
    install_unverified --depends-on mpi/4 --depends-on=blas
    module use "$PWD/site"
    load_from "$prefix/modulefiles" "$prefix"
    assert_equal "$SITE_MPI $SITE_BLAS" "4 1"
    module unload gpusolve
    assert_equal "${SITE_MPI:-}${SITE_BLAS:-}" ""
}

@test "a dependency's name stays text" {
    install_unverified --depends-on 'a\"} LmodMessage("RAN" .. "IT") x={"'
    module use "$prefix/modulefiles"
    run module show gpusolve
    assert_success
    assert_output --partial 'LmodMessage('
    refute_output --partial RANIT
}

@test "a reinstall renames over our files, drops our old ones, and leaves the rest" {
    mkdir -p "$prefix"/{bin,lib}
    touch "$prefix/bin/other" outside
    chmod 2775 "$prefix/bin"
    install_unverified
    touch "$prefix/lib/libgpusolve.so.0.0.1"
    printf '%s\n' lib/libgpusolve.so.0.0.1 ../outside lib >>"$prefix/share/gpusolve/manifest"
    ln "$prefix/bin/gpusolve" in-use

    install_unverified
    assert [ ! in-use -ef "$prefix/bin/gpusolve" ]
    assert [ ! -e "$prefix/lib/libgpusolve.so.0.0.1" ]
    assert [ -e "$prefix/bin/other" ]
    assert [ -e outside ]
    assert_equal "$(stat -c %a "$prefix/bin")" 2775
    load_from "$prefix/modulefiles" "$prefix"
}

@test "a reinstall does not disturb a solve that is running" {
    install_unverified
    load_from "$prefix/modulefiles" "$prefix"
    mkfifo later
    cp "$GPUSOLVE_EXAMPLES"/bridge{.mtx,-source.csv} .
    printf '%s bridge-source.csv %s\n' bridge.mtx first.txt later second.txt >list
    timeout 120 gpusolve solve --list list 3>&- &
    local job=$!
    wait_until test -e first.txt
    ln "$prefix/bin/gpusolve" running
    cp running as-it-was

    install_unverified --no-mpi
    run cmp -s running "$prefix/bin/gpusolve"
    assert_failure 1
    cmp running as-it-was
    timeout 30 cp bridge.mtx later
    wait "$job"
    cmp first.txt second.txt
    # The job's next step, in the environment that it started with.
    gpusolve solve bridge.mtx bridge-source.csv -o third.txt
    cmp first.txt third.txt
}

@test "replaced programs can keep a name for other nodes, until their time is up" {
    install_unverified
    ln "$prefix/bin/gpusolve" running
    kept=$prefix/share/gpusolve/replaced
    mkdir -p "$kept/until-1000.1"
    GPUSOLVE_KEEP_REPLACED_DAYS=2 install_unverified
    install_unverified
    assert [ ! -e "$kept/until-1000.1" ]
    assert [ running -ef "$kept"/until-*/gpusolve ]
    assert [ -f "$kept"/until-*/gpusolve-bench ]
    assert [ -f "$kept"/until-*/"libgpusolve.so.$version" ]
    assert [ -f "$kept"/until-*/"libgpusolve_mpi.so.$version" ]
    assert [ -f "$kept"/until-*/"libgpusolve_lapack.so.$version" ]
}

@test "wrong answers fail verification, and leave the earlier install and no new module" {
    install_unverified
    before=$(fingerprint)
    # A LAPACK that reports success and solves nothing.
    echo 'void dgetrs_(void) {}' | cc -shared -fPIC -x c - -o broken.so
    LD_PRELOAD=$PWD/broken.so run install_sh --prefix "$prefix" --moduledir modules
    assert_failure 1
    assert_output --partial "verification failed"
    assert_equal "$(fingerprint)" "$before"
    assert [ ! -e modules ]
}

@test "a file that cannot be placed leaves the earlier install" {
    install_unverified
    before=$(fingerprint)
    mkdir -p "modules/gpusolve/$version.lua"
    run install_unverified --moduledir modules
    assert_failure 1
    assert_output --partial "is as it was"
    assert_equal "$(fingerprint)" "$before"
}

@test "a signal does not stop the renaming halfway, and a failure there is told" {
    install_unverified
    mkdir tools
    # shellcheck disable=SC2016 # for the script
    printf '%s\n' '#!/bin/sh' 'case $4 in */lib/libgpusolve.so.*) eval "$TROUBLE" ;; esac' \
        "exec $(command -v mv) \"\$@\"" >tools/mv
    chmod +x tools/mv
    # shellcheck disable=SC2016 # likewise
    PATH=$PWD/tools:$PATH TROUBLE='kill -HUP $PPID' run -0 install_unverified
    PATH=$PWD/tools:$PATH TROUBLE='exit 1' run -1 install_unverified
    assert_output --partial "partly replaced"
}

@test "a site's own modulefile is not replaced, and a name that moves is told" {
    mkdir -p site/gpusolve
    echo 'whatis("ours")' >"site/gpusolve/$version.lua"
    run -1 install_unverified --moduledir site
    assert_output --partial "$version.lua was not written by install.sh"
    assert_equal "$(<"site/gpusolve/$version.lua")" 'whatis("ours")'
    rm "site/gpusolve/$version.lua"
    install_unverified --moduledir site
    run -0 install_unverified --moduledir site --prefix other
    assert_output --partial "will no longer load $prefix"
}

@test "--hooks with a solver's option installs both, and each outlives a change to the other" {
    export DESTDIR=$PWD/node
    install_unverified --hooks
    assert [ -f node/etc/gpusolve/mps.conf ]
    install_unverified
    assert [ -x "node$prefix/libexec/gpusolve/epilog.sh" ]

    "$GPUSOLVE_TEST_SOURCE/install.sh" --remove-hooks --prefix "$prefix"
    assert_equal "$(find "node$prefix" ! -type d -printf '%P\n' | LC_ALL=C sort)" \
        "$(<"node$prefix/share/gpusolve/manifest")"
    load_from "$DESTDIR$prefix/modulefiles" "$DESTDIR$prefix"
}

@test "--no-mpi builds a command that needs no MPI" {
    run ldd "$BATS_FILE_TMPDIR/first/bin/gpusolve"
    assert_output --partial libmpi
    install_unverified --no-mpi
    run ldd "$prefix/bin/gpusolve"
    assert_success
    refute_output --partial libmpi
    load_from "$prefix/modulefiles" "$prefix"
}
