#!/usr/bin/env bats
# What a Slurm index means. The node's minors, in PCI order, are 2, 0, 3 and 1.
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 4 2 0 3 1
    DEV=$NODE/root/dev
}

gres() {
    printf '%s\n' "$@" >gres.conf
}

@test "gpu_numbering = pci" {
    mps_set "$NODE" gpu_numbering pci
    gres "Name=gpu File=$DEV/nvidia[0-3]"
    prolog 0,1
    assert_daemons_on 0 1
}

@test "gpu_numbering = minor" {
    mps_set "$NODE" gpu_numbering minor
    gres AutoDetect=nvml
    prolog 0,1
    assert_daemons_on 1 3
}

@test "AutoDetect=nvml means PCI order" {
    gres "# File=$DEV/nvidia3" AutoDetect=nvml
    prolog 0,1
    assert_daemons_on 0 1
}

@test "File= gives the order, with ranges" {
    gres "Name=gpu Type=h100 File=$DEV/nvidia[0-1,3] Cores=0"
    prolog 0,2
    assert_daemons_on 1 2
}

@test "only this node's gpu lines count" {
    gres "NodeName=node[1-6],node70 AutoDetect=nvml" \
        "NodeName=node[1-6] Name=gpu File=$DEV/nvidia[0-3]" \
        "NodeName=node7 Name=nic File=$DEV/nvidia0" \
        "NodeName=login,node[5,7-9] Name=gpu File=$DEV/nvidia2" \
        "nodename=node7 name=gpu file=$DEV/nvidia3"
    prolog 0,1
    assert_daemons_on 0 2
}

@test "a node's AutoDetect=off overrides the cluster's" {
    gres AutoDetect=nvml "NodeName=node7 AutoDetect=off Name=gpu File=$DEV/nvidia[0-3]"
    prolog 0
    assert_daemons_on 1
}

@test "where the orders differ and nothing tells, nothing starts and exec says why" {
    prolog 0
    assert_no_process
    run -1 task gpusolve-mps exec -- true
    assert_output --partial "cannot tell"
    assert_output --partial gpu_numbering
}

@test "UUIDs need no numbering" {
    prolog 0,1 "CUDA_VISIBLE_DEVICES=${GPU[3]},${GPU[2]}"
    assert_daemons_on 3 2
}

@test "MIG instances of one card get a daemon each, and belong to different jobs" {
    GPU+=("$(mps_add_mig "$NODE" 1)" "$(mps_add_mig "$NODE" 1)" "$(mps_add_mig "$NODE" 1)")
    prolog 1,2 "CUDA_VISIBLE_DEVICES=${GPU[4]},${GPU[5]}"
    assert_daemons_on 4 5
    JOB=$OTHER_JOB prolog 3 "CUDA_VISIBLE_DEVICES=${GPU[6]}"
    JOB=$OTHER_JOB attach 6
    assert_serves 5
    run -1 task gpusolve-mps exec --memory share -- true
    assert_output --partial MIG

    epilog
    is_alive "$TASK"
    assert_status "[.jobs[].gpus[].servers[].clients[].pid] == [$TASK]"
}

@test "an index never starts a daemon on a whole card that is in MIG mode" {
    mps_set "$NODE" gpu_numbering pci
    mps_add_mig "$NODE" 0
    prolog 0
    run -1 grep "^control -d ${GPU[0]}" calls
}

@test "a GPU that the node lacks starts nothing, and is named" {
    mps_set "$NODE" gpu_numbering pci
    for gpu in 4 {GPU,MIG}-00000000-0000-0000-0000-000000000000; do
        prolog "0,$gpu"
        assert_state failed "$gpu"
        assert_no_process
        epilog
    done
}

@test "a GPU that is listed twice gets one daemon" {
    mps_set "$NODE" gpu_numbering pci
    run -0 prolog "0,${GPU[0]}"
    assert_daemons_on 0
}

@test "nvidia-smi supplies a UUID that the driver's file withholds" {
    mps_set "$NODE" gpu_numbering pci
    sed -i '/^GPU UUID/s/GPU-.*/GPU-????????-????-????-????-????????????/' \
        root/proc/driver/nvidia/gpus/*/information
    prolog 1,2
    assert_daemons_on 1 2
}

@test "a task's numbers follow the node's numbering" {
    gres "Name=gpu File=$DEV/nvidia[0-3]"
    prolog 0,1
    run -0 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec -- mps-client
    assert_output "mps=1 gpu=${GPU[3]}"
}
