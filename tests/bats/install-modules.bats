#!/usr/bin/env bats
# Versions and flavours side by side in one module tree. install.sh's publishing step is given
# trees that hold only a modulefile and a program that names itself; the last test runs all of it.

load ../support/common
load ../support/environment-modules

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    start_lmod
    module --force purge
    unset MODULEPATH
    mkdir "the modules"
    module use "$PWD/the modules"
}

# publish VERSION LINK [PREFIX]
# shellcheck disable=SC2034,SC2317 # for moduledir.bash
publish() (
    source "$GPUSOLVE_TEST_SOURCE/install/moduledir.bash"
    source "$GPUSOLVE_TEST_SOURCE/install/publish.bash"
    say() { echo "$*"; }
    version=$1 module_name=$1-${2/none/cpu} prefix="$PWD/it's é/${3:-$1-$2}" destdir=''
    scratch=$(mktemp -d -p "$PWD")
    values=("$1" "link $2, test" "$prefix" "$PWD/the modules" ${DEPENDENCY:+"$DEPENDENCY"})
    render_modulefile "$GPUSOLVE_TEST_SOURCE/modulefiles/gpusolve.lua.in" "${values[@]}" >"$scratch/module.lua"
    render_modulefile "$GPUSOLVE_TEST_SOURCE/modulefiles/gpusolve.tcl.in" "${values[@]}" >"$scratch/module"
    queue_modules "$scratch/module.lua" "$PWD/the modules/gpusolve"
    rm -rf "$prefix"
    mkdir -p "$prefix"/{bin,modulefiles/gpusolve}
    printf '#!/bin/sh\necho %s %s\n' "$1" "$2" >"$prefix/bin/gpusolve"
    chmod +x "$prefix/bin/gpusolve"
    touch "$prefix/modulefiles/gpusolve/"{"$version","$module_name"}{,.lua}
    publish_queued_files "$prefix"
    remove_outdated_modules
)

# assert_loads NAME TEXT: the module's gpusolve prints this.
assert_loads() {
    assert_equal "$(module load "$1" && gpusolve)" "$2"
}

module_files() {
    find "the modules" -name '*.lua' -printf '%f\n' | LC_ALL=C sort | xargs
}

@test "every flavour has a name, and the plain ones go to the most capable" {
    publish 1.0.0 none
    assert_loads gpusolve "1.0.0 none"
    publish 1.0.0 slim
    assert_loads gpusolve "1.0.0 slim"
    publish 1.0.0 shared
    publish 1.0.0 pruned
    run publish 1.0.0 none
    assert_output --partial "this one is gpusolve/1.0.0-cpu"
    publish 1.0.0 slim
    assert_loads gpusolve "1.0.0 pruned"
    assert_loads gpusolve/1.0.0 "1.0.0 pruned"
    assert_loads gpusolve/1.0.0-cpu "1.0.0 none"
    for link in slim shared pruned; do
        assert_loads "gpusolve/1.0.0-$link" "1.0.0 $link"
    done
}

@test "loading one flavour takes the other's place" {
    publish 1.0.0 pruned
    publish 1.0.0 slim
    module load gpusolve/1.0.0-pruned
    module load gpusolve/1.0.0-slim
    assert_equal "$(gpusolve)" "1.0.0 slim"
    refute_regex "$PATH" 1.0.0-pruned
}

@test "a later CPU-only version is not the default until it has a GPU build" {
    publish 1.9.0 pruned
    publish 1.10.0 none
    assert_loads gpusolve "1.9.0 pruned"
    assert_loads gpusolve/1.10.0 "1.10.0 none"
    publish 1.9.1 slim
    assert_loads gpusolve "1.9.1 slim"
    publish 1.10.0 shared
    assert_loads gpusolve "1.10.0 shared"
    assert [ ! -e "the modules/gpusolve/.modulerc.lua" ]
}

@test "a default that the site chose stays" {
    publish 1.0.0 pruned
    publish 1.0.0 slim
    echo 'module_version("gpusolve/1.0.0-slim", "default")' >"the modules/gpusolve/.modulerc.lua"
    publish 2.0.0 none
    publish 3.0.0 pruned
    assert_loads gpusolve "1.0.0 slim"
}

@test "a prefix that goes back to an earlier version gives up the later one's names" {
    publish 2.0.0 pruned one
    publish 1.0.0 pruned one
    assert_loads gpusolve "1.0.0 pruned"
    assert_equal "$(module_files)" "1.0.0-pruned.lua 1.0.0.lua"
}

@test "the plain name of the version that a prefix gives up goes to that version's next best" {
    publish 2.0.0 none
    publish 2.0.0 slim two
    publish 2.0.0 pruned one
    publish 1.0.0 pruned one
    assert_loads gpusolve "2.0.0 slim"
    publish 1.0.0 slim two
    assert_loads gpusolve/2.0.0 "2.0.0 none"
    assert_loads gpusolve "1.0.0 pruned"
}

@test "a prefix that changes flavour gives up its old name" {
    publish 1.0.0 slim
    publish 1.0.0 pruned one
    publish 1.0.0 none one
    assert_equal "$(module_files)" "1.0.0-cpu.lua 1.0.0-slim.lua 1.0.0.lua"
    assert_loads gpusolve "1.0.0 slim"
}

@test "a tree that was deleted does not hold on to the plain name" {
    publish 1.0.0 pruned
    rm -r ./*/1.0.0-pruned
    publish 1.0.0 none
    assert_loads gpusolve "1.0.0 none"
}

@test "a flavour's name does not load a tree that has become another" {
    publish 1.0.0 pruned
    rm ./*/1.0.0-pruned/modulefiles/gpusolve/1.0.0-pruned.lua
    run module load gpusolve/1.0.0-pruned
    assert_failure
    assert_output --partial "1.0.0-pruned is no longer in"
}

# assert_manpath_returns VALUE...: each is as it was after an unload, and pages are found meanwhile.
assert_manpath_returns() {
    local value page="$PWD/it's é/1.0.0-none/share/man/man1/gpusolve.1"
    install -D /dev/null "$page"
    for value; do
        export MANPATH=$value
        [[ $value != unset ]] || unset MANPATH
        module load gpusolve
        assert_equal "$(man --where gpusolve)" "$page"
        [[ $value == /a ]] || man --where man
        module unload gpusolve
        assert_equal "${MANPATH-unset}" "$value"
    done
}

@test "unloading leaves MANPATH as it was" {
    publish 1.0.0 none
    assert_manpath_returns unset "" /a /a: :/a /a::/b /a:: :
}

@test "Environment Modules has the same names, default and variables" {
    local names='^(GPUSOLVE_(ROOT|EXAMPLES|JOBSCRIPTS)|C?PATH|(LD_)?LIBRARY_PATH|PKG_.*|CMAKE_.*)='
    publish 1.0.0 none
    publish 1.0.0 slim
    publish 1.0.0 pruned one
    expected=$(module load gpusolve && env | grep -E "$names" | sort)
    start_environment_modules
    publish 3.0.0 pruned two
    publish 2.0.0 none two
    module use "$PWD/the modules"
    assert_equal "$(module load gpusolve && env | grep -E "$names" | sort)" "$expected"
    assert_loads gpusolve "1.0.0 pruned"
    assert_loads gpusolve/1.0.0-slim "1.0.0 slim"
    assert_loads gpusolve/2.0.0 "2.0.0 none"
    assert [ ! -e "the modules/gpusolve/3.0.0" ]
    run module whatis gpusolve/1.0.0-cpu
    assert_output --partial "Build: link none"

    rm -r ./*/1.0.0-slim
    run ! module load gpusolve/1.0.0-slim
    assert_output --partial "1.0.0-slim is no longer in"
}

@test "under Environment Modules, dependencies come and go, and MANPATH is left as it was" {
    printf '#%%Module\nsetenv HAS_MPI yes\n' >"the modules/mpi"
    DEPENDENCY=mpi publish 1.0.0 none
    start_environment_modules
    module use "$PWD/the modules"
    module load gpusolve
    assert_equal "$HAS_MPI" yes
    module unload gpusolve
    assert_equal "${HAS_MPI-}${GPUSOLVE_ROOT-}" ""
    assert_manpath_returns unset "" /a /a: :/a /a::/b
}

@test "install.sh names and demonstrates its own flavour where another has the plain name" {
    [[ -n ${GPUSOLVE_TEST_BUILD:-} ]] || skip "needs the CUDA build of tests/run"
    read -r link arch _ <"$GPUSOLVE_TEST_BUILD/flavour"
    version=$(<"$GPUSOLVE_TEST_SOURCE/VERSION")
    install=("$GPUSOLVE_TEST_SOURCE/install.sh" --moduledir "the modules" --verify none)
    "${install[@]}" --prefix gpu --link "$link" --arch "$arch" --cuda "$GPUSOLVE_TEST_TOOLKIT" \
        --build-dir "$GPUSOLVE_TEST_BUILD"
    run "${install[@]}" --prefix cpu --link none --no-mpi --demo
    assert_success
    assert_line "    module load gpusolve/$version-cpu"
    module load gpusolve
    assert_equal "$GPUSOLVE_ROOT" "$PWD/gpu"
    module load "gpusolve/$version-cpu"
    assert_equal "$(command -v gpusolve)" "$PWD/cpu/bin/gpusolve"
}
