# shellcheck shell=bash
# A real one-node Slurm on loopback, private to one test file. Load common.bash first.
#
#   setup_file() { slurm_start "$BATS_FILE_TMPDIR"; }    further arguments are slurm.conf lines
#   teardown_file() { slurm_stop; }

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

slurm_free_ports() {
    "${GPUSOLVE_TEST_PYTHON:-python3}" -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(s.getsockname()[1] for s in sockets))'
}

slurm_write_config() {
    local root=$SLURM_TEST_ROOT node controller_port node_port
    node=$(hostname -s)
    read -r controller_port node_port < <(slurm_free_ports)
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$root/munge.socket
SlurmUser=root
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
LaunchParameters=use_interactive_step
MpiDefault=none
ReturnToService=2
${SLURM_PLUGIN_DIR:+PluginDir=$SLURM_PLUGIN_DIR}
NodeName=$node NodeAddr=127.0.0.1 CPUs=$SLURM_TEST_CPUS
PartitionName=test Nodes=ALL Default=YES State=UP
CONF
    printf '%s\n' "$@" >>"$SLURM_CONF"
    echo CgroupPlugin=cgroup/v1 >"$root/cgroup.conf"
}

# Bats waits for whatever holds its descriptors 3 and 4.
slurm_run_daemon() {
    PATH=$PATH:/usr/sbin "$@" </dev/null >"$SLURM_TEST_ROOT/$1.log" 2>&1 3>&- 4>&- &
    export SLURM_TEST_PIDS="$! ${SLURM_TEST_PIDS:-}"
}

slurm_is_idle() {
    [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]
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
    mkdir -p "$root"/{state,spool}
    slurm_write_config "$@"

    (umask 077 && head -c 1024 /dev/urandom >"$root/munge.key")
    slurm_run_daemon munged --foreground --force --key-file="$root/munge.key" \
        --socket="$root/munge.socket" --pid-file="$root/munged.pid" --seed-file="$root/munge.seed"
    wait_until test -S "$root/munge.socket" &&
        slurm_run_daemon slurmctld -D &&
        slurm_run_daemon slurmd -D &&
        wait_until slurm_is_idle && return
    tail -n 20 "$root"/*.log >&2
    return 1
}

slurm_stop() {
    local pid
    [[ -n ${SLURM_TEST_PIDS:-} ]] || return 0
    if ! slurm_is_idle; then
        scancel --partition=test && wait_until slurm_is_idle
    fi
    for pid in $SLURM_TEST_PIDS; do
        kill "$pid" 2>/dev/null || continue
        wait_until slurm_has_ended "$pid" || kill -KILL "$pid"
    done
    unset SLURM_TEST_PIDS
}
