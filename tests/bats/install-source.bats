#!/usr/bin/env bats
# The source tarball, a git URL and EasyBuild: installs that start outside the checkout.

load ../support/common

name=gpusolve-$(<"$GPUSOLVE_TEST_SOURCE/VERSION")

setup_file() {
    "$GPUSOLVE_TEST_SOURCE/packaging/make-tarball.sh" "$BATS_FILE_TMPDIR"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    tarball=$BATS_FILE_TMPDIR/$name.tar.gz
    start_lmod
    module --force purge
    unset MODULEPATH
}

# The tarball's files as a repository, for the tree under test need not be one.
make_repository() {
    command -v git >/dev/null || skip "needs git"
    tar -xf "$tarball"
    git -C "$name" init --quiet
    git -C "$name" add .
    git -C "$name" -c user.name=test -c user.email=test@localhost commit --quiet --message All
}

# assert_demo_runs SOURCE: what it installs works on when the source is gone.
assert_demo_runs() {
    # Paths that are relative to here let ccache serve every copy of the source.
    CCACHE_BASEDIR=$PWD TMPDIR=$PWD run "$1/install.sh" --prefix prefix --link none --no-mpi --demo
    assert_success
    assert_equal "$(sed -n '/Demo:/,/To use it/p' <<<"$output" | grep -E '^[0-9]' |
        xargs printf '%.6g ')" "12 8 4 6 "
    rm -rf "$1"
    module use "$PWD/prefix/modulefiles"
    assert_module_solves "$PWD/prefix"
}

assert_module_solves() {
    module load gpusolve
    assert_equal "$(command -v gpusolve)" "$1/bin/gpusolve"
    run --separate-stderr gpusolve solve "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv}
    assert_success
    assert_equal "$(printf '%.6g ' "${lines[@]}")" "12 8 4 6 "
}

litter() {
    mkdir -p "$1"/{build,tools/bench/scripts/__pycache__,docs/examples/out}
    touch "$1"/{build/main.o,tools/bench/scripts/__pycache__/plot.pyc,docs/examples/out/CMakeCache.txt}
}

@test "the unpacked tarball makes the same tarball, whatever the umask and the leftovers" {
    (umask 077 && tar --no-same-permissions -xf "$tarball")
    litter "$name"
    cmake -S "$name" -B made -DGPUSOLVE_HOOKS_ONLY=ON
    cmake --build made --target dist
    cmp "made/$name.tar.gz" "$tarball"
}

@test "a checkout's tarball holds what git tracks, whenever its files were written" {
    make_repository
    mkdir first second
    "$name/packaging/make-tarball.sh" first
    litter "$name"
    touch "$name"/{VERSION,src/notes.txt} -d tomorrow
    "$name/packaging/make-tarball.sh" second
    cmp {first,second}/"$name.tar.gz"
    assert_equal "$(tar -tf "first/$name.tar.gz")" "$(tar -tf "$tarball")"
}

@test "the tarball installs and runs the demo" {
    tar -xf "$tarball"
    assert_demo_runs "$name"
}

@test "a clone of a git URL installs and runs the demo" {
    make_repository
    mv "$name" origin
    git clone --quiet "file://$PWD/origin" "$name"
    rm -rf origin
    assert_demo_runs "$name"
}

@test "EasyBuild installs the tarball, and its module solves the example" {
    require_full
    eb=$(command -v "${GPUSOLVE_TEST_EB:-eb}" || command -v eb) || skip "needs EasyBuild"
    HOME=$PWD EB_PYTHON=${eb%/*}/python3 "$eb" "$GPUSOLVE_TEST_SOURCE/packaging/easybuild/$name.eb" \
        --prefix "$PWD/site" --sourcepath "$BATS_FILE_TMPDIR" --tmpdir "$PWD/tmp" \
        --allow-use-as-root-and-accept-consequences
    module use "$PWD/site/modules/all"
    assert_module_solves "$PWD/site/software/gpusolve/${name#*-}"
    assert [ -f "$GPUSOLVE_JOBSCRIPTS/one-gpu.sbatch" ]
    cc "$GPUSOLVE_EXAMPLES/host.c" -lgpusolve -o host
    run ./host
    assert_line --partial "12, 8 and 4 V"
}
