# shellcheck shell=bash
# A real Slurm on loopback, private to one test file. Load common.bash first.
#
#   setup_file() { slurm_start "$BATS_FILE_TMPDIR"; }    further arguments are slurm.conf lines
#   teardown_file() { slurm_stop; }
#
# It has one node, named as the host, unless SLURM_TEST_NODES names others. SLURM_TEST_GRES has a
# word for each, such as gpu:2, for which the caller writes FOLDER/slurm/gres.conf first.

SLURM_TEST_CPUS=8

# Prints why no cluster can be started here, and fails, if that is so.
slurm_available() {
    local program
    for program in munged slurmctld slurmd srun sbatch salloc sinfo; do
        if ! PATH=$PATH:/usr/sbin command -v "$program" >/dev/null; then
            echo "$program is not installed"
            return 1
        fi
    done
    if ((EUID != 0)); then
        echo "slurmd must run as root"
        return 1
    fi
}

# slurm_free_ports COUNT
slurm_free_ports() {
    "${GPUSOLVE_TEST_PYTHON:-python3}" -c '
import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(s.getsockname()[1] for s in sockets))' "$1"
}

slurm_write_config() {
    local root=$SLURM_TEST_ROOT nodes gres ports i
    read -ra gres <<<"${SLURM_TEST_GRES:-}"
    read -ra nodes <<<"$SLURM_TEST_NODES"
    read -ra ports < <(slurm_free_ports $((${#nodes[@]} + 1)))
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
# The hooks know a job by its id, also in another test's cluster. No two have the same port.
FirstJobId=${ports[-1]}000
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=${ports[-1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$root/munge.socket
SlurmUser=root
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool/%n
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd-%n.pid
TmpFS=$root/tmp-%n
SlurmdLogFile=$root/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,bf_interval=1
LaunchParameters=use_interactive_step
MpiDefault=none
ReturnToService=2
${SLURM_PLUGIN_DIR:+PluginDir=$SLURM_PLUGIN_DIR}
CONF
    for i in "${!nodes[@]}"; do
        mkdir -p "$root/spool/${nodes[i]}"
        mkdir -m 1777 "$root/tmp-${nodes[i]}"
        echo "NodeName=${nodes[i]} NodeHostname=$(hostname -s) NodeAddr=127.0.0.1" \
            "Port=${ports[i]} CPUs=$SLURM_TEST_CPUS ${gres[i]:+Gres=${gres[i]}}"
    done >>"$SLURM_CONF"
    printf '%s\n' "PartitionName=test Nodes=ALL Default=YES State=UP" "$@" >>"$SLURM_CONF"
    echo CgroupPlugin=cgroup/v1 >"$root/cgroup.conf"
}

# Bats waits for whatever holds its descriptors 3 and 4.
slurm_run_daemon() {
    PATH=$PATH:/usr/sbin "$@" </dev/null >>"$SLURM_TEST_ROOT/$1.log" 2>&1 3>&- 4>&- &
    export SLURM_TEST_PIDS="$! ${SLURM_TEST_PIDS:-}"
}

slurm_run_nodes() {
    local node
    for node in $SLURM_TEST_NODES; do
        slurm_run_daemon slurmd -D -N "$node"
    done
}

slurm_is_idle() {
    [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]
}

slurm_has_no_jobs() {
    [[ -z $(squeue --noheader) ]]
}

slurm_has_ended() {
    [[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

slurm_start() {
    local root=$1/slurm variable
    shift
    # The tests may themselves run in a job of the site's cluster.
    for variable in "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}" "${!SALLOC_@}"; do
        [[ $variable == SLURM_PLUGIN_DIR || $variable == SLURM_TEST_* ]] || unset "$variable"
    done
    export SLURM_TEST_ROOT=$root SLURM_CONF=$root/slurm.conf
    export SLURM_TEST_NODES=${SLURM_TEST_NODES:-$(hostname -s)}
    mkdir -p "$root/state"
    slurm_write_config "$@"

    (umask 077 && head -c 1024 /dev/urandom >"$root/munge.key")
    slurm_run_daemon munged --foreground --force --key-file="$root/munge.key" \
        --socket="$root/munge.socket" --pid-file="$root/munged.pid" --seed-file="$root/munge.seed"
    wait_until test -S "$root/munge.socket" &&
        slurm_run_daemon slurmctld -D &&
        slurm_run_nodes &&
        wait_until slurm_is_idle && return
    tail -n 20 "$root"/*.log >&2
    return 1
}

slurm_stop() {
    local pid
    [[ -n ${SLURM_TEST_PIDS:-} ]] || return 0
    if ! slurm_has_no_jobs; then
        scancel --partition=test && wait_until slurm_has_no_jobs
    fi
    for pid in $SLURM_TEST_PIDS; do
        kill "$pid" 2>/dev/null || continue
        wait_until slurm_has_ended "$pid" || kill -KILL "$pid"
    done
    unset SLURM_TEST_PIDS
}
