#!/usr/bin/env bats
# The tree of tests/run's stage `slim`: install.sh --link slim --no-mpi --no-cpu.

load ../../support/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$GPUSOLVE_ROOT/bin/gpusolve" copy
}

@test "the command needs glibc alone, and looks in no folder of its own" {
    run readelf -d copy
    assert_output --partial '[libc.so.6]'
    refute_output --regexp 'RPATH|RUNPATH'
    assert_equal "$(grep NEEDED <<<"$output" | grep -vE '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)')" ""
}

@test "for one architecture it takes at most 15 MB, and holds no vendor routine" {
    assert [ "$(stat -c %s copy)" -le 15000000 ]
    run nm "$GPUSOLVE_TEST_BUILD/src/cli/gpusolve"
    assert_output --partial cudaLaunchKernel
    refute_output --regexp ' cu(blas|solver)'
}

@test "a copy runs with no environment, and writes gzip" {
    run env -i ./copy info
    assert_line --regexp '^link: +slim'
    env -i ./copy gen --size 3 A.mtx.gz
    assert_regex "$(gzip -dc A.mtx.gz)" '^%%MatrixMarket'
}

@test "a copy solves on the GPU" {
    require_gpu
    gzip -c "$GPUSOLVE_EXAMPLES/bridge.mtx" >bridge.mtx.gz
    run --separate-stderr env -i "LD_LIBRARY_PATH=${LD_LIBRARY_PATH//"$GPUSOLVE_ROOT"/"/absent"}" \
        ./copy solve bridge.mtx.gz "$GPUSOLVE_EXAMPLES/bridge-source.csv"
    assert_success
    assert_equal "$(printf '%.6g ' "${lines[@]}")" "12 8 4 6 "
}

@test "tools/bench/scripts/flavours.py gives its size" {
    run "$GPUSOLVE_TEST_SOURCE/tools/bench/scripts/flavours.py" --repeats 0 "$GPUSOLVE_ROOT"
    assert_success
    assert_output --partial "\"mb\": $(awk "BEGIN {printf \"%.1f\", $(stat -c %s copy) / 1e6}"), \"toolkit_mb\": 0.0"
}

@test "without a static zlib, the error names the package" {
    mkdir -p zlib/lib
    ln -s "$(cc -print-file-name=libz.so)" zlib/lib
    CMAKE_PREFIX_PATH=$PWD/zlib run "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix prefix --link slim \
        --no-mpi --no-cpu --arch sm_90 --cuda "$GPUSOLVE_TEST_TOOLKIT"
    assert_failure 1
    output=$(tr -s ' \n' ' ' <<<"$output")
    assert_output --regexp 'needs libz\.a.*zlib-static'
    assert [ ! -e prefix ]
}
