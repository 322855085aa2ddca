#!/usr/bin/env bats
# How install.sh verifies a CUDA build. It reuses the one that tests/run made.

load ../support/common

setup() {
    [[ -n ${GPUSOLVE_TEST_BUILD:-} ]] || skip "needs the CUDA build of tests/run"
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin
    PATH=$PWD/bin:$PATH
}

smi_says() {
    printf '#!/bin/sh\necho "%s"\n' "$1" >bin/nvidia-smi
    chmod +x bin/nvidia-smi
}

# install_where_smi_says TEXT OPTION...
install_where_smi_says() {
    local link arch
    read -r link arch _ <"$GPUSOLVE_TEST_BUILD/flavour"
    smi_says "$1"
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

# verify_stage ARCHITECTURES: install.sh's verification of ./stage, and then its caveat.
# shellcheck disable=SC2034,SC2154,SC2317 # verify.bash reads and sets these
verify_stage() (
    die() { echo "$*" && exit 1; }
    say() { :; }
    # shellcheck source=/dev/null
    source "$GPUSOLVE_TEST_SOURCE/install/verify.bash"
    local stage=$PWD/stage scratch=$PWD build=$GPUSOLVE_TEST_BUILD prefix=/opt/it destdir=''
    local link=shared verify=full arch=$1
    verify_tree
    echo "$caveat"
)

# The tree under test, but for a command that notes what it is asked: a real sweep needs a GPU.
make_stage() {
    mkdir -p stage/bin
    ln -s "$GPUSOLVE_ROOT"/{include,lib,share} stage
    ln -s "$GPUSOLVE_ROOT/bin/gpusolve-mps" stage/bin
    printf '#!/bin/sh\necho "$*" >>asked\n' >stage/bin/gpusolve
    chmod +x stage/bin/gpusolve
    smi_says "GPU 0: NVIDIA H100 (UUID: GPU-0)"
}

@test "a sweep on one GPU does not vouch for several architectures" {
    make_stage
    run -0 verify_stage sm_90
    assert_output ""
    run -0 verify_stage sm_80,sm_90
    assert_line --index 0 --partial "Of sm_80,sm_90, only this GPU's code is verified."
    assert_line --index 1 "    sbatch /opt/it/share/gpusolve/jobscripts/verify.sbatch"
    assert_equal "$(<asked)" $'selftest --backend cuda\nselftest --backend cuda'
}

@test "a sweep of the command does not vouch for the library" {
    make_stage
    rm stage/lib
    mkdir stage/lib
    cp -P "$GPUSOLVE_ROOT"/lib/libgpusolve.so* stage/lib
    run -0 verify_stage sm_90
    ln -sf "$(cc -print-file-name=libm.so.6)" stage/lib/libgpusolve.so.0
    run -1 verify_stage sm_90
    assert_output --partial "verification failed"
}

@test "on a GPU, a build for it alone is swept and installed with no caveat" {
    require_gpu
    local link arch
    read -r link arch _ <"$GPUSOLVE_TEST_BUILD/flavour"
    run -0 "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix prefix --link "$link" --arch "$arch" \
        --cuda "$GPUSOLVE_TEST_TOOLKIT" --build-dir "$GPUSOLVE_TEST_BUILD" --verify quick
    assert_line "==> Verifying on the GPU: gpusolve selftest --backend cuda --quick"
    refute_output --regexp "unverified|only this GPU"
    assert [ -x prefix/bin/gpusolve ]
}
