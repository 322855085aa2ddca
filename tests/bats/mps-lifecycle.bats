#!/usr/bin/env bats
# One GPU and no faults, so these tests use NVIDIA's own programs where there are any.
# shellcheck disable=SC2016 # the inner shells expand the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node --real 1
}

can_make_cgroup() {
    local cgroup=$1/gpusolve-test-$JOB_UID status=0
    [[ -e $1/cgroup.subtree_control ]] && mkdir "$cgroup" || return
    (echo 0 >"$cgroup/cgroup.procs") || status=1
    wait_until rmdir "$cgroup"
    return "$status"
}

@test "the prolog returns with a daemon that answers, and the epilog leaves nothing" {
    prolog "${GPU[0]}"
    run -0 control 0 get_default_active_thread_percentage
    assert_output 100.0
    daemon=$(daemon_pid 0)
    assert_equal "$(process_field "$daemon" Uid)" "$JOB_UID $JOB_UID $JOB_UID $JOB_UID"
    assert_equal "$(process_field "$daemon" Gid)" "$DAEMON_GID $DAEMON_GID $DAEMON_GID $DAEMON_GID"
    refute_regex " $(process_field "$daemon" Groups) " " 0 "
    assert_equal "$(process_field "$daemon" CapEff)" 0000000000000000
    assert_state running

    epilog
    assert_nothing_left
    assert_equal "$(kept_logs)" ""
}

@test "the daemon has a clean environment, its own limits and none of the hook's descriptors" {
    (
        ulimit -Sn 256
        prolog "${GPU[0]}" LEAK=1 CUDA_MPS_LEAK=1 CUDA_VISIBLE_DEVICES=0 LD_LIBRARY_PATH=/LEAK \
            <slurm.conf 7>LEAK 200>LEAK
    )
    daemon=$(daemon_pid 0)
    run -0 as_daemon xargs -0 -n 1 -a "/proc/$daemon/environ"
    assert_line "CUDA_VISIBLE_DEVICES=${GPU[0]}"
    refute_output --regexp 'LEAK|SLURM'

    run -0 as_daemon find "/proc/$daemon/fd" "/proc/$daemon/cwd" -maxdepth 1 -type l -printf '%l\n'
    assert_line /dev/null
    refute_output --regexp "LEAK|slurm\.conf|$JOB\.lock|bats"
    refute_line "$NODE"

    run -0 cat "/proc/$daemon/limits"
    assert_line --regexp '^Max core file size +0 +0 '
    assert_line --regexp '^Max file size +33554432 +33554432 '
    read -r _ _ _ open_files _ < <(grep '^Max open files' <<<"$output")
    ((open_files >= 16384 || open_files == $(ulimit -Hn)))
}

@test "slurmd can read the hook's output to its end, and kill its process group" {
    run -0 in_hook "SLURM_JOB_GPUS=${GPU[0]}" setsid --wait /bin/sh -c 'echo $$ >group; "$0"' \
        "$KIT/libexec/gpusolve/prolog.sh"
    kill -KILL -- "-$(<group)" 2>/dev/null || true
    assert_serves 0
}

@test "ranks attach to one server, status shows them, and an orderly job leaves no log" {
    prolog "${GPU[0]}"
    for number in 0 1 2 3; do
        spawn "OMPI_COMM_WORLD_LOCAL_RANK=$number" OMPI_COMM_WORLD_LOCAL_SIZE=4 \
            gpusolve-mps exec --threads share --memory share -- mps-client 120
        ranks+=("$TASK")
    done
    for pid in "${ranks[@]}"; do
        assert_prints "$pid" "mps=1 gpu=${GPU[0]}"
    done
    server=$(control 0 get_server_list)
    run -0 task gpusolve-mps status --json
    assert_equal "$(jq '.jobs[].gpus[].servers[] | .pid, .status' <<<"$output" | xargs)" \
        "$server ACTIVE"
    assert_equal "$(jq '.jobs[].gpus[].servers[].clients[].pid' <<<"$output" | sort)" \
        "$(printf '%s\n' "${ranks[@]}" | sort)"

    for pid in "${ranks[@]}"; do
        end_task "$pid"
    done
    epilog
    assert_nothing_left
    assert_equal "$(kept_logs)" ""
}

@test "a program that is not wrapped runs without MPS and says nothing" {
    prolog "${GPU[0]}"
    run -0 task "CUDA_VISIBLE_DEVICES=${GPU[0]}" "CUDA_MPS_PIPE_DIRECTORY=$NODE/tmp" mps-client
    assert_output "mps=0 gpu=${GPU[0]}"
}

@test "an ensemble shares one server, each process with the share that it was told" {
    prolog "${GPU[0]}"
    for _ in {1..8}; do
        spawn gpusolve-mps exec --threads share --per-gpu 8 -- \
            sh -c 'test "$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE" = 13 && exec mps-client 120'
        members+=("$TASK")
    done
    for pid in "${members[@]}"; do
        assert_prints "$pid" "mps=1 gpu=${GPU[0]}"
    done
    assert_equal "$(control 0 "get_client_list $(control 0 get_server_list)" | sort)" \
        "$(printf '%s\n' "${members[@]}" | sort)"
    run -1 task gpusolve-mps exec --threads share -- mps-client
    assert_output --partial -- --per-gpu
    for pid in "${members[@]}"; do
        end_task "$pid"
    done
    epilog
    assert_nothing_left
}

@test "--optional keeps a program from a daemon on the default pipe directory" {
    default=$NODE/root/tmp/nvidia-mps
    ! mps_is_real || default=/tmp/nvidia-mps
    [[ ! -e $default ]] || skip "$default is in use"
    install -d -o "$JOB_UID" "$default"
    task "CUDA_VISIBLE_DEVICES=${GPU[0]}" "CUDA_MPS_LOG_DIRECTORY=$default" \
        nvidia-cuda-mps-control -d 3>&- 4>&-
    unwrapped=$(task "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client) || true
    run task "CUDA_VISIBLE_DEVICES=${GPU[0]}" gpusolve-mps exec --optional -- mps-client
    task nvidia-cuda-mps-control <<<"quit -t 5"
    wait_until user_has_no_process
    rm -r "$default"

    assert_equal "$unwrapped" "mps=1 gpu=${GPU[0]}"
    assert_success
    assert_line --partial "running without MPS"
    assert_line "mps=0 gpu=${GPU[0]}"
}

@test "status --check is quick and quiet, and fails once a job's daemon is dead" {
    gpusolve-mps status --check
    prolog "${GPU[0]}"
    kill -STOP "$(daemon_pid 0)"
    for _ in {1..5}; do
        began=${EPOCHREALTIME//[!0-9]/}
        gpusolve-mps status --check >>check
        times+=($((${EPOCHREALTIME//[!0-9]/} - began)))
    done
    assert [ "$(printf '%s\n' "${times[@]}" | sort -n | head -n 1)" -lt 100000 ]
    assert [ ! -s check ]
    task gpusolve-mps status --check

    kill -KILL "$(daemon_pid 0)"
    wait_until has_ended "$(daemon_pid 0)"
    run -1 gpusolve-mps status --check
    assert_output "job $JOB: its MPS daemon for ${GPU[0]} is dead"
    run -1 task gpusolve-mps status --check
    epilog
    gpusolve-mps status --check
}

@test "the user cannot take over the daemon or the server" {
    spawn "$PYTHON" "$KIT/mps_probe.py" traceable
    assert_prints "$TASK" ready
    run -0 task "$PYTHON" "$KIT/mps_probe.py" access "$TASK"
    [[ $output != *denied* ]] || skip "this kernel denies users their own processes: $output"
    end_task "$TASK"

    prolog "${GPU[0]}"
    attach 0
    for pid in "$(daemon_pid 0)" "$(control 0 get_server_list)"; do
        run -0 task "$PYTHON" "$KIT/mps_probe.py" access "$pid"
        assert_output $'ptrace denied\nmemory denied\nlimits denied'
        # Yama may deny the first two by itself. The third shows that the group is the barrier.
        run -0 as_daemon "$PYTHON" "$KIT/mps_probe.py" access "$pid"
        assert_line "limits allowed"
    done
}

@test "the user can store nothing in the job's directories, and others cannot enter them" {
    require_acls
    prolog "${GPU[0]}"
    attach 0
    run -0 find "$NODE/run" -type f -o -type d
    assert_line "$(pipe_directory 0)/nvidia-cuda-mps-control.pid"
    # An owner could change the mode.
    run -0 task /bin/sh -c 'for path; do
        if [ -w "$path" ] || [ -O "$path" ]; then echo "$path"; fi; done' sh "${lines[@]}"
    assert_output ""

    task test -S "$(pipe_directory 0)/control"
    for directory in pipe0 log0; do
        JOB_UID=$OTHER_UID run -1 task test -x "$NODE/run/$JOB/mps/$directory"
    done
}

@test "daemon and server are in a cgroup of their own, which goes with the job" {
    can_make_cgroup /sys/fs/cgroup || can_make_cgroup /sys/fs/cgroup/unified ||
        skip "no version 2 cgroup can be made here"
    prolog "${GPU[0]}"
    attach 0
    run -0 grep ^0:: "/proc/$(daemon_pid 0)/cgroup"
    assert_output --partial "$JOB"
    assert_equal "$(grep ^0:: "/proc/$(control 0 get_server_list)/cgroup")" "$output"
    assert [ -n "$(job_cgroups)" ]
    end_task "$TASK"
    epilog
    assert_nothing_left

    mps_set "$NODE" cgroup no
    prolog "${GPU[0]}"
    assert_equal "$(<"/proc/$(daemon_pid 0)/cgroup")" "$(</proc/self/cgroup)"
}

@test "a stop is safe without a start, and twice" {
    epilog
    prolog "${GPU[0]}"
    epilog
    epilog
    assert_nothing_left
}

@test "a second start keeps the daemon, and a requeued job gets a new daemon and server" {
    prolog "${GPU[0]}"
    assert_serves 0
    daemon=$(daemon_pid 0) server=$(control 0 get_server_list)
    prolog "${GPU[0]}"
    assert_equal "$(daemon_pid 0)" "$daemon"

    prolog "${GPU[0]}" SLURM_JOB_RESTART_COUNT=1
    has_ended "$daemon"
    has_ended "$server"
    assert_serves 0
    epilog SLURM_JOB_RESTART_COUNT=1
    assert_nothing_left
}

@test "the epilog ends an idle client that outlived its job" {
    prolog "${GPU[0]}"
    attach 0
    epilog
    assert_nothing_left
}

@test "the next job sweeps what a lost epilog left, and another user is served" {
    prolog "${GPU[0]}"
    assert_serves 0
    JOB=$OTHER_JOB JOB_UID=$OTHER_UID prolog "${GPU[0]}"
    user_has_no_process
    assert [ ! -e "run/$JOB" ]

    JOB=$OTHER_JOB JOB_UID=$OTHER_UID
    assert_serves 0
    epilog
    assert_nothing_left
}

@test "without hooks, ranks share a daemon of their own, which goes with the last of them" {
    for number in 0 1; do
        spawn "OMPI_COMM_WORLD_LOCAL_RANK=$number" OMPI_COMM_WORLD_LOCAL_SIZE=2 \
            "CUDA_VISIBLE_DEVICES=${GPU[0]}" gpusolve-mps exec --start -- mps-client 120
        ranks+=("$TASK")
    done
    for pid in "${ranks[@]}"; do
        assert_prints "$pid" "mps=1 gpu=${GPU[0]}"
    done
    assert_equal "$(find tmp -name control -type s | wc -l)" 1
    for pid in "${ranks[@]}"; do
        end_task "$pid"
    done
    wait_until user_has_no_process
    assert_equal "$(find tmp -mindepth 2)" ""
}
