#!/usr/bin/env bats
# What the tree of tests/run's stage `slim` does on a GPU without cuSOLVER and cuBLAS.

load ../../support/common
load ../../support/command

@test "the vendor engine is refused with the reason, which info gives too" {
    require_gpu
    py 'save(A=random(5, 5), B=random(5))'
    refuses "a slim build has no cuSOLVER" solve A.npy B.npy -o X.npy --engine vendor
    assert_files A.npy B.npy
    refuses "a slim build has no cuSOLVER" bench batch --sizes 4 --peer vendor
    gpusolve info --json >info.json
    assert_json info.json 'r["backend"] == "cuda" and "--link pruned" in r["no_vendor_engine"]'
}

@test "a large system is solved natively" {
    require_gpu
    py 'save(A=random(2600, 2600), B=random(2600, 9))'
    gpusolve solve A.npy B.npy -o X.npy --report report.json
    assert_report 'r["engine"] == "native" and r["counts"]["ok"] == 1'
    py 'check_files()'
}

@test "our own matrix product makes no bad access" {
    require_gpu
    py 'save(A=random(2600, 2600), B=random(2600, 9))'
    checker=$(PATH=${GPUSOLVE_TEST_TOOLKIT:-}/bin:$PATH command -v compute-sanitizer) ||
        skip "needs compute-sanitizer"
    "$checker" --error-exitcode 1 --report-api-errors no --kernel-name=kns=6UpdateI \
        gpusolve solve A.npy B.npy -o X.npy
    py 'check_files()'
}

@test "every suite runs, and says why it has no peer" {
    require_gpu
    for suite in single batch mixed replay; do
        gpusolve bench $suite --sizes 40 --repeats 1 --json >rows.json 2>said
        assert_json rows.json 'r[0]["ms"] > 0 and r[0]["peer"] is None and r[0]["peer_ms"] is None'
        assert_regex "$(<said)" "no peer is timed: a slim build"
    done
}
