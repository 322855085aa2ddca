# shellcheck shell=bash
# Nodes for the tests of gpusolve-mps. Needs root and cc. NODE is a node's folder.
#
#   mps_make_folder                 prints a new, short folder that every user can enter
#   mps_is_real                     whether NVIDIA's own programs are used: GPUSOLVE_TEST_REAL_MPS
#                                   is 1, or is unset on a machine that has them and a GPU
#   mps_make_node NODE COUNT        COUNT stand-in GPUs or, if mps_is_real, the first real one
#   mps_make_standin_node NODE COUNT [MINOR...]   always stand-ins; minors in PCI order, from 0
#   mps_install_kit PREFIX          copies bin/gpusolve-mps and libexec/gpusolve/{prolog,
#                                   task-prolog,epilog}.sh, for root to own and users to reach
#   mps_set NODE KEY [VALUE]        sets a key of NODE/mps.conf, or removes it
#   mps_uuid NODE INDEX             a GPU's UUID, in PCI order; NODE/uuids has them all
#   mps_add_mig NODE INDEX          adds a MIG instance to a stand-in GPU, and prints its UUID
#   mps_fault NODE NAME [UUID]      sets a fault, for one GPU or for all; it acts at once
#   mps_clear_faults NODE [UUID]
#   mps_processes NODE              the pids of the node's live daemons, servers and clients
#   mps_remove_node NODE            stops its jobs, kills what is left of it, and removes it
#
# NODE holds mps.conf, run/ and log/ (made by the kit), bin/ and, with stand-ins, root/ (the
# system_root; the first half of its GPUs is near the first half of our cores) and `calls`, with a
# line for each call, command and TERM. bin/mps-client [SECONDS] stands for any CUDA program: it
# prints "mps=0|1 gpu=UUID" and idles. Faults, which only stand-ins have:
#
#   start-refuse, start-hang   -d exits with 1, or never returns
#   start-die, start-slow      -d succeeds, but the daemon dies, or listens only after 0.4 s
#   log-flood                  a new daemon logs 800 kB
#   busy                       the daemon turns two of three callers away
#   mute                       the daemon answers nothing
#   ignore-quit, ignore-term   the daemon stays after quit; daemon, server and nvidia-smi after TERM
#   terminate-refuse           terminate_client fails
#   server-refuse              a new server exits with 1, and its client gets error 805
#   server-fault               the server's status is FAULT, and a new one logs a fatal error
#   server-stays               the server outlives quit
#   server-zombie, client-zombie   a new one becomes a zombie whose thread holds the GPU
#   client-ignore-term
#   health-fail, health-hang   nvidia-smi without arguments; for the whole node only
#   query-fail, query-hang     nvidia-smi with arguments; likewise

MPS_SUPPORT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=install/gpu.bash
source "$MPS_SUPPORT/../../install/gpu.bash"

mps_make_folder() {
    local folder
    folder=$(mktemp -d /tmp/mps.XXXXXX) && chmod 755 "$folder" && echo "$folder"
}

mps_real_control_program() {
    PATH=$PATH:/usr/local/nvidia/bin command -v nvidia-cuda-mps-control
}

if [[ -z ${GPUSOLVE_TEST_REAL_MPS:-} ]]; then
    export GPUSOLVE_TEST_REAL_MPS=0
    if mps_real_control_program >/dev/null && has_gpu; then
        GPUSOLVE_TEST_REAL_MPS=1
    fi
fi

mps_is_real() {
    [[ $GPUSOLVE_TEST_REAL_MPS == 1 ]]
}

# mps_compile NAME SOURCE...: prints the program's path. It is built once in a run of Bats.
mps_compile() {
    local program=${MPS_BUILD_FOLDER:-$BATS_RUN_TMPDIR}/$1
    if [[ ! -x $program ]]; then
        cc -std=c11 -Wall -Wextra -pthread -o "$program.$BASHPID" "${@:2}" -ldl &&
            mv "$program.$BASHPID" "$program" || return
    fi
    echo "$program"
}

mps_make_node() {
    if mps_is_real; then
        mps_make_real_node "$1"
    else
        mps_make_standin_node "$@"
    fi
}

mps_make_real_node() (
    local node=$1 client control PATH=$PATH:/usr/local/nvidia/bin
    umask 022
    client=$(mps_compile real-client "$MPS_SUPPORT/nvidia/real/client.c") &&
        control=$(mps_real_control_program) &&
        install -D "$client" "$node/bin/mps-client" &&
        ln -s "$control" "$(command -v nvidia-smi)" "$node/bin" &&
        nvidia-smi --query-gpu=uuid --format=csv,noheader -i 0 >"$node/uuids" || return
    printf '%s\n' "control_program = $control" "runtime_dir = $node/run" "log_dir = $node/log" \
        "stop_timeout = 5" "health_timeout = 30" >"$node/mps.conf"
)

# Prints the cores that this process may use, one a line.
mps_cores() {
    local range ranges
    IFS=, read -ra ranges < <(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
    for range in "${ranges[@]}"; do
        seq "${range%-*}" "${range#*-}"
    done
}

# Slurm wants a device, but one cannot be opened on a file system that is mounted nodev.
mps_make_device() {
    mknod -m 666 "$1" c 1 3 2>/dev/null && [[ -w $1 ]] && { : <"$1"; } 2>/dev/null && return
    rm -f "$1" && install -m 666 /dev/null "$1"
}

# mps_make_gpu NODE INDEX MINOR CORE...
mps_make_gpu() {
    local root=$1/root bus uuid IFS=,
    printf -v bus '0000:%02x:00.0' $((0x3b + 11 * $2))
    uuid=GPU-$(</proc/sys/kernel/random/uuid)
    mkdir -p "$root"/{proc/driver/nvidia/gpus,sys/bus/pci/devices}/"$bus"
    printf '%s: \t %s\n' Model "NVIDIA H100 80GB HBM3" "GPU UUID" "$uuid" "Bus Type" PCIe \
        "Bus Location" "$bus" "Device Minor" "$3" >"$root/proc/driver/nvidia/gpus/$bus/information"
    echo "${*:4}" >"$root/sys/bus/pci/devices/$bus/local_cpulist"
    echo "$uuid" >>"$1/uuids"
    mps_make_device "$root/dev/nvidia$3"
}

mps_make_standin_node() (
    local node=$1 count=$2 minors=("${@:3}") program name index cores half near
    umask 022
    program=$(mps_compile stand-in "$MPS_SUPPORT"/nvidia/*.c) || return
    mkdir -p "$node"/{bin,faults,mig,root/dev,root/proc/driver/nvidia/gpus}
    install "$program" "$node/bin/mps-client" || return
    for name in nvidia-cuda-mps-control nvidia-cuda-mps-server nvidia-smi; do
        ln "$node/bin/mps-client" "$node/bin/$name"
    done
    install -m 666 /dev/null "$node/calls"
    echo "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06" \
        >"$node/root/proc/driver/nvidia/version"
    mps_make_device "$node/root/dev/nvidiactl"

    mapfile -t cores < <(mps_cores)
    half=$((${#cores[@]} / 2))
    for ((index = 0; index < count; index++)); do
        near=("${cores[@]:half}")
        ((half == 0 || 2 * index >= count)) || near=("${cores[@]:0:half}")
        mps_make_gpu "$node" "$index" "${minors[index]:-$index}" "${near[@]}" || return
    done
    printf '%s\n' "control_program = $node/bin/nvidia-cuda-mps-control" "system_root = $node/root" \
        "runtime_dir = $node/run" "log_dir = $node/log" "start_timeout = 5" "stop_timeout = 1" \
        "health_timeout = 5" >"$node/mps.conf"
)

mps_install_kit() {
    local program hooks=("$MPS_SUPPORT"/../../{prolog,epilog}/*.sh)
    program=$(command -v gpusolve-mps) || { echo "gpusolve-mps is not on PATH" >&2 && return 1; }
    install -D "$program" "$1/bin/gpusolve-mps" && install -D -t "$1/libexec/gpusolve" "${hooks[@]}"
}

mps_set() {
    sed -i "/^$2 =/d" "$1/mps.conf"
    (($# < 3)) || echo "$2 = $3" >>"$1/mps.conf"
}

mps_uuid() {
    sed -n "$(($2 + 1))p" "$1/uuids"
}

mps_add_mig() (
    local driver=$1/root/proc/driver/nvidia gpu minor
    umask 022
    gpu=$(mps_uuid "$1" "$2")
    minor=$(sed -n 's/^Device Minor:\s*//p' "$(grep -l "$gpu" "$driver"/gpus/*/information)")
    echo "MIG-$(</proc/sys/kernel/random/uuid)" | tee -a "$1/mig/$gpu"
    mkdir -p "$driver/capabilities/gpu$minor/mig/gi$(wc -l <"$1/mig/$gpu")"
)

mps_fault() {
    : >"$1/faults/$2${3:+@$3}"
}

mps_clear_faults() {
    rm -f "$1"/faults/*"${2:+@$2}"
}

# By thread, since a zombie's own entries say nothing. The real programs lie outside the node, and
# are known by their pipe directory.
mps_processes() {
    {
        find /proc/[0-9]*/task/*/exe -maxdepth 0 -lname "$1/bin/*"
        [[ -d $1/root ]] || grep -lzF "CUDA_MPS_PIPE_DIRECTORY=$1/" /proc/[0-9]*/environ
    } 2>/dev/null | cut -d / -f 3 | sort -un
}

mps_remove_node() {
    local node=${1:?} state pid
    mps_clear_faults "$node"
    for state in "$node"/run/*/state; do
        [[ -e $state ]] || continue
        state=${state%/state}
        gpusolve-mps --config "$node/mps.conf" stop --job "${state##*/}" || true
    done
    for pid in $(mps_processes "$node"); do
        kill -KILL "$pid" 2>/dev/null || true
    done
    rm -rf "$node"
}
