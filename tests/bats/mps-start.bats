#!/usr/bin/env bats
# Which jobs get daemons, and what a start that fails leaves.
# shellcheck disable=SC2016 # hostile text must stay text

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 4
}

# assert_skipped TEXT: nothing runs, exec tells the user why, and the epilog tidies up.
assert_skipped() {
    assert_state skipped "$1"
    assert_no_process
    run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial "$1"
    epilog
    assert_nothing_left
}

assert_start_undone() {
    assert_state failed "$1"
    assert_no_process
    assert_equal "$(find run -type s)" ""
    reason=$(gpusolve-mps status --json | jq -r '.jobs[0].reason')
    run -1 task gpusolve-mps exec -- mps-client
    assert_output --partial "$reason"
    epilog
    assert_nothing_left
    assert [ -n "$(kept_logs)" ]
}

# comment_gives STATE COMMENT [VARIABLE=VALUE]
comment_gives() {
    prolog 0 "SLURM_JOB_COMMENT=$2" "${@:3}"
    assert_state "$1"
    epilog
}

@test "each allocated GPU gets one daemon near its cores, and no other GPU gets any" {
    prolog 0,3
    assert_daemons_on 0 3
    buses=(root/sys/bus/pci/devices/*)
    for pair in 0:0 1:3; do
        cores=$(<"${buses[${pair#*:}]}/local_cpulist")
        assert_equal "$(process_field "$(daemon_pid "${pair%:*}")" Cpus_allowed_list)" \
            "$(taskset -c "$cores" sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)"
    done
}

@test "a GPU whose cores are unknown or offline still gets its daemon" {
    buses=(root/sys/bus/pci/devices/*)
    rm "${buses[0]}/local_cpulist"
    echo 1020-1023 >"${buses[1]}/local_cpulist"
    prolog 0,1
    assert_daemons_on 0 1
}

@test "options stand in for the prolog's variables" {
    unset GPUSOLVE_MPS_CONFIG
    gpusolve-mps --config mps.conf start --job "$JOB" --uid "$JOB_UID" --gpus "2,${GPU[3]}"
    assert_daemons_on 2 3
    gpusolve-mps --config mps.conf stop --job "$JOB"
    assert_nothing_left
}

@test "the hooks work through a link" {
    ln -s "$KIT/libexec/gpusolve/prolog.sh" 50-prolog
    ln -s "$KIT/libexec/gpusolve/epilog.sh" 50-epilog
    in_hook SLURM_JOB_GPUS=1 ./50-prolog
    assert_daemons_on 1
    in_hook ./50-epilog
    assert_nothing_left
}

@test "the start waits for a daemon that is slow to listen" {
    mps_fault "$NODE" start-slow "${GPU[1]}"
    prolog 0,1
    control 1 get_server_list
    assert_state running
}

@test "the daemons start side by side" {
    mps_fault "$NODE" start-hang
    mps_set "$NODE" start_timeout 1
    prolog 0,1,2,3
    assert_equal "$(grep -c '^control -d' calls)" 4
    assert_start_undone ""
}

@test "a job without a GPU is left alone" {
    mps_set "$NODE" drain_on_failure yes
    in_hook "$KIT/libexec/gpusolve/prolog.sh"
    prolog ""
    assert_nothing_left
    epilog
    assert_equal "$(<calls)" ""
}

@test "a job opts out with nomps, which never drains" {
    mps_set "$NODE" drain_on_failure yes
    prolog 0 SLURM_JOB_COMMENT=nomps
    assert_skipped nomps
}

@test "a comment is matched by whole words" {
    for comment in "run 3,nomps" "a;nomps;b" $'a\tnomps\nb'; do
        comment_gives skipped "$comment"
    done
    for comment in nompsx no-nomps mps; do
        comment_gives running "$comment"
    done
}

@test "opt-in needs mps in the comment or the constraints" {
    mps_set "$NODE" mode opt-in
    for comment in "" nomps lammps; do
        comment_gives skipped "$comment"
    done
    comment_gives running "long,mps"
    comment_gives running "" "SLURM_JOB_CONSTRAINTS=h100&mps"
    comment_gives skipped "" SLURM_JOB_CONSTRAINTS=lammps
}

@test "mode never starts nothing" {
    mps_set "$NODE" mode never
    prolog 0 SLURM_JOB_COMMENT=mps
    assert_skipped never
}

@test "a hostile comment is only words" {
    mps_set "$NODE" drain_on_failure yes
    for comment in '$(touch marker) `touch marker`; touch marker' $'x\nuid = 0\nstate = failed' \
        '%n%s%s ../../x "\ --config' $'\xff\xfe\e[2J' "$(printf '%0100000d' 0)"; do
        prolog 0 "SLURM_JOB_COMMENT=$comment"
        assert_status ".jobs[0] | .state == \"running\" and .uid == $JOB_UID"
        epilog "SLURM_JOB_COMMENT=$comment"
    done
    assert [ ! -e marker ]
    assert_nothing_left
}

@test "a gres/mps job shares its GPU, so it gets no daemon and never drains" {
    mps_set "$NODE" drain_on_failure yes
    prolog 0 CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50
    assert_skipped shar
}

@test "with shards and no answer from scontrol, the start fails aloud and never drains" {
    echo GresTypes=gpu,shard >slurm.conf
    mps_set "$NODE" drain_on_failure yes
    mps_set "$NODE" scontrol_program "$NODE/absent"
    run -0 prolog 0
    assert_output --regexp "could not start: cannot tell whether the GPU is shared.*scontrol_program"
    assert_state failed "cannot tell"
    run -1 task gpusolve-mps exec --start -- true
    assert_output --partial "cannot tell"
    assert_no_process
    epilog

    run -0 prolog 0 SLURM_JOB_COMMENT=nomps
    assert_output ""
    assert_skipped nomps
}

@test "one daemon that refuses undoes the others, and exec tells the user why" {
    mps_fault "$NODE" start-refuse "${GPU[2]}"
    prolog 0,1,2
    assert_start_undone "refuses to start"
}

@test "a daemon that dies at once fails the start, and its log is kept" {
    mps_fault "$NODE" start-die "${GPU[1]}"
    prolog 0,1
    assert_start_undone ""
    grep -q "fell over" log/*
}

@test "a daemon that never answers fails the start, even if it ignores TERM" {
    be_impatient
    mps_set "$NODE" start_timeout 1
    mps_fault "$NODE" mute "${GPU[0]}"
    mps_fault "$NODE" ignore-term
    prolog 0,1
    assert_start_undone answer
}

@test "a missing control program is recorded or refused, and does not drain" {
    rm bin/nvidia-cuda-mps-control
    run -0 prolog 0
    assert_output --partial nvidia-cuda-mps-control
    run -1 task gpusolve-mps exec -- mps-client
    epilog
    assert_nothing_left
}

@test "drain_on_failure fails the prolog" {
    mps_set "$NODE" drain_on_failure yes
    mps_fault "$NODE" start-refuse "${GPU[1]}"
    run -1 prolog 0,1
    assert_start_undone ""
}

@test "a second start replaces a dead daemon" {
    prolog 0,1
    kill -KILL "$(daemon_pid 1)"
    prolog 0,1
    assert_daemons_on 0 1
    assert_serves 1
}

@test "a second start keeps a running job's daemon, though scontrol or the driver is silent" {
    prolog 0
    attach 0
    echo GresTypes=gpu,shard >slurm.conf
    mps_set "$NODE" scontrol_program /bin/false
    prolog 0
    rm -r root/proc/driver
    mps_fault "$NODE" query-fail
    run -0 prolog 0
    assert_output --partial "keeping its daemons, although"
    assert_state running
    is_alive "$TASK"
}

@test "a start that cannot even be killed is given up, and does not drain for an opt-out" {
    [[ -n ${GPUSOLVE_TEST_FULL:-} ]] || skip "takes a minute; use --full"
    for key in start stop health; do
        mps_set "$NODE" "${key}_timeout" 0.1
    done
    mps_set "$NODE" drain_on_failure yes
    mkdir -m 755 run
    exec 8>"run/$JOB.lock" && flock 8
    set_hook_environment
    mkfifo output
    # shellcheck disable=SC2154 # set just above
    "${hook_environment[@]}" SLURM_JOB_GPUS=0 SLURM_JOB_COMMENT=nomps "$KIT/bin/gpusolve-mps" start \
        &>output 3>&- 4>&- 8>&- &
    exec 7<output
    wait_until grep -q . "/proc/$!/task/$!/children"
    sleep 1
    freeze "$(xargs <"/proc/$!/task/$!/children")"
    assert_regex "$(timeout 100 cat <&7 && echo ended)" "giving up.*ended"
    wait $! || status=$?
    assert_equal "$status" 2
}

@test "a requeued job may come back on other GPUs" {
    prolog 0,1
    prolog 2 SLURM_JOB_RESTART_COUNT=1
    assert_daemons_on 2
}

@test "two starts of one job at once give one set of daemons" {
    prolog 0,1 &
    prolog 0,1
    wait $!
    assert_daemons_on 0 1
}

@test "a start sweeps lost jobs on its own GPUs only, even when it opts out" {
    prolog 0,1
    attach 1
    JOB=$OTHER_JOB JOB_UID=$OTHER_UID prolog 2
    JOB=$((JOB + 2)) prolog 1 SLURM_JOB_COMMENT=nomps
    user_has_no_process
    assert [ ! -e "run/$JOB" ]
    JOB=$OTHER_JOB JOB_UID=$OTHER_UID assert_serves 2
}

@test "a user's process that is named like a slurmstepd does not keep a lost job" {
    prolog 0
    daemon=$(daemon_pid 0)
    install /bin/sleep slurmstepd
    spawn bash -c 'exec -a "$0" ./slurmstepd 120' "slurmstepd: [$JOB.extern]"
    wait_until grep -qx slurmstepd "/proc/$TASK/comm"
    JOB=$OTHER_JOB prolog 0
    has_ended "$daemon"
    JOB=$OTHER_JOB assert_state running
}

@test "the longest runtime_dir serves the longest job id, and one too long is named as the cause" {
    longest=$NODE/$(printf '%0*d' $((65 - ${#NODE} - 1)) 0)
    JOB=$((4200000000 + JOB))
    mps_set "$NODE" runtime_dir "${longest}00"
    prolog 0
    assert_state failed runtime_dir
    assert_no_process

    mps_set "$NODE" runtime_dir "$longest"
    ln -s "$longest" run
    prolog 0
    assert_serves 0
}

@test "a daemon is not immune to the out-of-memory killer, though slurmd is" {
    choom -n -1000 -- true 2>/dev/null || skip "no process can be made immune here"
    in_hook SLURM_JOB_GPUS=0 choom -n -1000 -- "$KIT/libexec/gpusolve/prolog.sh"
    assert_equal "$(<"/proc/$(daemon_pid 0)/oom_score_adj")" 0
}

@test "a daemon leaves Slurm's version 1 cgroups, and no others" {
    [[ -w /sys/fs/cgroup/pids/tasks && -w /sys/fs/cgroup/cpu/tasks ]] ||
        skip "needs version 1 cgroups"
    cgroups=("/sys/fs/cgroup/pids/slurm-$JOB_UID" "/sys/fs/cgroup/cpu/site-$JOB_UID")
    mkdir "${cgroups[@]}"
    run in_hook SLURM_JOB_GPUS=0 sh -c 'echo 0 >"$1/tasks" && echo 0 >"$2/tasks" && exec "$0"' \
        "$KIT/libexec/gpusolve/prolog.sh" "${cgroups[@]}"
    run cat "/proc/$(daemon_pid 0)/cgroup"
    epilog
    for cgroup in "${cgroups[@]}"; do
        wait_until rmdir "$cgroup"
    done
    assert_line --regexp ':pids:/$'
    assert_line --regexp ":cpu[,a-z]*:/site-$JOB_UID$"
}

@test "a daemon gets the devices' group only where the devices need it" {
    chgrp 4321 root/dev/nvidia*
    prolog 0
    assert_equal "$(process_field "$(daemon_pid 0)" Groups)" ""
    epilog
    chmod 660 root/dev/nvidia*
    prolog 0
    assert_equal "$(process_field "$(daemon_pid 0)" Groups)" 4321
    TASK_GID=4321 assert_serves 0
}

@test "a strict umask in the hook does not lock the user out" {
    (umask 077 && prolog 0)
    assert_serves 0
}

@test "the card is only ever queried" {
    prolog "${GPU[0]},$(mps_add_mig "$NODE" 1)"
    attach 0
    epilog
    run -0 grep ^nvidia-smi calls
    run -1 grep -vE '^nvidia-smi( -L| --query-[^ ]+ --format=[^ ]+( -i [^ ]+)?)?$' <<<"$output"
}
