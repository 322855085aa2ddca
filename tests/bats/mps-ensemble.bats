#!/usr/bin/env bats
# Processes that are no rank among several: where they go, and what their share is.
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# shellcheck disable=SC2016 # the tasks' shells expand the variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 4
    MEMBERS=()
}

# start_members COUNT [OPTION]...: all at once. Their pids are added to MEMBERS.
start_members() {
    local i pid
    for ((i = 0; i < $1; i++)); do
        spawn gpusolve-mps exec "${@:2}" -- mps-client 120
        MEMBERS+=("$TASK")
    done
    for pid in "${MEMBERS[@]}"; do
        wait_until grep -q gpu= "out.$pid"
    done
}

# How many members were put on each of the node's GPUs.
loads() {
    local gpu
    for gpu in "${GPU[@]}"; do
        cat "${MEMBERS[@]/#/out.}" | grep -c "^mps=${1:-1} gpu=$gpu"
    done | xargs
}

@test "processes that start at once are spread evenly" {
    prolog 0,1,2,3
    start_members 32
    assert_equal "$(loads)" "8 8 8 8"
}

@test "so they are without the hooks, and without MPS" {
    start_members 8 --start
    assert_equal "$(loads)" "2 2 2 2"
    kill "${MEMBERS[@]}"
    wait_until user_has_no_process
    assert_equal "$(find tmp -mindepth 2)" ""
    MEMBERS=()
    start_members 8 --optional
    assert_equal "$(loads 0)" "2 2 2 2"
}

@test "the next process goes where one has ended, however it ended" {
    prolog 1,2,3
    start_members 6
    for index in 2 3 1; do
        pid=$(grep -l "${GPU[index]}" out.* | head -n 1)
        end_task "${pid#out.}" KILL
        rm "$pid"
        spawn gpusolve-mps exec -- mps-client 120
        assert_prints "$TASK" "mps=1 gpu=${GPU[index]}"
    done
}

@test "ranks, and processes that picked a GPU, count as load" {
    prolog 0,1,2,3
    start_members 2 --gpu 0
    spawn OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=4 gpusolve-mps exec -- mps-client 120
    MEMBERS+=("$TASK")
    start_members 0
    start_members 5
    assert_equal "$(loads)" "2 2 2 2"
}

@test "--gpu counts the task's own GPUs from 0, or takes the start of a UUID" {
    prolog 1,2,3
    assert_equal "$(gpu_of task gpusolve-mps exec --gpu 0)" 1
    assert_equal "$(gpu_of task CUDA_VISIBLE_DEVICES=2,3 gpusolve-mps exec --gpu 1)" 3
    assert_equal "$(gpu_of rank 1 4 gpusolve-mps exec --gpu 2)" 3
    assert_equal "$(gpu_of task gpusolve-mps exec --gpu "${GPU[2]:0:12}")" 2
    for gpu in 3 "${GPU[0]}"; do
        run -1 task gpusolve-mps exec --optional --gpu "$gpu" -- mps-client
        assert_output --partial "it has 3, counted from 0"
    done
}

@test "a share that cannot be worked out is refused, with the option that gives the count" {
    prolog 0,1
    show=(-- sh -c 'echo $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE ${CUDA_MPS_PINNED_DEVICE_MEM_LIMIT#*=}')
    for launch in task "srun_task 0 1" "rank 0 1" "task PALS_LOCAL_RANKID=0" \
        "task PMI_RANK=3 PMI_SIZE=8" \
        "srun_task 0 2 CUDA_VISIBLE_DEVICES=0 SLURMD_TRES_BIND=gpu:closest SLURM_GPUS_ON_NODE=2"; do
        read -ra words <<<"$launch"
        for limit in --threads --memory; do
            run -1 "${words[@]}" gpusolve-mps exec $limit share "${show[@]}"
            assert_output --partial -- "--per-gpu N"
        done
        run -0 "${words[@]}" gpusolve-mps exec --{threads,memory}=share --per-gpu 4 "${show[@]}"
        assert_output "25 $((81559 / 4))M"
    done
    run -1 rank 0 2 gpusolve-mps exec --gpu 0 --threads share "${show[@]}"
    assert_output --partial -- "--per-gpu N"
}
