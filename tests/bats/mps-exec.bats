#!/usr/bin/env bats
# Rank mapping, and the TaskProlog.
# shellcheck disable=SC2016 # the tasks' shells expand the variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 4
}

# As ConstrainDevices does.
forbid_gpus() {
    local minor
    for minor; do
        chmod 600 "root/dev/nvidia$minor"
    done
}

@test "exec becomes the command, with its arguments and the GPU's variables" {
    prolog 2
    spawn KEPT=yes gpusolve-mps exec -- sh -c 'echo $$ "$1" "$2" $KEPT $CUDA_VISIBLE_DEVICES \
        $GPUSOLVE_MPS_GPU $CUDA_MPS_PIPE_DIRECTORY $CUDA_MPS_LOG_DIRECTORY' sh 'a  $b' --map
    assert_prints "$TASK" \
        "$TASK a  \$b --map yes ${GPU[2]} ${GPU[2]} $(pipe_directory 0) $NODE/run/$JOB/mps/log0"
    run -42 task gpusolve-mps exec -- sh -c 'exit 42'
}

@test "the command inherits input, descriptors and signals as they were" {
    prolog 0
    script='cat; ls /proc/self/fd; exec grep -E "^Sig(Blk|Ign)" /proc/self/status'
    assert_equal "$(task gpusolve-mps exec -- sh -c "$script" <<<input)" \
        "$(task sh -c "$script" <<<input)"
}

@test "a command that cannot be found or run gives 127 or 126" {
    prolog 0
    run -127 task gpusolve-mps exec -- no-such-program
    assert_output --partial no-such-program
    run -126 task gpusolve-mps exec -- "$NODE/mps.conf"
}

@test "bad usage gives 2 and names the cause" {
    prolog 0
    for options in "--map spiral" "--threads 0" "--threads 101" "--threads 5x" "--memory 4X" \
        "--memory -1G" "--gpu first" "--gpu -1" "--per-gpu 0" --frobnicate; do
        # shellcheck disable=SC2086 # an option and its value
        run -2 task gpusolve-mps exec $options -- true
        assert_output --partial -- "${options% *}"
    done
    run -2 task gpusolve-mps exec --
    run -2 task gpusolve-mps exec --gpu 0 --map block -- true
}

@test "ranks are mapped cyclically by default, or in blocks" {
    prolog 1,3
    assert_equal "$(map_of 4 gpusolve-mps exec)" "1 3 1 3"
    assert_equal "$(map_of 3 gpusolve-mps exec --map cyclic)" "1 3 1"
    assert_equal "$(map_of 4 gpusolve-mps exec --map block)" "1 1 3 3"
}

@test "uneven blocks use every GPU" {
    prolog 0,1,2,3
    assert_regex "$(map_of 5 gpusolve-mps exec --map block)" '^(0 )+(1 )+(2 )+3( 3)?$'
}

@test "numa maps a bound rank to a GPU near it, and an unbound one cyclically" {
    mapfile -t cores < <(mps_cores)
    ((${#cores[@]} > 1)) || skip "needs two cores"
    prolog 0,1,2,3
    assert_equal "$(map_of 2 taskset -c "${cores[0]}" gpusolve-mps exec --map numa)" "0 1"
    assert_equal "$(map_of 2 taskset -c "${cores[-1]}" gpusolve-mps exec --map numa)" "2 3"
    assert_equal "$(map_of 4 gpusolve-mps exec --map numa)" "0 1 2 3"
}

@test "each launcher's local rank wins over those after it" {
    prolog 0,1,2,3
    variables=(SLURM_LOCALID=1)
    assert_equal "$(gpu_of srun_task 1 4 gpusolve-mps exec)" 1
    for setting in PALS_LOCAL_RANKID=2 MPI_LOCALRANKID=3 MV2_COMM_WORLD_LOCAL_RANK=0 \
        OMPI_COMM_WORLD_LOCAL_RANK=2; do
        variables+=("$setting")
        assert_equal "$(gpu_of srun_task 1 4 "${variables[@]}" gpusolve-mps exec)" "${setting#*=}"
    done
}

@test "outside a step, SLURM_LOCALID does not count" {
    prolog 0,1
    assert_equal "$(gpu_of task SLURM_LOCALID=1 gpusolve-mps exec)" 0
}

@test "a step's blocks follow this node's count of tasks" {
    prolog 0,1
    layout=('SLURM_STEP_TASKS_PER_NODE=8(x2),2' SLURM_STEP_NUM_TASKS=18)
    block=(gpusolve-mps exec --map block)
    assert_equal "$(gpu_of srun_task 1 0 "${layout[@]}" SLURM_NODEID=1 "${block[@]}")" 0
    assert_equal "$(gpu_of srun_task 1 0 "${layout[@]}" SLURM_NODEID=2 "${block[@]}")" 1
}

@test "Cray's srun gives the number of ranks on the node" {
    prolog 0,1
    cray=(PALS_LOCAL_RANKID=0 PMI_LOCAL_SIZE=8 PMI_SIZE=16)
    run -0 srun_task 0 8 "${cray[@]}" gpusolve-mps exec --threads share -- \
        printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
    assert_output 25
    assert_equal "$(gpu_of srun_task 5 8 "${cray[@]}" PALS_LOCAL_RANKID=5 \
        gpusolve-mps exec --map block)" 1
}

@test "the batch node's SLURM_JOB_GPUS does not mislead a step" {
    prolog 2,3
    assert_equal "$(map_of 2 SLURM_JOB_GPUS=0,1 CUDA_VISIBLE_DEVICES=2,3 gpusolve-mps exec)" "2 3"
}

@test "ranks are mapped within the GPUs that Slurm bound the task to" {
    prolog 0,1,2,3
    assert_equal "$(map_of 2 CUDA_VISIBLE_DEVICES=2 gpusolve-mps exec)" "2 2"
    assert_equal "$(map_of 3 CUDA_VISIBLE_DEVICES=1,3 gpusolve-mps exec)" "1 3 1"
    assert_equal "$(map_of 2 "CUDA_VISIBLE_DEVICES=${GPU[3]}" gpusolve-mps exec)" "3 3"
}

@test "with ConstrainDevices, a task counts its GPUs from 0" {
    prolog 1,2,3
    forbid_gpus 0 1
    assert_equal "$(map_of 2 CUDA_VISIBLE_DEVICES=0,1 gpusolve-mps exec)" "2 3"
    forbid_gpus 2
    assert_equal "$(map_of 2 CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec)" "3 3"
}

@test "without ConstrainDevices, a number is Slurm's index and nothing else" {
    prolog 1,2
    assert_equal "$(gpu_of task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec)" 1
    assert_equal "$(gpu_of task CUDA_VISIBLE_DEVICES=2 gpusolve-mps exec)" 2
    for devices in 0 0,1; do
        run -1 task CUDA_VISIBLE_DEVICES=$devices gpusolve-mps exec --optional -- mps-client
        assert_output --regexp "names '0'.* it has 1,2.*--gpu"
    done
}

@test "the start of a UUID names a GPU" {
    prolog 1,2
    assert_equal "$(gpu_of task "CUDA_VISIBLE_DEVICES=${GPU[2]:0:12}" gpusolve-mps exec)" 2
    run -1 task "CUDA_VISIBLE_DEVICES=${GPU[3]:0:12}" gpusolve-mps exec -- mps-client
}

@test "a GPU that the task cannot open is refused, even with --optional" {
    prolog 1
    forbid_gpus 1
    run -1 task "CUDA_VISIBLE_DEVICES=${GPU[1]}" gpusolve-mps exec -- echo ran
    assert_output --partial "cannot open"
    run -1 task "CUDA_VISIBLE_DEVICES=${GPU[1]}" gpusolve-mps exec --optional -- echo ran
    refute_line ran
}

@test "a GPU of another job is not served" {
    prolog 0
    JOB=$OTHER_JOB prolog 1
    run -1 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec -- mps-client
    refute_output --partial mps=
}

@test "--threads gives a percentage, or a share rounded up" {
    prolog 0,1
    show=(-- printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE)
    assert_equal "$(rank 0 5 gpusolve-mps exec --threads share "${show[@]}")" 34
    assert_equal "$(rank 1 5 gpusolve-mps exec --threads share "${show[@]}")" 50
    assert_equal "$(rank 0 5 gpusolve-mps exec --threads 20 "${show[@]}")" 20
    run -1 rank 0 5 gpusolve-mps exec "${show[@]}"
    assert_output ""
}

@test "--memory gives a size, or a share of the GPU's" {
    prolog 0,1
    show=(-- printenv CUDA_MPS_PINNED_DEVICE_MEM_LIMIT)
    assert_regex "$(rank 1 8 gpusolve-mps exec --memory 4G "${show[@]}")" "^${GPU[1]}=(4G|4096M)B?$"
    assert_regex "$(rank 1 8 gpusolve-mps exec --memory 512M "${show[@]}")" "^${GPU[1]}=512MB?$"
    assert_regex "$(rank 1 8 gpusolve-mps exec --memory share "${show[@]}")" \
        "^${GPU[1]}=$((81559 / 4))MB?$"
}

@test "more ranks than MPS serves is an error, or with --optional a warning" {
    prolog 0,1
    rank 0 96 gpusolve-mps exec -- true
    run -1 rank 0 97 gpusolve-mps exec -- true
    assert_output --partial 48
    run -0 rank 0 97 gpusolve-mps exec --optional -- mps-client
    assert_line "mps=0 gpu=${GPU[0]}"
    mps_set "$NODE" max_clients 60
    rank 0 120 gpusolve-mps exec -- true
}

@test "a raised CUDA_DEVICE_MAX_CONNECTIONS does not silently exceed what MPS serves" {
    prolog 0
    run rank 0 48 CUDA_DEVICE_MAX_CONNECTIONS=32 gpusolve-mps exec -- true
    assert_output --partial CUDA_DEVICE_MAX_CONNECTIONS
}

@test "a job without a record is a loud error, or with --optional a warning" {
    run -1 --separate-stderr task gpusolve-mps exec -- mps-client
    assert_output ""
    # shellcheck disable=SC2154 # `run` sets it
    assert_regex "$stderr" "no record.*--start"
    run -0 --separate-stderr rank 1 2 CUDA_VISIBLE_DEVICES=2,3 \
        gpusolve-mps exec --optional -- mps-client
    assert_output "mps=0 gpu=${GPU[3]}"
    assert_regex "$stderr" "no record"
}

@test "a dead daemon is a loud error for its ranks only, or with --optional a warning" {
    prolog 1,2
    kill -KILL "$(daemon_pid 1)"
    wait_until has_ended "$(daemon_pid 1)"
    run -1 rank 1 2 gpusolve-mps exec -- mps-client
    assert_output --partial "does not answer"
    run -0 rank 1 2 gpusolve-mps exec --optional -- mps-client
    assert_output --partial "does not answer"
    assert_line "mps=0 gpu=${GPU[2]}"
    assert_equal "$(gpu_of rank 0 2 gpusolve-mps exec)" 1
}

@test "a mistake in the config is named to the user, who is not told that the job has no GPU" {
    echo "start_timout = 20" >>mps.conf
    run -1 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec -- mps-client
    assert_output --regexp "line [0-9]+: unknown key 'start_timout'"
    prolog 0
    assert_state failed start_timout
    run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial start_timout
    refute_output --partial "no GPU"
    run -0 srun_task 0 2 CUDA_VISIBLE_DEVICES=0 "$KIT/libexec/gpusolve/task-prolog.sh"
    assert_line --regexp "^print .*without MPS.*start_timout"

    sed -i 's/^start_timout.*/mode = nevr/' mps.conf
    run -2 task gpusolve-mps exec -- mps-client
    for option in --start --optional; do
        run -0 task gpusolve-mps exec $option -- mps-client
        assert_line --partial "running without MPS"
        assert_line "mps=0 gpu=${GPU[0]}"
    done
    epilog
    assert_nothing_left
}

@test "a daemon that is busy with other ranks is asked again, not replaced" {
    prolog 0
    mps_fault "$NODE" busy
    for _ in {1..8}; do
        run -0 task gpusolve-mps exec --start -- printenv CUDA_MPS_PIPE_DIRECTORY
        assert_output "$(pipe_directory 0)"
    done
}

@test "a daemon that hangs is a loud error" {
    prolog 0
    mps_set "$NODE" start_timeout 0.3
    mps_fault "$NODE" mute
    run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial "does not answer"
}

@test "another user is refused, and does not hang on the job's daemon" {
    prolog 0
    : >calls
    JOB_UID=$OTHER_UID run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial "job $JOB belongs to another user, uid $JOB_UID"
    refute_output --partial mps=
    assert_equal "$(<calls)" ""
}

@test "a job that inherits another job's daemon does not attach to it" {
    prolog 0
    start_step "$JOB"
    JOB=$OTHER_JOB prolog 0
    inherited=("CUDA_MPS_PIPE_DIRECTORY=$(pipe_directory 0)" "CUDA_VISIBLE_DEVICES=${GPU[0]}")
    JOB=$OTHER_JOB run -0 task "${inherited[@]}" gpusolve-mps exec --optional -- mps-client
    assert_line "mps=0 gpu=${GPU[0]}"

    # What `exec --start` set goes too. A site's own daemon for gres/mps stays.
    for pair in "$(pipe_directory 0):" "$NODE/tmp/gpusolve-mps-$JOB_UID/own-1/mps/pipe0:" \
        "$NODE/run-site:$NODE/run-site"; do
        for devices in 0 ""; do
            JOB=$OTHER_JOB run -0 --separate-stderr task "CUDA_MPS_PIPE_DIRECTORY=${pair%:*}" \
                "CUDA_VISIBLE_DEVICES=$devices" CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50 \
                gpusolve-mps exec --optional -- sh -c 'echo "$CUDA_MPS_PIPE_DIRECTORY"'
            assert_output "${pair#*:}"
            assert_regex "$stderr" "leaving MPS to the site"
        done
    done
}

@test "nor does it keep the limits that exec set, though it keeps the user's" {
    prolog 0
    JOB=$OTHER_JOB prolog 1
    first=(task gpusolve-mps exec --threads 7 --memory 1G -- env)
    second=(gpusolve-mps exec -- sh -c
        'echo "$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE,$CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"')
    submitted=("SLURM_JOB_ID=$OTHER_JOB" CUDA_VISIBLE_DEVICES=1)
    assert_equal "$("${first[@]}" "${second[@]}")" "7,${GPU[0]}=1G"
    assert_equal "$("${first[@]}" "${submitted[@]}" "${second[@]}")" ,
    assert_equal "$("${first[@]}" "${submitted[@]}" CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=40 \
        "${second[@]}")" 40,
}

@test "the TaskProlog takes away another job's daemon and limits, and leaves the job's own" {
    hook=$KIT/libexec/gpusolve/task-prolog.sh
    for _ in "from --start" "from the hooks"; do
        run -0 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start --threads 7 -- "$hook"
        assert_output ""
        run -0 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start --threads 7 -- \
            env "SLURM_JOB_ID=$OTHER_JOB" "$hook"
        assert_line "unset CUDA_MPS_PIPE_DIRECTORY"
        assert_line "unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
        prolog 0
    done
}

@test "the TaskProlog maps a step's tasks cyclically, and exec on top of it maps afresh" {
    prolog 1,3
    run -0 srun_task 1 4 CUDA_VISIBLE_DEVICES=1,3 "$KIT/libexec/gpusolve/task-prolog.sh"
    assert_line "export CUDA_VISIBLE_DEVICES=${GPU[3]}"
    exported=("${lines[@]#export }")
    run -0 srun_task 1 4 "${exported[@]}" mps-client
    assert_output "mps=1 gpu=${GPU[3]}"
    assert_equal "$(gpu_of srun_task 1 4 "${exported[@]}" gpusolve-mps exec --map block)" 1
}

@test "the TaskProlog leaves alone batch scripts, multi-GPU steps and those who ask it to" {
    hook=$KIT/libexec/gpusolve/task-prolog.sh
    assert_equal "$(srun_task 0 2 CUDA_VISIBLE_DEVICES=0 "$hook" 2>&1)" ""
    prolog 0,1
    assert_equal "$(task CUDA_VISIBLE_DEVICES=0 SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=4 \
        "$hook" 2>&1)" ""
    run -0 srun_task 0 2 CUDA_VISIBLE_DEVICES=0 "$hook"
    assert_line "export CUDA_VISIBLE_DEVICES=${GPU[0]}"
    for step in "" 4294967291; do
        assert_equal "$(srun_task 0 2 CUDA_VISIBLE_DEVICES=0 "SLURM_STEP_ID=$step" "$hook" 2>&1)" ""
    done
    assert_equal "$(srun_task 0 1 CUDA_VISIBLE_DEVICES=0,1 "$hook" 2>&1)" ""
    assert_equal "$(srun_task 0 2 CUDA_VISIBLE_DEVICES=0,1 "$hook" 2>&1)" ""
    assert_equal "$(srun_task 0 4 CUDA_VISIBLE_DEVICES=0,1 GPUSOLVE_MPS=off "$hook" 2>&1)" ""
}

@test "the TaskProlog prints a line when the daemon has died, and succeeds" {
    prolog 0
    kill -KILL "$(daemon_pid 0)"
    wait_until has_ended "$(daemon_pid 0)"
    run -0 srun_task 0 2 CUDA_VISIBLE_DEVICES=0 "$KIT/libexec/gpusolve/task-prolog.sh"
    assert_line --regexp '^print .*does not answer'
    assert_line "export CUDA_MPS_PIPE_DIRECTORY=/proc/gpusolve-no-mps"
}
