#!/usr/bin/env bats
# How install.sh verifies a CUDA build. It reuses the one that tests/run made.

load ../support/common

setup() {
    [[ -n ${GPUSOLVE_TEST_BUILD:-} ]] || skip "needs the CUDA build of tests/run"
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin
    PATH=$PWD/bin:$PATH
}

# install_where_smi_says TEXT OPTION...
install_where_smi_says() {
    local link arch
    read -r link arch _ <"$GPUSOLVE_TEST_BUILD/flavour"
    printf '#!/bin/sh\necho "%s"\n' "$1" >bin/nvidia-smi
    chmod +x bin/nvidia-smi
    CUDA_VISIBLE_DEVICES='' "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix prefix --link "$link" \
        --arch "$arch" --cuda "$GPUSOLVE_TEST_TOOLKIT" --build-dir "$GPUSOLVE_TEST_BUILD" "${@:2}"
}

@test "without a GPU, the build is checked on the CPU and called unverified" {
    run install_where_smi_says "No devices were found"
    assert_success
    assert_output --partial "Verifying on the CPU"
    assert_output --partial "the GPU build is unverified"
    assert_line "    sbatch $PWD/prefix/share/gpusolve/jobscripts/verify.sbatch"
    assert [ -f prefix/share/gpusolve/jobscripts/verify.sbatch ]
    assert_line --regexp '^ +[0-9.]+ MB +\.nv_fatbin +device code$'
    assert [ -x prefix/bin/gpusolve ]
}

@test "with a GPU that the build cannot use, nothing is installed" {
    run install_where_smi_says "GPU 0: NVIDIA H100 (UUID: GPU-0)"
    assert_failure 1
    assert_line "==> Verifying on the GPU: gpusolve selftest --backend cuda"
    assert_output --partial "verification failed"
    assert [ ! -e prefix ]
}

@test "--verify none installs there all the same, and says so" {
    run install_where_smi_says "GPU 0: NVIDIA H100 (UUID: GPU-0)" --verify none
    assert_success
    assert_output --partial "This build is unverified"
    assert [ -x prefix/bin/gpusolve ]
}

# The sweep is taken as passed, since that needs a GPU.
# shellcheck disable=SC2034,SC2317 # for install.sh's function
@test "a sweep on one GPU does not vouch for several architectures" {
    eval "$(sed -n '/^verify_tree()/,/^}/p' "$GPUSOLVE_TEST_SOURCE/install.sh")"
    has_gpu() { true; }
    verify_on_gpu() { true; }
    stage=$GPUSOLVE_ROOT link=pruned verify=full caveat=''
    arch=sm_90 verify_tree
    assert_equal "$caveat" ""
    arch=sm_80,sm_90 verify_tree
    assert_regex "$caveat" "only this GPU's code is verified.*verify.sbatch"
}
