#!/usr/bin/env bats
# The installed job scripts for one GPU, submitted to a real Slurm.

load ../support/common
load ../support/slurm

setup_file() {
    [[ -n ${GPUSOLVE_ROOT:-} ]] && slurm_available || return 0
    # Slurm only needs some device file to hand out as GPU 0.
    mkdir "$BATS_FILE_TMPDIR/slurm"
    mknod "$BATS_FILE_TMPDIR/gpu0" c 1 3
    echo "Name=gpu File=$BATS_FILE_TMPDIR/gpu0" >"$BATS_FILE_TMPDIR/slurm/gres.conf"
    SLURM_TEST_GRES=gpu:1 slurm_start "$BATS_FILE_TMPDIR" GresTypes=gpu
}

# Bats 1.8 cannot skip in setup_file.
setup() {
    local reason
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    reason=$(slurm_available) || skip "$reason"
}

teardown_file() {
    slurm_stop
}

# submit TEMPLATE ARGUMENT...
submit() {
    cd "$BATS_TEST_TMPDIR" || return
    run sbatch --wait --output=log "$GPUSOLVE_JOBSCRIPTS/$1.sbatch" "${@:2}"
}

@test "one-gpu.sbatch solves the example on the GPU" {
    require_gpu
    submit one-gpu
    assert_success
    assert grep -qE '"backend": *"cuda"' gpusolve-*.json
}

@test "one-gpu.sbatch fails where the GPU that it was given does not work" {
    ! has_gpu || skip "needs a machine without a GPU"
    submit one-gpu "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv} -o x.txt
    assert_failure 1
    assert grep -qE '^gpusolve.*(GPU|CUDA)' log
    assert [ ! -e x.txt ]
}

@test "verify.sbatch runs the sweep on the GPU" {
    require_gpu
    submit verify --sizes 1-20,310
    assert_success
    assert grep -q '^selftest passed on cuda' log
}

@test "verify.sbatch names the tree, and passes its arguments to the sweep" {
    submit verify --backend cpu --sizes 1-5
    assert_success
    assert grep -qF "Verifying $GPUSOLVE_ROOT on" log
    assert grep -qE '^vendor +c128 +5 ' log
    assert grep -q '^selftest passed on cpu' log
}

@test "verify.sbatch fails, and does not turn to the CPU, where the GPU does not work" {
    ! has_gpu || skip "needs a machine without a GPU"
    submit verify
    assert_failure 1
    assert grep -qE '^gpusolve.*(GPU|CUDA)' log
}
