# shellcheck shell=bash
# shellcheck disable=SC2154 # `run` sets output
# Jobs without Slurm: the hooks and tasks are given Slurm's variables by hand. Load mps.bash first.
# A test's setup calls new_node. The functions act for $JOB of $JOB_UID on $NODE, so
# `JOB=$OTHER_JOB prolog 1` starts a second job.

DAEMON_GID=$(getent group gpusolve-mps | cut -d : -f 3 | grep . || echo 65529)
# By preference the distribution's, which every user can run.
PYTHON=$(PATH=/usr/bin:$PATH command -v python3)

setup_file() {
    ((EUID == 0)) || skip "the hooks must run as root"
    KIT=$(mps_make_folder)
    export KIT PATH=$KIT/bin:$PATH
    mps_install_kit "$KIT"
    install -m 644 "$MPS_SUPPORT/mps_probe.py" "$KIT"
}

teardown_file() {
    [[ -z ${KIT:-} ]] || rm -rf "$KIT"
}

# new_node COUNT [MINOR...]: stand-ins. With `--real` first, NVIDIA's programs if mps_is_real.
# Each test gets a copy of the node that the file's first test asked for.
new_node() {
    local template=$KIT/template
    NODE=$KIT/$BATS_TEST_NUMBER
    umask 022
    if [[ $1 == --real ]]; then
        [[ -e $template/mps.conf ]] || mps_make_node "$template" "${@:2}"
    else
        [[ -e $template/mps.conf ]] || mps_make_standin_node "$template" "$@"
    fi
    cp -a "$template" "$NODE"
    sed -i "s|$template|$NODE|" "$NODE/mps.conf"
    mapfile -t GPU <"$NODE/uuids"
    # Far from the ids of real accounts and jobs, and from those of another run of the tests.
    JOB=$((40000000 + RANDOM * 100)) JOB_UID=$((3000000 + RANDOM * 2))
    # shellcheck disable=SC2034
    OTHER_JOB=$((JOB + 1)) OTHER_UID=$((JOB_UID + 1))
    mkdir -m 1777 "$NODE/tmp"
    printf '%s\n' ClusterName=test GresTypes=gpu >"$NODE/slurm.conf"
    export GPUSOLVE_MPS_CONFIG=$NODE/mps.conf
    cd "$NODE" || return
}

# configure_slurm GRES GRES_CONF_LINE...: what the real slurmd -G needs. GRES is node7's Gres=.
# No controller answers.
configure_slurm() {
    PATH=$PATH:/usr/sbin command -v slurmd >/dev/null || skip "slurmd is not installed"
    sed -i '/^\(AuthType\|Slurmctld[A-Za-z]*\|Message[A-Za-z]*\|NodeName\|PluginDir\|Slurmd[A-Za-z]*\)=/d' "$NODE/slurm.conf"
    printf '%s\n' SlurmctldHost=localhost "SlurmdLogFile=$NODE/slurmd.log" \
        "SlurmdSpoolDir=$NODE/tmp" AuthType=auth/none \
        "SlurmctldPort=$(probe free_port)" MessageTimeout=1 \
        "NodeName=node7 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Gres=$1" \
        ${SLURM_PLUGIN_DIR:+"PluginDir=$SLURM_PLUGIN_DIR"} >>"$NODE/slurm.conf"
    printf '%s\n' "${@:2}" >"$NODE/gres.conf"
    echo CgroupPlugin=cgroup/v1 >"$NODE/cgroup.conf"
}

# For tests that wait for a stop to turn to force.
be_impatient() {
    mps_set "$NODE" stop_timeout 0.2
}

teardown() {
    local pid
    [[ -n ${NODE:-} ]] || return 0
    thaw
    for pid in $(jobs -p); do
        end_task "$pid" KILL 2>/dev/null || true
    done
    cd / && mps_remove_node "$NODE"
}

# Sets `hook_environment` to a command prefix. Slurm gives a hook no PATH.
set_hook_environment() {
    hook_environment=(env -i "GPUSOLVE_MPS_CONFIG=$GPUSOLVE_MPS_CONFIG"
        "SLURM_CONF=$NODE/slurm.conf" SLURMD_NODENAME=node7
        "SLURM_JOB_ID=$JOB" "SLURM_JOB_UID=$JOB_UID" "SLURM_JOB_GID=$JOB_UID")
}

# in_hook [VARIABLE=VALUE]... COMMAND...
in_hook() {
    set_hook_environment
    timeout 60 "${hook_environment[@]}" "$@"
}

# prolog GPUS [VARIABLE=VALUE]...
prolog() {
    in_hook "SLURM_JOB_GPUS=$1" "${@:2}" "$KIT/libexec/gpusolve/prolog.sh"
}

# shellcheck disable=SC2120 # the tests pass variables
epilog() {
    in_hook "$@" "$KIT/libexec/gpusolve/epilog.sh"
}

# Sets `task_environment` to a command prefix, which keeps the pid.
set_task_environment() {
    task_environment=(setpriv --reuid "$JOB_UID" --regid "${TASK_GID:-$JOB_UID}" --clear-groups
        env -i "PATH=$KIT/bin:$NODE/bin:/usr/bin:/bin" "GPUSOLVE_MPS_CONFIG=$GPUSOLVE_MPS_CONFIG"
        "GPUSOLVE_MPS_TMPDIR=$NODE/tmp" "SLURM_JOB_ID=$JOB"
        ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"})
}

# task [VARIABLE=VALUE]... COMMAND...: runs as the job's user.
task() {
    set_task_environment
    timeout 60 "${task_environment[@]}" "$@"
}

# With a daemon's own ids. Root in a container may lack the right to look into one.
as_daemon() {
    TASK_GID=$DAEMON_GID task "$@"
}

# rank RANK COUNT [VARIABLE=VALUE]... COMMAND...: a task that mpirun started.
rank() {
    task "OMPI_COMM_WORLD_LOCAL_RANK=$1" "OMPI_COMM_WORLD_"{LOCAL_,}"SIZE=$2" "${@:3}"
}

# The index of the GPU that a command's client attaches to.
gpu_of() {
    local line index
    line=$("$@" -- mps-client)
    for index in "${!GPU[@]}"; do
        [[ $line != "mps=1 gpu=${GPU[index]}" ]] || line=$index
    done
    echo "$line"
}

# map_of COUNT [VARIABLE=VALUE]... COMMAND...: each rank's GPU.
map_of() {
    local number
    for ((number = 0; number < $1; number++)); do
        gpu_of rank "$number" "$@"
    done | xargs
}

# srun_task RANK COUNT [VARIABLE=VALUE]... COMMAND...
srun_task() {
    task SLURM_STEP_ID=0 SLURM_STEPID=0 SLURM_NODEID=0 "SLURM_LOCALID=$1" "SLURM_PROCID=$1" \
        "SLURM_STEP_NUM_TASKS=$2" "SLURM_STEP_TASKS_PER_NODE=$2" "${@:3}"
}

# Starts a task in the background, and sets TASK to its pid. It prints to $NODE/out.PID.
spawn() {
    set_task_environment
    (exec "${task_environment[@]}" "$@" </dev/null >"$NODE/out.$BASHPID" 2>&1 3>&- 4>&-) &
    TASK=$!
}

# assert_prints PID LINE: waits for a spawned task's first output.
assert_prints() {
    wait_until test -s "$NODE/out.$1"
    assert_equal "$(<"$NODE/out.$1")" "$2"
}

# attach INDEX: leaves a client, $TASK, attached to that GPU's daemon.
attach() {
    spawn "CUDA_VISIBLE_DEVICES=${GPU[$1]}" gpusolve-mps exec -- mps-client 120
    assert_prints "$TASK" "mps=1 gpu=${GPU[$1]}"
}

# assert_serves INDEX
assert_serves() {
    run -0 task "CUDA_VISIBLE_DEVICES=${GPU[$1]}" gpusolve-mps exec -- mps-client
    assert_output "mps=1 gpu=${GPU[$1]}"
}

# start_step JOB: sets STEP to a process of root's that looks like the job's slurmstepd.
start_step() {
    [[ -e slurmstepd ]] || install /bin/sleep slurmstepd
    (exec -a "slurmstepd: [$1.extern]" ./slurmstepd 120 </dev/null &>/dev/null 3>&- 4>&-) &
    STEP=$!
    wait_until grep -qx slurmstepd "/proc/$STEP/comm"
}

end_task() {
    kill -"${2:-TERM}" "$1"
    wait "$1" 2>/dev/null || true
}

# These three take N, for the job's N-th GPU, and do not rely on gpusolve-mps.
pipe_directory() {
    echo "$NODE/run/$JOB/mps/pipe$1"
}

daemon_pid() {
    tr -dc 0-9 <"$(pipe_directory "$1")/nvidia-cuda-mps-control.pid"
}

# control N COMMAND
control() {
    CUDA_MPS_PIPE_DIRECTORY=$(pipe_directory "$1") \
        timeout 20 "$NODE/bin/nvidia-cuda-mps-control" <<<"$2"
}

# process_field PID NAME: a line of /proc/PID/status, with single spaces.
process_field() {
    sed -n "s/^$2:\s*//p" "/proc/$1/status" | xargs
}

# A process lives while any of its threads does.
is_alive() {
    grep -qs '^State:\s*[^ZX[:space:]]' /proc/"$1"/task/*/status
}

has_ended() {
    ! is_alive "$1"
}

# The live processes of the job's user, daemons included.
user_processes() {
    local pid
    grep -ls "^Uid:\s*$JOB_UID\s" /proc/[0-9]*/status | cut -d / -f 3 | while read -r pid; do
        has_ended "$pid" || echo "$pid"
    done
}

user_has_no_process() {
    [[ -z $(user_processes) ]]
}

assert_no_process() {
    assert_equal "$(user_processes; mps_processes "$NODE")" ""
}

job_cgroups() {
    find /sys/fs/cgroup -maxdepth 4 -type d -name "*$JOB*" 2>/dev/null || true
}

assert_nothing_left() {
    assert_no_process
    assert_equal "$(find "$NODE/run" -mindepth 1 2>/dev/null; job_cgroups)" ""
}

# assert_status FILTER: jq's filter is true of what root sees.
assert_status() {
    local json
    json=$(gpusolve-mps status --json)
    jq -e "$1" <<<"$json" >/dev/null || fail "not true: $1"$'\n'"of: $json"
}

# assert_state STATE [TEXT]: the job's state, and a part of its recorded reason.
assert_state() {
    assert_status ".jobs[] | select(.job == \"$JOB\") |
        .state == \"$1\" and (.reason // \"\" | contains(\"${2:-}\"))"
}

# assert_daemons_on INDEX...: the GPUs that the job's daemons were really given, in order.
assert_daemons_on() {
    local index found=() expected=()
    for index; do
        expected+=("${GPU[index]}")
        found+=("$(as_daemon sed -zn 's/^CUDA_VISIBLE_DEVICES=//p' \
            "/proc/$(daemon_pid ${#found[@]})/environ" | tr -d '\0')")
    done
    assert_equal "${found[*]}" "${expected[*]}"
    assert_equal "$(user_processes | wc -l)" $#
}

kept_logs() {
    find "$NODE/log" -name "job-$JOB-*.log" 2>/dev/null || true
}

assert_log_kept() {
    assert_equal "$(kept_logs | wc -l)" 1
}

probe() {
    "$PYTHON" "$KIT/mps_probe.py" "$@"
}

require_acls() {
    probe acls "$NODE/tmp" || skip "this file system has no ACLs"
}

require_mount_namespace() {
    unshare --mount mount -t tmpfs none "$NODE/tmp" 2>/dev/null || skip "cannot mount here"
}

# A process in a frozen version 1 cgroup survives KILL, as one that is stuck in the driver does.
freeze() {
    FREEZER=/sys/fs/cgroup/freezer/gpusolve-test-$JOB_UID
    mkdir "$FREEZER" 2>/dev/null || skip "needs the freezer of version 1 cgroups"
    echo "$1" >"$FREEZER/cgroup.procs"
    echo FROZEN >"$FREEZER/freezer.state"
    wait_until grep -q FROZEN "$FREEZER/freezer.state"
}

thaw() {
    local thread
    [[ -d ${FREEZER:-} ]] || return 0
    echo THAWED >"$FREEZER/freezer.state"
    for thread in $(<"$FREEZER/tasks"); do
        echo "$thread" 2>/dev/null >"$FREEZER/../tasks" || true
    done
    wait_until rmdir "$FREEZER" 2>/dev/null
}
