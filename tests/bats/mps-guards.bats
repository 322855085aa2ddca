#!/usr/bin/env bats
# Odd states of a node, in which the kit must stay within its own files and GPUs.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2
}

@test "removal enters no bind mount, even one of the same file system" {
    require_mount_namespace
    install -d -o "$JOB_UID" precious
    echo data >precious/file
    for place in mps/log0 mps; do
        prolog 0
        set_hook_environment
        # shellcheck disable=SC2016,SC2154 # the inner shell expands one; the line above sets one
        run -0 unshare --mount sh -c 'mount --bind precious "$0" && exec "$@"' "run/$JOB/$place" \
            "${hook_environment[@]}" "$KIT/libexec/gpusolve/epilog.sh"
        assert_equal "$(<precious/file) $(stat -c %u precious)" "data $JOB_UID"
        epilog
        assert_nothing_left
    done
}

@test "a kept log holds no control character, and keeps its lines" {
    prolog 0
    printf 'a\033b\302\233c\177d\0e\tf\n\303\251\n' >>"run/$JOB/mps/log0/server.log"
    epilog SLURM_JOB_EXIT_CODE=1
    assert_equal "$(tail -n 2 "$(kept_logs)")" $'a?b??c?d?e\tf\n\303\251'
}

@test "a bad line in the config does not hide the jobs that still need the epilog" {
    prolog 0
    mps_set "$NODE" mode sometimes
    run -2 --separate-stderr gpusolve-mps status --json
    assert_equal "$(jq -r '.jobs[] | "\(.job) \(.started_by)"' <<<"$output")" "$JOB hooks"
}

@test "status does not look into a folder that another user made under the caller's name" {
    install -d -o "$JOB_UID" tmp/gpusolve-mps-0 tmp/gpusolve-mps-0/own-1
    touch tmp/gpusolve-mps-0/own-1/state
    run -0 env "GPUSOLVE_MPS_TMPDIR=$NODE/tmp" gpusolve-mps status
    assert_output "no job on this node"
}

@test "a card without a UUID is refused, and its neighbour is still served" {
    sed -i "s/${GPU[0]}/GPU-????????/" root/proc/driver/nvidia/gpus/*/information
    mps_fault "$NODE" query-fail
    run -1 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- true
    assert_output --partial "no UUID"
    assert_no_process
    run -0 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --start -- mps-client
    assert_output "mps=1 gpu=${GPU[1]}"
    wait_until user_has_no_process
}

@test "without hooks, a thread percentage means a shared GPU only where Slurm has gres/mps" {
    variables=("SLURM_CONF=$NODE/slurm.conf" CUDA_VISIBLE_DEVICES=0
        CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50)
    run -0 task "${variables[@]}" gpusolve-mps exec --start -- mps-client
    assert_output "mps=1 gpu=${GPU[0]}"
    wait_until user_has_no_process
    echo GresTypes=gpu,mps >slurm.conf
    run -1 task "${variables[@]}" gpusolve-mps exec --start -- true
    assert_output --partial gres/mps
    run -0 --separate-stderr task "${variables[@]}" \
        gpusolve-mps exec --optional -- printenv CUDA_VISIBLE_DEVICES
    assert_output 0
}

@test "the warning about connections comes once, and only when they may run out" {
    prolog 0
    run -0 rank 0 12 CUDA_DEVICE_MAX_CONNECTIONS=8 gpusolve-mps exec -- true
    assert_output ""
    run -0 rank 0 13 CUDA_DEVICE_MAX_CONNECTIONS=8 gpusolve-mps exec -- true
    assert_output --partial "may not serve 13 ranks"
    run -0 rank 1 13 CUDA_DEVICE_MAX_CONNECTIONS=8 gpusolve-mps exec -- true
    assert_output ""
}
