#!/usr/bin/env bats
# The epilog against daemons, servers and clients that misbehave.
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 2
}

# The number of the first line of the stand-ins' record that matches.
call_number() {
    grep -n -m 1 -e "$1" calls | cut -d : -f 1 | grep .
}

assert_called_in_order() {
    local first second
    first=$(call_number "$1") && second=$(call_number "$2") && ((first < second)) && return
    fail "expected '$1' before '$2' in:"$'\n'"$(<calls)"
}

# in_syslog VARIABLE=VALUE... COMMAND...
in_syslog() {
    set_hook_environment
    # shellcheck disable=SC2154 # set just above
    probe syslog "$NODE" "${hook_environment[@]}" "$@" 2>/dev/null
}

@test "a willing daemon is asked to quit with a time limit, and gets no signal" {
    prolog 0
    assert_serves 0
    epilog
    assert_called_in_order '^control quit -t [0-9]' '^nvidia-smi$'
    run -1 grep -e TERM -e '^control quit$' calls
    assert_nothing_left
}

@test "daemons and servers that hang and ignore TERM are killed, without a drain" {
    be_impatient
    prolog 0,1
    attach 0
    assert_serves 1
    server=$(control 1 get_server_list)
    for fault in mute ignore-term client-ignore-term; do
        mps_fault "$NODE" "$fault"
    done
    epilog
    grep -qx "server $server got TERM" calls
    assert_nothing_left
    assert_log_kept
}

@test "a daemon that its user has stopped with a signal is removed" {
    be_impatient
    prolog 0
    task kill -STOP "$(daemon_pid 0)"
    epilog
    assert_nothing_left
}

@test "a server that outlives quit is removed, also as a zombie with a thread" {
    be_impatient
    mps_fault "$NODE" server-zombie "${GPU[1]}"
    prolog 0,1
    assert_serves 0
    assert_serves 1
    wait_until grep -q '^State:.Z' "/proc/$(control 1 get_server_list)/status"
    mps_fault "$NODE" server-stays
    epilog
    assert_nothing_left
    assert_log_kept
}

@test "a dead daemon's server and client are found, also without a cgroup" {
    mps_set "$NODE" cgroup no
    prolog 0
    attach 0
    kill -KILL "$(daemon_pid 0)"
    epilog
    assert_nothing_left
    assert_log_kept
}

@test "a client is terminated through MPS before it is signalled" {
    prolog 0
    attach 0
    epilog
    assert_called_in_order "^client $TASK was terminated" '^control quit'
    run -0 grep -m 1 "^client $TASK " calls
    assert_output --partial terminated
    assert_nothing_left
}

@test "a client is killed when terminate_client fails and it ignores TERM" {
    be_impatient
    prolog 0
    attach 0
    mps_fault "$NODE" terminate-refuse
    mps_fault "$NODE" client-ignore-term
    epilog
    assert_nothing_left
}

@test "a client that is a zombie with a thread is killed" {
    be_impatient
    mps_fault "$NODE" client-zombie
    prolog 0
    attach 0
    wait_until grep -q '^State:.Z' "/proc/$TASK/status"
    epilog
    assert_nothing_left
}

@test "a zombie without threads is no fault" {
    prolog 0
    # shellcheck disable=SC2016 # the task's shell expands it
    spawn sh -c 'gpusolve-mps exec -- mps-client 120 & echo $! >tmp/client; exec sleep 120'
    assert_prints "$TASK" "mps=1 gpu=${GPU[0]}"
    wait_until test -s tmp/client
    epilog
    grep -q '^State:.Z' "/proc/$(<tmp/client)/status"
    is_alive "$TASK"
}

@test "a server that survives KILL drains the node, and the state stays for the next stop" {
    be_impatient
    prolog 0
    assert_serves 0
    server=$(control 0 get_server_list)
    freeze "$server"
    run -1 epilog
    assert_output --partial "$server"
    assert [ -e "run/$JOB/state" ]
    thaw
    epilog
    assert_nothing_left
}

@test "the user's process or lasting zombie that is not the job's drains, and is not signalled" {
    prolog 0
    spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    holders=("$TASK")
    mps_fault "$NODE" client-zombie
    spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client
    holders+=("$TASK")
    wait_until grep -q '^State:.Z' "/proc/$TASK/status"
    run -1 epilog
    for pid in "${holders[@]}"; do
        assert_output --partial "$pid"
        is_alive "$pid"
        end_task "$pid" KILL
    done
    epilog
    assert_nothing_left
}

@test "another user's process on the GPU, and the user's on another GPU, do not drain" {
    prolog 0
    JOB_UID=$OTHER_UID spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    monitor=$TASK
    spawn "CUDA_VISIBLE_DEVICES=${GPU[1]}" mps-client 120
    assert_prints "$monitor" "mps=0 gpu=${GPU[0]}"
    assert_prints "$TASK" "mps=0 gpu=${GPU[1]}"
    epilog
    is_alive "$monitor"
    is_alive "$TASK"
}

@test "the user's process on a GPU that a running job of theirs shares does not drain" {
    prolog 0,1
    start_step "$JOB"
    first_step=$STEP
    JOB=$OTHER_JOB prolog 0
    JOB=$OTHER_JOB assert_state skipped "shared with job"
    start_step "$OTHER_JOB"
    end_task "$first_step"
    attach 0
    kill -KILL "$(daemon_pid 0)"
    stray=$TASK
    JOB=$OTHER_JOB spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    neighbour=$TASK
    spawn "CUDA_VISIBLE_DEVICES=${GPU[1]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[1]}"

    # The job's own client is still ended, and the GPU that it had alone is still judged.
    run -1 epilog
    assert_output --partial "process $TASK "
    refute_output --partial "process $neighbour "
    has_ended "$stray"
    end_task "$TASK"
    epilog
    is_alive "$neighbour"
    assert [ ! -e "run/$JOB" ]
}

@test "nor does one whose job begins its first step during the stop" {
    mps_set "$NODE" stop_timeout 40
    prolog 0
    daemon=$(daemon_pid 0)
    start_step "$JOB"
    JOB=$OTHER_JOB prolog 0
    end_task "$STEP"
    mps_fault "$NODE" ignore-quit
    epilog 3>&- &
    stop=$!
    wait_until grep -q '^control quit' calls
    start_step "$OTHER_JOB"
    JOB=$OTHER_JOB spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    kill "$daemon"
    wait "$stop"
    is_alive "$TASK"
    assert [ ! -e "run/$JOB" ]
}

@test "nor does it stand in the way of a sweep" {
    prolog 0
    daemon=$(daemon_pid 0)
    start_step "$JOB"
    JOB=$OTHER_JOB prolog 0
    end_task "$STEP"
    start_step "$OTHER_JOB"
    JOB=$OTHER_JOB spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    JOB=${JOB}1 prolog 0
    JOB=${JOB}1 assert_state skipped "shared with job $OTHER_JOB"
    has_ended "$daemon"
    is_alive "$TASK"
    assert [ ! -e "run/$JOB" ]
}

@test "a process of a live job does not drain, whichever GPU that job was given" {
    JOB=$OTHER_JOB prolog 1
    start_step "$OTHER_JOB"
    for job_id in "SLURM_JOB_ID=$OTHER_JOB" --unset=SLURM_JOB_ID; do
        prolog 0
        spawn env "$job_id" "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
        assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
        epilog
        is_alive "$TASK"
        assert [ ! -e "run/$JOB" ]
        end_task "$TASK"
    done

    end_task "$STEP"
    prolog 0
    JOB=$OTHER_JOB spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    run -1 epilog
    assert_output --partial "process $TASK "
    end_task "$TASK"
}

@test "a job that has ended, or another user's, does not excuse the user's process" {
    prolog 0
    start_step "$JOB"
    JOB=$OTHER_JOB prolog 0
    JOB=${JOB}1 JOB_UID=$OTHER_UID prolog 0
    end_task "$STEP"
    start_step "${JOB}1"
    spawn "CUDA_VISIBLE_DEVICES=${GPU[0]}" mps-client 120
    assert_prints "$TASK" "mps=0 gpu=${GPU[0]}"
    run -1 epilog
    assert_output --partial "process $TASK "
}

@test "a daemon that ignores quit gets TERM, and the same user's job with a like id is spared" {
    be_impatient
    OTHER_JOB=${JOB}1
    prolog 0
    JOB=$OTHER_JOB prolog 1
    JOB=$OTHER_JOB attach 1
    neighbour=$TASK
    attach 0
    daemon=$(daemon_pid 0)
    mps_fault "$NODE" ignore-quit "${GPU[0]}"
    epilog
    assert_called_in_order '^control quit' "^daemon $daemon got TERM"
    assert_log_kept
    has_ended "$daemon"
    has_ended "$TASK"
    assert_status "[.jobs[].gpus[].servers[].clients[].pid] == [$neighbour]"
}

@test "a stop clears up after a start that was killed halfway" {
    mps_fault "$NODE" start-hang "${GPU[1]}"
    set_hook_environment
    "${hook_environment[@]}" SLURM_JOB_GPUS=0,1 "$KIT/bin/gpusolve-mps" start 3>&- &
    wait_until grep -q "^control -d ${GPU[1]}" calls
    wait_until test -S "$(pipe_directory 0)/control"
    end_task $! KILL
    assert_state starting
    run -1 task gpusolve-mps exec -- true
    epilog
    assert_nothing_left
}

@test "a stop clears up after a stop that was killed halfway" {
    prolog 0
    mps_fault "$NODE" ignore-quit
    set_hook_environment
    "${hook_environment[@]}" "$KIT/bin/gpusolve-mps" stop 3>&- &
    wait_until grep -q '^control quit' calls
    end_task $! KILL
    mps_clear_faults "$NODE"
    epilog
    assert_nothing_left
}

@test "a failed health check drains, after the clean-up" {
    prolog 0
    mps_fault "$NODE" health-fail
    run -1 epilog
    assert_output --partial health
    assert_no_process
    assert_log_kept
    grep -q "Unknown Error" "$(kept_logs)"
}

@test "an nvidia-smi that hangs is killed, and drains" {
    be_impatient
    mps_set "$NODE" health_timeout 0.3
    prolog 0
    mps_set "$NODE" start_timeout 0.3
    for fault in health-hang query-hang ignore-term; do
        mps_fault "$NODE" "$fault"
    done
    run -1 epilog
    assert_output --partial health
    assert_no_process
}

@test "a query that fails or hangs is told and kept, and does not drain a healthy node" {
    be_impatient
    for pair in "query-fail:Unknown Error" "query-hang:timed out"; do
        prolog 0
        mps_fault "$NODE" "${pair%:*}"
        run -0 epilog
        assert_output --regexp "could not list the GPU's processes: .*${pair#*:}"
        grep -q "could not list" "$(kept_logs)"
        assert_nothing_left
        mps_clear_faults "$NODE"
        rm -r log
    done
}

@test "a node without nvidia-smi keeps no log of a clean job" {
    ! command -v nvidia-smi >/dev/null || skip "this machine's own would be found"
    prolog 0
    rm bin/nvidia-smi
    run -0 epilog
    assert_output ""
    assert_equal "$(kept_logs)" ""
}

@test "the health command is words and quotes without a shell, or none" {
    mps_fault "$NODE" health-fail
    mps_set "$NODE" health_command "/usr/bin/touch '$NODE/tmp/a b' \"$NODE/tmp/\$c;\""
    prolog 0
    epilog
    assert_equal "$(ls tmp)" $'$c;\na b'

    mps_set "$NODE" health_command none
    prolog 0
    epilog
}

@test "the log of a job whose server failed is kept for its user alone" {
    mps_fault "$NODE" server-refuse
    prolog 0
    run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial "error 805"
    epilog
    task grep -q "the device is not available" "$(kept_logs)"
    JOB_UID=$OTHER_UID run -1 task cat "$(kept_logs)"
    run -1 task test -w "$(kept_logs)"
}

@test "the log is kept when the server had a fatal fault" {
    mps_fault "$NODE" server-fault
    prolog 0
    assert_serves 0
    epilog
    assert_log_kept
}

@test "the end of a long log is kept when Slurm says that the job failed" {
    mps_fault "$NODE" log-flood
    prolog 0
    epilog SLURM_JOB_EXIT_CODE=0 SLURM_JOB_EXIT_CODE2=0:0
    assert_equal "$(kept_logs)" ""

    prolog 0
    epilog SLURM_JOB_EXIT_CODE=256 SLURM_JOB_EXIT_CODE2=1:0
    grep -q " 0* lines to go" "$(kept_logs)"
    size=$(stat -c %s "$(kept_logs)")
    assert [ "$size" -gt 60000 ]
    assert [ "$size" -lt 70000 ]
}

@test "the newest 100 logs are kept, and other files are left alone" {
    mkdir -m 755 log
    touch -d 2001-01-01 log/notes.txt log/job-999-20010101T000000.log
    touch -d 2002-01-01 log/job-{100..198}-20020101T000000.log
    prolog 0
    kill -KILL "$(daemon_pid 0)"
    epilog
    assert_log_kept
    assert_equal "$(find log -name 'job-*' | wc -l)" 100
    assert [ ! -e log/job-999-20010101T000000.log ]
    assert [ -e log/notes.txt ]
}

@test "no number of failed jobs pushes out the log of a drain" {
    prolog 0
    mps_fault "$NODE" health-fail
    run -1 epilog
    mps_clear_faults "$NODE"
    touch -d 2001-01-01 "$(kept_logs)"
    touch -d 2002-01-01 log/job-{100..199}-20020101T000000.log
    JOB=$OTHER_JOB prolog 0
    JOB=$OTHER_JOB epilog SLURM_JOB_EXIT_CODE=256
    JOB=$OTHER_JOB assert_log_kept
    assert_log_kept
    assert_equal "$(find log -name 'job-*' | wc -l)" 101
}

@test "start and stop log to syslog's daemon facility" {
    require_mount_namespace
    run -0 in_syslog SLURM_JOB_GPUS=0 "$KIT/libexec/gpusolve/prolog.sh"
    assert_line --regexp "^<(2[4-9]|3[01])>.* gpusolve-mps(\[[0-9]+\])?: .*$JOB"
    mps_fault "$NODE" health-fail
    run -1 in_syslog "$KIT/libexec/gpusolve/epilog.sh"
    assert_line --regexp "^<2[4-8]>.* gpusolve-mps(\[[0-9]+\])?: .*health"
}
