#!/usr/bin/env bats
# exec --start: daemons that the ranks start themselves.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2
    RANKS=()
}

# start_ranks COUNT [VARIABLE=VALUE]...: all at once, on both GPUs. Their pids are added to RANKS.
start_ranks() {
    local number first=${#RANKS[@]}
    for ((number = 0; number < $1; number++)); do
        spawn "OMPI_COMM_WORLD_LOCAL_RANK=$number" "OMPI_COMM_WORLD_LOCAL_SIZE=$1" \
            CUDA_VISIBLE_DEVICES=0,1 "${@:2}" gpusolve-mps exec --start -- mps-client 120
        RANKS+=("$TASK")
    done
    for ((number = 0; number < $1; number++)); do
        assert_prints "${RANKS[first + number]}" "mps=1 gpu=${GPU[number % 2]}"
    done
}

assert_all_goes() {
    wait_until user_has_no_process
    assert_equal "$(find tmp -mindepth 2)" ""
}

@test "sixteen ranks at once start one daemon a GPU, which goes when they are killed" {
    start_ranks 16 CUDA_MPS_LEAK=1
    daemon=$(tr -dc 0-9 <"$(find tmp -name '*.pid' -print -quit)")
    run -1 grep LEAK "/proc/$daemon/environ"
    assert_equal "$(grep '^control -d' calls | sort)" \
        "$(printf 'control -d %s\n' "${GPU[@]}" | sort)"
    assert_equal "$(stat -c '%u %a' "tmp/gpusolve-mps-$JOB_UID")" "$JOB_UID 700"
    kill -KILL "${RANKS[@]}"
    assert_all_goes
}

@test "the daemon outlives the rank that started it" {
    start_ranks 1 CUDA_VISIBLE_DEVICES=0
    start_ranks 1 CUDA_VISIBLE_DEVICES=0
    end_task "${RANKS[0]}" KILL
    start_ranks 1 CUDA_VISIBLE_DEVICES=0
    run -0 task gpusolve-mps status --json
    assert_equal "$(jq -r '.jobs[] | .started_by, ([.gpus[].servers[].clients[].pid] | sort[])' \
        <<<"$output" | xargs)" "exec $(printf '%s\n' "${RANKS[@]:1}" | sort -n | xargs)"
    assert_equal "$(grep -c '^control -d' calls)" 1
    kill "${RANKS[@]:1}"
    assert_all_goes
}

@test "ranks that come while others go are always served" {
    for lane in 1 2 3 4; do
        for _ in {1..8}; do
            task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- mps-client 2>&1 || true
        done >"lane$lane" &
        lanes+=($!)
    done
    wait "${lanes[@]}"
    assert_equal "$(sort lane? | uniq -c | xargs)" "32 mps=1 gpu=${GPU[0]}"
    assert_all_goes
}

@test "the command has no child and no descriptor that it did not ask for, and keeps its status" {
    script='import os; print(sorted(os.listdir("/proc/self/fd")), flush=True); os.wait()'
    run -1 task "$PYTHON" -c "$script"
    expected=$output
    run -1 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- "$PYTHON" -c "$script"
    assert_output "$expected"
    assert_all_goes
}

@test "the daemon goes when the rank's whole process group is killed" {
    spawn CUDA_VISIBLE_DEVICES=0 setsid gpusolve-mps exec --start -- mps-client 120
    assert_prints "$TASK" "mps=1 gpu=${GPU[0]}"
    kill -KILL -- "-$TASK"
    assert_all_goes
}

@test "the daemon goes when the command cannot be found" {
    run -127 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- no-such-program
    assert_all_goes
}

@test "a daemon that ignores quit and TERM goes too" {
    be_impatient
    start_ranks 1
    mps_fault "$NODE" ignore-quit
    mps_fault "$NODE" ignore-term
    end_task "$TASK"
    assert_all_goes
}

@test "files that a killed step left go with the next --start" {
    start_ranks 2 SLURM_STEP_ID=0
    mapfile -t step < <(user_processes)
    kill -STOP "${step[@]}"
    kill -KILL "${step[@]}"
    wait_until user_has_no_process
    assert [ -n "$(find tmp -type s)" ]
    JOB=$OTHER_JOB start_ranks 1
    end_task "$TASK"
    assert_all_goes
}

@test "one job's end leaves the same user's other job its daemon" {
    start_ranks 1
    daemon=$(tr -dc 0-9 <"$(find tmp -name '*.pid')")
    JOB=$OTHER_JOB spawn CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --start -- mps-client 120
    assert_prints "$TASK" "mps=1 gpu=${GPU[1]}"
    end_task "${RANKS[0]}"
    wait_until has_ended "$daemon"
    run -0 task gpusolve-mps status --json
    assert_equal "$(jq '.jobs[].gpus[].servers[].clients[].pid' <<<"$output")" "$TASK"
}

@test "the site's daemons are used where they answer" {
    prolog 0,1
    start_ranks 2
    assert_equal "$(grep -c '^control -d' calls)" 2
    assert_equal "$(control 1 "get_client_list $(control 1 get_server_list)")" "${RANKS[1]}"
}

@test "a site's daemon that has died is replaced" {
    prolog 0,1
    kill -KILL "$(daemon_pid 1)"
    wait_until has_ended "$(daemon_pid 1)"
    start_ranks 2
    kill "${RANKS[@]}"
    epilog
    assert_all_goes
}

@test "a rank that gets no answer leaves the others their daemon" {
    mps_set "$NODE" start_timeout 1
    start_ranks 1
    processes=$(user_processes)
    mps_fault "$NODE" mute
    run -1 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- true
    assert_output --partial "other ranks' daemon does not answer"
    mps_clear_faults "$NODE"
    for pid in $processes; do
        is_alive "$pid"
    done
    kill "${RANKS[@]}"
    assert_all_goes
}

@test "it works outside Slurm" {
    run -0 task env -u SLURM_JOB_ID gpusolve-mps exec --start -- mps-client
    assert_output "mps=1 gpu=${GPU[0]}"
    assert_all_goes
}

@test "a daemon that cannot start is a loud error, or with --optional a warning" {
    mps_fault "$NODE" start-refuse
    run -1 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --start -- mps-client
    assert_output --partial "refuses to start"
    run -0 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --start --optional -- mps-client
    assert_line "mps=0 gpu=${GPU[1]}"
    assert_all_goes
}

@test "a GPU that Slurm shares between jobs is refused" {
    run -1 task CUDA_VISIBLE_DEVICES=0 SLURM_SHARDS_ON_NODE=1 gpusolve-mps exec --start -- true
    assert_output --partial shar
    prolog 0 CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50
    run -1 task CUDA_VISIBLE_DEVICES=0 gpusolve-mps exec --start -- true
    assert_output --partial shar
    run -1 grep '^control -d' calls
}

@test "--start gives way to mode = never and to nomps, and says so" {
    assert_runs_without() {
        run -0 task CUDA_VISIBLE_DEVICES=1 gpusolve-mps exec --start -- mps-client
        assert_line --regexp "running without MPS: .*$1"
        assert_line "mps=0 gpu=${GPU[1]}"
    }
    prolog 1 SLURM_JOB_COMMENT=nomps
    assert_runs_without nomps
    epilog
    mps_set "$NODE" mode never
    assert_runs_without "mode = never"
    prolog 1
    assert_runs_without "mode = never"
    run -1 grep '^control -d' calls
}

@test "--start counts as opting in" {
    mps_set "$NODE" mode opt-in
    prolog 1
    run -0 task gpusolve-mps exec --start -- mps-client
    assert_output "mps=1 gpu=${GPU[1]}"
    assert_all_goes
}

@test "a folder that someone else made, or a link in its place, is refused" {
    folder=tmp/gpusolve-mps-$JOB_UID
    install -d -m 777 -o "$OTHER_UID" "$folder"
    run -1 task gpusolve-mps exec --start -- true
    assert_output --partial "$folder"
    rmdir "$folder"
    install -d -m 700 -o "$JOB_UID" elsewhere
    ln -s "$NODE/elsewhere" "$folder"
    run -1 task gpusolve-mps exec --start -- true
    assert_equal "$(ls -A elsewhere)" ""
}

@test "a folder too long for MPS's sockets is named as the cause" {
    long=$NODE/tmp/$(printf '%070d' 0)
    mkdir -m 1777 "$long"
    run -1 task "GPUSOLVE_MPS_TMPDIR=$long" gpusolve-mps exec --start -- true
    assert_output --partial GPUSOLVE_MPS_TMPDIR
}
