#!/usr/bin/env bats
# What sites and their users commonly do, on a real Slurm of two nodes with four stand-in GPUs each.
# node2 has two types, which slurm.conf lists in the other order than gres.conf.
# shellcheck disable=SC2016 # jobs expand their own variables
# shellcheck disable=SC2030,SC2031,SC2154 # `submit` sets job, in each test anew

load ../support/common
load ../support/command
load ../support/mps
load ../support/slurm
load ../support/slurm-mps

setup_file() {
    cluster_is_possible || return 0
    cluster_prepare
    mps_make_standin_node "$CLUSTER/node1" 4
    mps_make_standin_node "$CLUSTER/node2" 4
    SLURM_TEST_GRES="gpu:4 gpu:b:2,gpu:a:2" cluster_start \
        "NodeName=node1 Name=gpu File=$CLUSTER/node1/root/dev/nvidia[0-3]" \
        "NodeName=node2 Name=gpu Type=a File=$CLUSTER/node2/root/dev/nvidia[0-1]" \
        "NodeName=node2 Name=gpu Type=b Files=$CLUSTER/node2/root/dev/nvidia[2-3]"
}

drain_reason() {
    sinfo --noheader --list-reasons --nodes="$1" --format=%E
}

# Sets `job` to an allocation on node1 that has no step.
allocate() {
    job=$(as_user salloc --no-shell --nodelist=node1 "$@" 2>&1 |
        sed -n 's/.*Granted job allocation //p')
}

# end_gpu_job JOB: cancels it, and sees its epilog succeed.
end_gpu_job() {
    scancel "$1"
    assert_job_ends CANCELLED "$1"
    assert_equal "$(drain_reason node1)" ""
    assert [ ! -e "$CLUSTER/node1/run/$1" ]
}

# A job that holds node1's GPU 0, and has a daemon there.
submit_idle_job() {
    submit_script --nodelist=node1 --gres=gpu:1 <<<'touch started; exec sleep 300'
    wait_until test -e started
}

@test "a job gets the card of the type that it asked for" {
    submit_script --nodelist=node2 --gres=gpu:b:1 <<<'gpusolve-mps exec -- mps-client'
    assert_job_ends COMPLETED
    assert_clients 1 1 "$(gpu node2 2)"
}

@test "an ensemble is spread over the job's GPUs, as processes or as steps" {
    local launcher
    for launcher in "" "srun --ntasks=1 --overlap"; do
        submit_script --nodelist=node1 --ntasks=8 --gres=gpu:4 <<END
for _ in {1..8}; do $launcher gpusolve-mps exec -- mps-client 300 & done
wait
END
        wait_until clients_reported 8
        assert_clients 1 2 "$(gpu node1 0)" "$(gpu node1 1)" "$(gpu node1 2)" "$(gpu node1 3)"
        end_gpu_job "$job"
    done
}

@test "a share is right under Slurm's bindings, or refused" {
    submit_script --nodelist=node1 --ntasks=4 --gres=gpu:2 <<'END'
share=(gpusolve-mps exec --threads share -- printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE)
srun --ntasks=2 --gpu-bind=map_gpu:0,0 "${share[@]}" >both
srun --label --gpu-bind=map_gpu:1*3,0 "${share[@]}" | sort >uneven
srun --gpu-bind=single:2 "${share[@]}" >single
! srun --ntasks=2 --gpu-bind=mask_gpu:1,1 "${share[@]}" 2>masked
END
    wait_until job_has_ended "$job"
    assert_equal "$(xargs <both)" "50 50"
    assert_equal "$(xargs <uneven)" "0: 34 1: 34 2: 34 3: 100"
    assert_equal "$(xargs <single)" "50 50 50 50"
    assert grep -q -- --per-gpu masked
}

@test "in a job that holds GPUs 1 and 2, number 0 is refused" {
    submit_idle_job
    submit_script --nodelist=node1 --gres=gpu:2 <<'END'
CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec -- mps-client
gpusolve-mps exec --gpu 1 -- mps-client
CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec -- mps-client
END
    assert_job_ends FAILED
    assert_clients 1 1 "$(gpu node1 1)" "$(gpu node1 2)"
}

@test "the TaskProlog leaves one task a GPU all its GPUs, and decides alike on all nodes" {
    enable_hook task-prolog
    write_script show <<<'[[ $CUDA_VISIBLE_DEVICES == GPU-* ]] && echo mapped || echo $CUDA_VISIBLE_DEVICES'
    submit_script --nodes=2 --ntasks=8 --ntasks-per-node=4 --gres=gpu:2 <<'END'
unset SLURM_NTASKS_PER_NODE
srun --ntasks=4 show >equal
srun --ntasks=4 --distribution=plane=3 show >uneven
END
    assert_job_ends COMPLETED
    assert_equal "$(grep -cx '[0-3],[0-3]' equal)" 4
    assert_equal "$(xargs <uneven)" "mapped mapped mapped mapped"

    # One node has two GPUs for its two tasks, and the other has one.
    submit_script --nodes=2 --ntasks-per-node=2 --gpus=3 <<<'srun show >by-total'
    assert_job_ends COMPLETED
    assert_equal "$(xargs <by-total)" "mapped mapped mapped mapped"
    assert_nothing_left
}

@test "the TaskProlog maps no node where another might decide otherwise" {
    enable_hook task-prolog
    write_script show <<<'[[ $CUDA_VISIBLE_DEVICES == GPU-* ]] && echo mapped || echo whole'
    local srun=(as_user timeout 60 srun --quiet)
    # One task a GPU, four on one node and two on the other.
    run -0 "${srun[@]}" --nodes=2 --ntasks=6 --distribution=plane=4 --gpus-per-task=1 \
        --gpu-bind=none show
    assert_equal "$(sort -u <<<"$output")" whole
    # Only some releases of srun set SLURM_GPUS, and then both nodes map.
    run -0 "${srun[@]}" --nodes=2 --ntasks=4 --ntasks-per-node=2 --gpus=3 show
    assert_regex "$(sort -u <<<"$output")" '^(whole|mapped)$'
    run -0 "${srun[@]}" --nodelist=node1 --ntasks=2 --gres=gpu:1 show \
        : --nodelist=node2 --ntasks=2 --gres=gpu:2 show
    assert_equal "$(sort -u <<<"$output")" whole
    run -0 "${srun[@]}" --nodes=2 --ntasks=10 --ntasks-per-node=5 --gpus=3 show
    assert_equal "$(sort -u <<<"$output")" mapped
    run -0 "${srun[@]}" --nodes=2 --ntasks=4 --ntasks-per-node=2 --gpus-per-node=1 show
    assert_equal "$(sort -u <<<"$output")" mapped
}

@test "the TaskProlog leaves alone a step that asked for no GPU" {
    enable_hook task-prolog
    submit_script --nodelist=node1 --ntasks=2 --gres=gpu:1 <<'END'
srun --gres=none sh -c 'echo "${CUDA_MPS_PIPE_DIRECTORY-none}"' >shown
END
    assert_job_ends COMPLETED
    assert_equal "$(xargs <shown)" "none none"
}

@test "each component of a heterogeneous step finds its own daemons" {
    local wrapped=("$CLUSTER/module/bin/gpusolve-mps" exec -- mps-client)
    run -0 as_user timeout 60 srun --quiet --nodelist=node1 --gres=gpu:1 "${wrapped[@]}" \
        : --nodelist=node2 --ntasks=2 --gres=gpu:a:2 "${wrapped[@]}"
    assert_equal "$(grep mps= <<<"$output" | sort)" \
        "$(printf 'mps=1 gpu=%s\n' "$(gpu node1 0)" "$(gpu node2 0)" "$(gpu node2 1)" | sort)"
    wait_until slurm_has_no_jobs
    assert_nothing_left
}

@test "without hooks, --start still gives way to nomps" {
    disable_hooks prolog epilog
    submit_script --nodelist=node1 --gres=gpu:1 --comment=nomps \
        <<<'gpusolve-mps exec --start -- mps-client'
    assert_job_ends COMPLETED
    assert_clients 0 1 "$(gpu node1 0)"
    assert grep -q "running without MPS: .*nomps" "$job.out"
}

@test "a live job's processes on another job's GPU do not drain the node" {
    submit_idle_job
    local ending=$job
    # This job has no GPU, and so no record. The last client is an orphan that names no job.
    submit_script --nodelist=node1 <<END
mps-client 300 &
(setsid mps-client 300 &)
(setsid env -i $CLUSTER/node1/bin/mps-client 300 &)
sleep 300
END
    wait_until clients_reported 3
    assert_clients 0 3 "$(gpu node1 0)"
    end_gpu_job "$ending"
}

@test "nor does a process of an idle salloc, of which doctor says nothing" {
    submit_idle_job
    local ending=$job
    allocate --gres=gpu:1
    wait_until test -e "$CLUSTER/node1/run/$job/state"
    GPUSOLVE_MPS_CONFIG=$CLUSTER/node1/mps.conf SLURMD_NODENAME=node1 run gpusolve-mps doctor
    assert_line --regexp "^ok +leftovers"

    as_user "SLURM_JOB_ID=$job" "$CLUSTER/node1/bin/mps-client" 300 >"$job.out" 3>&- 4>&- &
    wait_until clients_reported 1
    end_gpu_job "$ending"
    end_gpu_job "$job"
}

@test "a drain names what holds the GPU, and leaves an admin's reason alone" {
    local holder
    submit_idle_job
    as_user "SLURM_JOB_ID=$job" "$CLUSTER/node1/bin/mps-client" 300 >"$job.out" 3>&- 4>&- &
    wait_until clients_reported 1
    holder=$(pgrep -f "^$CLUSTER/node1/bin/mps-client 300")
    scancel "$job"
    assert_job_ends CANCELLED
    assert_equal "$(drain_reason node1)" \
        "gpusolve-mps: job $job: the GPU is still held by the user's process $holder (mps-client)"
    kill "$holder"
    GPUSOLVE_MPS_CONFIG=$CLUSTER/node1/mps.conf gpusolve-mps stop --job "$job"

    submit_script --nodelist=node2 --gres=gpu:1 <<<'sleep 300'
    wait_until test -e "$job.out"
    scontrol update NodeName=node2 State=DRAIN Reason="new fan"
    mps_fault "$CLUSTER/node2" health-fail
    scancel "$job"
    assert_job_ends CANCELLED
    assert [ -s "$CLUSTER/node2/log/job-$job"-*.drain.log ]
    assert_equal "$(drain_reason node2)" "new fan"
}
