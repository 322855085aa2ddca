#!/usr/bin/env bats
# What install.sh refuses, and --deps. Nothing here gets as far as compiling.

load ../support/common

setup() {
    prefix=$BATS_TEST_TMPDIR/prefix
}

install_sh() {
    "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix "$prefix" "$@"
}

# fails_with STATUS TEXT OPTION...
fails_with() {
    run install_sh "${@:3}"
    assert_failure "$1"
    # CMake wraps its messages.
    output=$(tr -s ' \n' ' ' <<<"$output")
    assert_output --partial "$2"
    assert [ ! -e "$prefix" ]
}

# fake_toolkit VERSION: an nvcc that can only describe itself.
fake_toolkit() {
    mkdir -p "$BATS_TEST_TMPDIR/cuda/bin"
    cat >"$BATS_TEST_TMPDIR/cuda/bin/nvcc" <<END
#!/bin/sh
case \$1 in
--version) echo "Cuda compilation tools, release $1, V$1.89" ;;
--list-gpu-code) printf '%s\n' sm_75 sm_80 sm_90 ;;
esac
END
    chmod +x "$BATS_TEST_TMPDIR/cuda/bin/nvcc"
}

@test "--help and docs/install.md name every option" {
    run install_sh --help
    assert_success
    for option in prefix deps demo link arch cuda moduledir depends-on no-mpi no-cpu verify build-dir \
        hooks remove-hooks nccl cusolvermp scalapack; do
        assert_output --partial "--$option "
        assert grep -q -e "\`--$option" "$GPUSOLVE_TEST_SOURCE/docs/install.md"
    done
}

@test "unknown options and missing values are bad usage" {
    fails_with 2 "unknown option '--prefx'" --prefx /tmp
    fails_with 2 "unknown option 'stray'" stray
    fails_with 2 "unknown option '--demo=yes'" --demo=yes
    fails_with 2 "--cuda needs a value" --cuda
    fails_with 2 "--prefix needs a value" --prefix=
    fails_with 2 "--moduledir needs a value" --moduledir --demo
}

@test "bad values are refused, with the good ones" {
    fails_with 2 "pruned, slim, shared or none, not 'static'" --link static
    fails_with 2 "full, quick or none, not 'some'" --verify=some
    fails_with 2 "sm_80,sm_90, not '9.0'" --arch 9.0
    fails_with 2 "sm_80,sm_90, not 'sm_90,'" --arch sm_90,
    fails_with 2 "--nccl takes the file of a shared library, not '/usr'" --nccl /usr
    fails_with 2 "--no-mpi has no use for --nccl" --no-mpi --scalapack /bin/sh
    fails_with 2 "cannot hold a colon" --prefix "$prefix:x"
    fails_with 2 "slurm.conf cannot name hooks" --hooks --prefix "$prefix#x"
    fails_with 2 "slurm.conf cannot name hooks" --hooks --prefix "${prefix}[1]"
}

@test "options that contradict each other are refused" {
    fails_with 2 "leaves no back end" --link none --no-cpu
    fails_with 2 "no use for --arch" --link none --arch sm_90
    fails_with 2 "goes with --prefix alone" --remove-hooks --hooks
    fails_with 2 "goes with --prefix alone" --remove-hooks --demo
}

@test "a prefix that cannot be made is reported before the build" {
    touch "$BATS_TEST_TMPDIR/file"
    fails_with 1 "change --prefix" --prefix "$BATS_TEST_TMPDIR/file/prefix"
    refute_output --partial Configuring
}

@test "a --cuda that is no toolkit is an error, not a CPU build" {
    fails_with 1 "it has no bin/nvcc" --cuda "$BATS_TEST_TMPDIR"
}

@test "a toolkit before CUDA 12 is refused" {
    fake_toolkit 11.8
    fails_with 1 "is CUDA 11.8, and gpusolve needs 12" --cuda "$BATS_TEST_TMPDIR/cuda"
}

@test "an architecture that the toolkit lacks is refused, with those it has" {
    fake_toolkit 12.4
    fails_with 1 "no architecture 'sm_100'. It has sm_75, sm_80, sm_90" \
        --cuda "$BATS_TEST_TMPDIR/cuda" --arch sm_90,sm_100
}

@test "without --link, a prefix keeps its flavour" {
    mkdir -p "$BATS_TEST_TMPDIR/held/modulefiles/gpusolve"
    echo 'local flavour = "link slim, sm_90"' >"$BATS_TEST_TMPDIR/held/modulefiles/gpusolve/0.0.1.lua"
    run -1 "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix "$BATS_TEST_TMPDIR/held" --no-mpi
    assert_output --partial "holds a build with --link slim"
    refute_output --partial Building
}

@test "only the missing packages of the groups asked for are chosen" {
    command -v dpkg-query || skip "needs dpkg"
    source "$GPUSOLVE_TEST_SOURCE/install/packages.bash"
    packages_file=$BATS_TEST_TMPDIR/packages.txt
    cat >"$packages_file" <<'END'
one    dpkg                  -    -
one    gpusolve-absent|dpkg  -    -
one    gpusolve-absent       -    -
one    gpusolve-on-path      -    bash
two    gpusolve-other        -    -
END
    run missing_packages apt one
    assert_output gpusolve-absent
}

@test "without apt, --deps gives the dnf names" {
    mkdir "$BATS_TEST_TMPDIR/bin"
    for program in dirname realpath sort; do
        ln -s "$(command -v "$program")" "$BATS_TEST_TMPDIR/bin"
    done
    run env PATH="$BATS_TEST_TMPDIR/bin" "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix "$prefix" \
        --deps --no-mpi
    assert_failure 1
    assert_line --regexp '^  dnf install .*cmake .*openblas-devel .*zlib-devel$'
    refute_output --partial openmpi

    run env PATH="$BATS_TEST_TMPDIR/bin" DESTDIR="$prefix" "$GPUSOLVE_TEST_SOURCE/install.sh" \
        --deps --hooks
    assert_failure 1
    assert_line '  dnf install cmake gcc glibc-devel make'
}
