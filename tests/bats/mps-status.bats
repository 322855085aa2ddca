#!/usr/bin/env bats
# What status shows, and state files of other versions.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 3
}

# Lays out a running job by hand, as the hooks of state version 1 do. The fixture must never change.
start_version_1_job() {
    mkdir -p "run/$JOB"/mps
    install -d -m 775 -g 2999999 "run/$JOB"/mps/{pipe0,log0}
    TASK_GID=2999999 task "CUDA_VISIBLE_DEVICES=${GPU[1]}" \
        "CUDA_MPS_PIPE_DIRECTORY=$(pipe_directory 0)" \
        prlimit --locks=4611686018427387904 nvidia-cuda-mps-control -d 3>&- 4>&-
    sed "s|@NODE@|$NODE|; s/@JOB@/$JOB/; s/@UID@/$JOB_UID/; s/@UUID@/${GPU[1]}/
        s/@PID@/$(daemon_pid 0)/" "$MPS_SUPPORT/mps-state-v1" >"run/$JOB/state"
}

@test "an idle node has no jobs" {
    assert_status '. == {jobs: []}'
    task gpusolve-mps status
}

@test "status shows jobs, GPUs, daemons, servers and clients" {
    prolog 1,2
    attach 2
    server=$(control 1 get_server_list)
    assert_status ".jobs == [{job: \"$JOB\", uid: $JOB_UID, state: \"running\", reason: null,
        started_by: \"hooks\", gpus: [
        {uuid: \"${GPU[1]}\", index: 1, pipe_directory: \"$(pipe_directory 0)\",
         daemon: {pid: $(daemon_pid 0), answers: true}, servers: []},
        {uuid: \"${GPU[2]}\", index: 2, pipe_directory: \"$(pipe_directory 1)\",
         daemon: {pid: $(daemon_pid 1), answers: true}, servers: [{pid: $server, status: \"ACTIVE\",
         clients: [{pid: $TASK, command: \"mps-client\"}]}]}]}]"
    run -0 task gpusolve-mps status
    for word in "$JOB" "${GPU[@]:1}" "$(daemon_pid 1)" "$server" ACTIVE "$TASK" mps-client; do
        assert_output --partial "$word"
    done
}

@test "a user sees their own jobs, and root everyone's" {
    prolog 0
    JOB=$OTHER_JOB JOB_UID=$OTHER_UID prolog 1
    assert_status "[.jobs[].job] | sort == [\"$JOB\", \"$OTHER_JOB\"]"
    assert_equal "$(task gpusolve-mps status --json | jq -r '.jobs[].job')" "$JOB"
    run -0 task gpusolve-mps status
    refute_output --partial "$OTHER_JOB"
}

@test "dead and hung daemons, and failed servers, are shown as such" {
    mps_set "$NODE" start_timeout 1
    prolog 0,1,2
    assert_serves 2
    kill -KILL "$(daemon_pid 0)"
    mps_fault "$NODE" mute "${GPU[1]}"
    mps_fault "$NODE" server-fault
    assert_status '.jobs[0].gpus | map(.daemon.answers) == [false, false, true] and
        .[2].servers[0].status == "FAULT"'
}

@test "--check passes a job without MPS, and one that is being stopped; a bad config fails it" {
    mps_set "$NODE" stop_timeout 40
    JOB=$OTHER_JOB prolog 2 SLURM_JOB_COMMENT=nomps
    prolog 0,1
    stubborn=$(daemon_pid 1)
    mps_fault "$NODE" ignore-quit "${GPU[1]}"
    epilog 3>&- &
    wait_until test ! -e "$(pipe_directory 0)/nvidia-cuda-mps-control.pid"
    run -0 gpusolve-mps status --check
    kill "$stubborn"
    wait $!
    echo "modus = never" >>mps.conf
    run -2 gpusolve-mps status --check
    assert_output --partial modus
}

@test "status gives the reason why a job has no MPS" {
    prolog 0 SLURM_JOB_COMMENT=nomps
    run -0 task gpusolve-mps status
    assert_output --partial nomps
}

@test "a client's name cannot break the JSON or write to root's terminal" {
    prolog 0
    name=$'a"\\\e[2J\n\xff'
    ln -s mps-client "bin/$name"
    spawn gpusolve-mps exec -- "$name" 120
    assert_prints "$TASK" "mps=1 gpu=${GPU[0]}"
    gpusolve-mps status --json >status.json
    "$PYTHON" -c 'import json; json.load(open("status.json", encoding="utf-8"))'
    run -0 gpusolve-mps status
    assert_output --partial "$TASK"
    refute_output --partial $'\e'
}

@test "a job that was started before an upgrade is shown, served and stopped by force" {
    be_impatient
    start_version_1_job
    assert_status ".jobs[0].gpus[0].daemon == {pid: $(daemon_pid 0), answers: true}"
    assert_serves 1
    mps_fault "$NODE" ignore-quit
    epilog
    assert_nothing_left
}

@test "a newer state is read, unless it asks for a newer reader" {
    start_version_1_job
    sed -i 's/^version = .*/version = 7/' "run/$JOB/state"
    printf '%s\n' "colour = blue" "gpu.0.colour = red" >>"run/$JOB/state"
    assert_serves 1
    sed -i 's/^oldest_reader = .*/oldest_reader = 7/' "run/$JOB/state"
    run -1 task gpusolve-mps exec -- true
    assert_output --partial newer
}

@test "a damaged state is named, harms no other job and does not drain" {
    prolog 0
    mkdir "run/$OTHER_JOB"
    printf 'version = 1\nuid = ' >"run/$OTHER_JOB/state"
    JOB=$OTHER_JOB run -1 task gpusolve-mps exec -- true
    assert_output --partial "run/$OTHER_JOB/state"
    JOB=$OTHER_JOB epilog
    JOB=$((JOB + 2)) prolog 1
    assert_serves 0
}
