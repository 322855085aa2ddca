#!/usr/bin/env bats
# An unprivileged user's jobs on a real GPU, with NVIDIA's own MPS. No client is ever killed here.
# Without a GPU, GPUSOLVE_TEST_FULL=1 runs the same steps on a stand-in.
# shellcheck disable=SC2030,SC2031,SC2154 # `submit` sets job, in each test anew

load ../support/common
load ../support/command
load ../support/mps
load ../support/slurm
load ../support/slurm-mps

# device_file ROOT: the GPU's. A container may show the device without the driver's description.
device_file() {
    local information devices=("$1"/dev/nvidia[0-9]*)
    if information=$(grep -sl "$(gpu node1 0)" "$1"/proc/driver/nvidia/gpus/*/information); then
        devices=("$1/dev/nvidia$(sed -n 's/^Device Minor:\s*//p' "$information")")
    fi
    echo "${devices[0]}"
}

setup_file() {
    local root=
    if mps_is_real; then
        has_gpu || export CLUSTER_OBSTACLE="needs a GPU"
    elif [[ ${GPUSOLVE_TEST_FULL:-} != 1 ]]; then
        export CLUSTER_OBSTACLE="needs a GPU and NVIDIA's MPS programs"
    fi
    cluster_is_possible || return 0
    cluster_prepare
    if mps_is_real; then
        mps_make_node "$CLUSTER/node1" 1
    else
        mps_make_standin_node "$CLUSTER/node1" 1 5
        root=$CLUSTER/node1/root
    fi
    SLURM_TEST_GRES=gpu:1 cluster_start "Name=gpu File=$(device_file "$root")"
}

# assert_ran_under_mps SYSTEMS: on 16 ranks.
assert_ran_under_mps() {
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" "$1" 16
    if mps_is_real; then
        assert_json "gpusolve-$job.json" "r['mps'] is True and r['backend'] == 'cuda'
            and {rank['uuid'] for rank in r['by_rank']} == {'$(gpu node1 0)'}"
    else
        assert_clients 1 16 "$(gpu node1 0)"
    fi
    assert_nothing_left
}

all_attached_or_ended() {
    node_status node1
    [[ $(grep -o '"command"' status.json | wc -l) == 16 ]] || job_has_ended "$job"
}

@test "16 ranks attach to the prolog's daemon, and the epilog leaves nothing" {
    # Each X is a pipe, so each rank stays attached, and idle, until its X is read.
    local rank readers=()
    gpusolve gen -n 256 A.npy B.npy --solution expected.npy
    for rank in {0..15}; do
        mkfifo -m 666 "pipe$rank.npy"
        echo "A.npy B.npy pipe$rank.npy"
    done >list
    submit_template mps-mpirun -- --list list
    wait_until all_attached_or_ended || true
    cat status.json
    assert job_is "$job" RUNNING
    for rank in {0..15}; do
        timeout 15 cat "pipe$rank.npy" >"X$rank.npy" &
        readers+=($!)
    done
    wait "${readers[@]}"

    assert_json status.json "[(j['job'], j['uid'], j['started_by']) for j in r['jobs']]
        == [('$job', $(id -u "$OWNER"), 'hooks')]
        and [(g['uuid'], [len(s['clients']) for s in g['servers']]) for g in r['jobs'][0]['gpus']]
        == [('$(gpu node1 0)', [16])]"
    assert_ran_under_mps 16
    py 'assert np.allclose([np.load(f"X{i}.npy") for i in range(16)], np.load("expected.npy"))'
}

@test "one-gpu.sbatch and array.sbatch run beside an idle daemon" {
    submit_template one-gpu
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" 1 1
    submit_template array --array=0
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job-0.json" 8 1
    assert_nothing_left
}

@test "any-program.sbatch runs another CUDA program under MPS" {
    submit_template any-program -- mps-client
    assert_job_ends COMPLETED
    assert_clients 1 8 "$(gpu node1 0)"
    assert_nothing_left
}

@test "an ensemble of processes and steps runs under MPS, and an opt-out without it" {
    submit_script --ntasks=4 --gres=gpu:1 <<'END'
for _ in {1..4}; do
    gpusolve-mps exec --threads share --per-gpu 8 -- mps-client 1 &
    srun --ntasks=1 --overlap gpusolve-mps exec --threads share --per-gpu 8 -- mps-client 1 &
done
wait
END
    assert_job_ends COMPLETED
    assert_clients 1 8 "$(gpu node1 0)"
    submit_template any-program --ntasks=1 --comment=nomps -- mps-client
    assert_job_ends COMPLETED
    assert_clients 0 1 "$(gpu node1 0)"
    assert_nothing_left
}

@test "mps-srun.sbatch runs as shipped" {
    require_pmix
    submit_template mps-srun
    assert_ran_under_mps 64
}
