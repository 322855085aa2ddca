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

set_minors() {
    local information
    for information in root/proc/driver/nvidia/gpus/*/information; do
        sed -i "/^Device Minor/s/[0-9]*\$/$1/" "$information"
        shift
    done
}

# The prolog, where slurmd's own detector finds the stand-ins' driver files at the usual places.
prolog_with_driver() {
    compgen -G "${SLURM_PLUGIN_DIR:-/usr/lib*/*/slurm*}/gpu_nvidia.so" >/dev/null ||
        skip "this Slurm has no AutoDetect=nvidia"
    require_mount_namespace
    mknod -m 666 "$DEV/null" c 1 3
    mknod -m 666 "$DEV/urandom" c 1 9
    set_hook_environment
    # shellcheck disable=SC2016,SC2154 # for the inner shell; set just above
    unshare --mount sh -ec 'for at in dev proc/driver sys/bus/pci/devices; do
        mount --bind "root/$at" "/$at"; done; exec "$@"' sh \
        "${hook_environment[@]}" "SLURM_JOB_GPUS=$1" "$KIT/libexec/gpusolve/prolog.sh"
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

@test "File= gives the order, with ranges, and so does Files=" {
    for key in File Files; do
        configure_slurm gpu:3 "Name=gpu $key=$DEV/nvidia[0-1,3]"
        prolog 0,2
        assert_daemons_on 1 2
        epilog
    done
}

@test "Files= counts also where the minors are in PCI order" {
    set_minors 0 1 2 3
    configure_slurm gpu:2 "Name=gpu Files=$DEV/nvidia[2-3]"
    prolog 0
    assert_daemons_on 2
}

@test "types are numbered in slurm.conf's order" {
    configure_slurm gpu:b:2,gpu:a:2 "Name=gpu Type=a File=$DEV/nvidia[0-1]" \
        "Name=gpu Type=b File=$DEV/nvidia[2-3]"
    prolog 0,3
    assert_daemons_on 0 3
    SLURM_CONF=$NODE/slurm.conf run gpusolve-mps doctor
    assert_line --regexp "^ok +GPU numbering: index 0 is ${GPU[0]}"
}

@test "only this node's gpu lines count" {
    configure_slurm gpu:2 "NodeName=node[1-6] Name=gpu File=$DEV/nvidia[0-3]" \
        "NodeName=login,node[5,7-9] Name=gpu File=$DEV/nvidia2" \
        "nodename=node7 name=gpu file=$DEV/nvidia3"
    prolog 0,1
    assert_daemons_on 0 2
}

@test "a node's AutoDetect=off overrides the cluster's" {
    configure_slurm gpu:4 AutoDetect=nvml \
        "NodeName=node7 AutoDetect=off Name=gpu File=$DEV/nvidia[0-3]"
    prolog 0
    assert_daemons_on 1
}

@test "under AutoDetect, a card that File= leaves out has no index" {
    set_minors 0 1 2 3
    configure_slurm gpu:3 AutoDetect=nvidia "Name=gpu File=/dev/nvidia[1-3]"
    prolog_with_driver 0,2
    assert_daemons_on 1 3
}

@test "nor has one that Gres= leaves out" {
    set_minors 0 1 2 3
    sed -i '/^Model/s/NVIDIA.*/NVIDIA T400/' root/proc/driver/nvidia/gpus/0000:3b:00.0/information
    configure_slurm gpu:h100:3 AutoDetect=nvidia
    prolog_with_driver 0,2
    assert_daemons_on 1 3
}

@test "where slurmd cannot tell, nothing starts, though the minors are in PCI order" {
    set_minors 0 1 2 3
    for detector in nvml nvidia; do
        configure_slurm gpu:3 AutoDetect=$detector
        ! has_gpu || skip "slurmd would find this machine's own GPUs"
        prolog 0
        assert_state failed "Slurm's order is not known"
        assert_no_process
        SLURM_CONF=$NODE/slurm.conf run -1 gpusolve-mps doctor
        assert_line --regexp "^problem +GPU numbering: .*slurmd"
        epilog
    done
}

@test "slurmd_program names the slurmd to ask" {
    configure_slurm gpu:4 "Name=gpu File=$DEV/nvidia[0-3]"
    mps_set "$NODE" slurmd_program "$NODE/no-slurmd"
    prolog 0
    assert_state failed no-slurmd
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
    epilog
    prolog 1,2 "CUDA_VISIBLE_DEVICES=${GPU[3]},${GPU[2]}"
    assert_equal "$(gpu_of task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec)" 3
    chmod 600 "$DEV"/nvidia{2,0}
    assert_equal "$(gpu_of task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec)" 2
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
    configure_slurm gpu:4 "Name=gpu File=$DEV/nvidia[0-3]"
    prolog 0,1
    run -0 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec -- mps-client
    assert_output "mps=1 gpu=${GPU[3]}"
}
