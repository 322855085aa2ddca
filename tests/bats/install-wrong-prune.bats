#!/usr/bin/env bats
# A build whose vendor libraries lack the GPU's code. It links the CUDA build of tests/run again.
# shellcheck disable=SC2154 # require_static_toolkit sets toolkit and toolkit_libraries

load ../support/common

setup() {
    require_gpu
    require_static_toolkit
    [[ -n ${GPUSOLVE_TEST_BUILD:-} ]] || skip "needs the CUDA build of tests/run"
    cd "$BATS_TEST_TMPDIR" || return
    read -r _ arch _ <"$GPUSOLVE_TEST_BUILD/flavour"
    mapfile -t options < <(sed -nE 's/^GPUSOLVE_(LINK|MPI|CPU):/-D&/p' "$GPUSOLVE_TEST_BUILD/CMakeCache.txt")
}

# The build folder gets its flavour back.
teardown() {
    [[ -n ${options:-} ]] || return 0
    cmake "${options[@]}" "$GPUSOLVE_TEST_BUILD" &&
        cmake --build "$GPUSOLVE_TEST_BUILD" --parallel 4 --target gpusolve gpusolve_cli
}

install_sh() {
    "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix prefix --moduledir modules --arch "$arch" \
        --cuda "$toolkit" --build-dir "$GPUSOLVE_TEST_BUILD" "$@"
}

fingerprint() {
    find prefix modules -printf '%p %i %s %T@\n' | sort
}

# The planner refuses what a mistaken nvprune makes, so the fault is put in behind it, in a cache
# of the test's own. That starts as links to the usual one, which are replaced and never written.
spoil_cache() {
    local other=sm_80 library copy
    [[ $arch != *sm_8?* ]] || other=sm_90
    [[ ! -d ${GPUSOLVE_PRUNE_CACHE:-} ]] || cp -Rs "$(realpath "$GPUSOLVE_PRUNE_CACHE")" cache
    for library in "$toolkit_libraries"/lib{cublas,cusolver}_static.a; do
        copy=$(gpusolve-prune --cache cache --cuda "$toolkit" --arch "$arch" "$library")
        [[ $copy == "$(realpath cache)"/* ]]
        rm "$copy"
        "$toolkit/bin/nvprune" -arch "$other" "$library" -o "$copy"
    done
}

@test "the sweep catches a build that was pruned wrongly, and the earlier install stays" {
    install_sh --link slim --verify none
    before=$(fingerprint)
    spoil_cache

    GPUSOLVE_PRUNE_CACHE=$PWD/cache run install_sh --link pruned
    echo "$output" | tail -n 8 | sed 's/^/# /' >&3
    assert_failure 1
    assert_line "==> Verifying on the GPU: gpusolve selftest --backend cuda"
    assert_output --partial "verification failed"
    assert_equal "$(fingerprint)" "$before"

    # The fault was the vendor code's alone: a check with one small system would have passed it.
    solve=(solve --backend cuda prefix/share/gpusolve/examples/bridge{.mtx,-source.csv})
    prefix/bin/gpusolve "${solve[@]}"
    "$GPUSOLVE_TEST_BUILD/src/cli/gpusolve" "${solve[@]}" --engine native
    run "$GPUSOLVE_TEST_BUILD/src/cli/gpusolve" selftest --backend cuda --engine vendor --sizes 100
    assert_failure
}
