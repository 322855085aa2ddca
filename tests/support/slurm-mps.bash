# shellcheck shell=bash
# shellcheck disable=SC2154 # `run` sets output
# A real Slurm with our hooks, Lmod and two unprivileged users. Load common, command, mps and slurm
# first. This file defines setup, teardown and teardown_file; setup_file is:
#
#   cluster_is_possible || return 0
#   cluster_prepare
#   mps_make_standin_node "$CLUSTER/node1" 4      and so on, for each node
#   SLURM_TEST_GRES=... cluster_start GRES_CONF_LINE...
#
# Each test runs in an empty folder that both users can write, where a job's output is ID.out.

OWNER=nobody
# shellcheck disable=SC2034 # for the tests
OTHER_USER=daemon

cluster_obstacle() {
    if [[ -z ${GPUSOLVE_ROOT:-} ]]; then
        echo "needs an installed tree"
    elif ! command -v mpirun >/dev/null; then
        echo "mpirun is not installed"
    elif [[ $(ldd "$GPUSOLVE_ROOT/bin/gpusolve") != *libmpi* ]]; then
        echo "built without MPI"
    else
        slurm_available || true
    fi
}

# Bats 1.8 cannot skip in setup_file, so setup does, for the reason in CLUSTER_OBSTACLE.
cluster_is_possible() {
    CLUSTER_OBSTACLE=${CLUSTER_OBSTACLE:-$(cluster_obstacle)}
    export CLUSTER_OBSTACLE
    [[ -z $CLUSTER_OBSTACLE ]]
}

cluster_prepare() {
    umask 022
    CLUSTER=$(mps_make_folder)
    export CLUSTER
    mkdir "$CLUSTER"/{bin,slurm,hooks,work}
    # The tree under test may lie where only its builder can reach it.
    cp -R "$GPUSOLVE_ROOT/." "$CLUSTER/module"
    chmod -R a+rX,go-w "$CLUSTER/module"
    install -D -t "$CLUSTER/module/libexec/gpusolve" "$GPUSOLVE_TEST_SOURCE"/{prolog,epilog}/*.sh
    as_user "$CLUSTER/module/bin/gpusolve" --version ||
        CLUSTER_OBSTACLE="other users cannot read the libraries that gpusolve was linked with"
}

# write_script FILE: from standard input.
write_script() {
    { printf '%s\n' '#!/bin/bash' 'set -e' && cat; } >"$1"
    chmod 755 "$1"
}

# cluster_write_wrappers NODE: the nodes share one file system, so these give each its own config,
# as /etc would. NODE is its folder, as a hook's shell finds it.
cluster_write_wrappers() {
    local hook config="GPUSOLVE_MPS_CONFIG=$1/mps.conf" installed=$CLUSTER/module/libexec/gpusolve
    mkdir "$CLUSTER"/{prolog,epilog,task-prolog}.d
    # Slurm drains the node if a hook's pattern matches nothing.
    ln -s /bin/true "$CLUSTER/prolog.d/always"
    ln -s /bin/true "$CLUSTER/epilog.d/always"
    for hook in prolog epilog task-prolog; do
        write_script "$CLUSTER/hooks/$hook" <<<"$config exec $installed/$hook.sh"
    done
    write_script "$CLUSTER/bin/task-prolog" <<END
echo "export $config"
echo "export GPUSOLVE_MPS_TMPDIR=$1/tmp"
[[ ! -e $CLUSTER/task-prolog.d/gpusolve ]] || exec $CLUSTER/task-prolog.d/gpusolve
END
    write_script "$CLUSTER/bin/mps-client" <<<"exec $1/bin/mps-client \"\$@\""
}

# Stand-in GPUs cannot compute. So `gpusolve solve` uses the CPU, and a stand-in client that lives
# as long as it does takes the place of its CUDA context.
cluster_solve_on_cpu() {
    mv "$CLUSTER"/module/bin/gpusolve{,-itself}
    write_script "$CLUSTER/module/bin/gpusolve" <<'END'
if [[ $1 == solve ]]; then
    read -r client < <(exec setpriv --pdeathsig KILL "${0%/module/*}/bin/mps-client" 300)
    echo "$client"
    set -- "$@" --backend cpu
fi
exec "$0-itself" "$@"
END
}

cluster_start() {
    local node nodes=("$CLUSTER"/node*)
    for node in "${nodes[@]}"; do
        mkdir -m 1777 "$node/tmp"
        cp "$node"/mps.conf{,.first}
    done
    [[ ! -d ${nodes[0]}/root ]] || cluster_solve_on_cpu
    if ((${#nodes[@]} == 1)); then
        cluster_write_wrappers "${nodes[0]}"
    else
        cluster_write_wrappers "$CLUSTER/\$SLURMD_NODENAME"
        export SLURM_TEST_NODES=${nodes[*]##*/}
        # Open MPI's shared memory would clash between nodes that are one host.
        export OMPI_MCA_pml=${OMPI_MCA_pml:-ob1} OMPI_MCA_btl=self,tcp
        export OMPI_MCA_{btl,oob}_tcp_if_include=lo
    fi
    printf '%s\n' "$@" >"$CLUSTER/slurm/gres.conf"
    SLURM_TEST_CPUS=16 slurm_start "$CLUSTER" "GresTypes=${CLUSTER_GRES_TYPES:-gpu}" \
        "Prolog=$CLUSTER/prolog.d/*" "Epilog=$CLUSTER/epilog.d/*" PrologFlags=Alloc \
        "TaskProlog=$CLUSTER/bin/task-prolog" KillWait=10 EpilogMsgTime=1 ${CLUSTER_SETTING:+"$CLUSTER_SETTING"}
}

teardown_file() {
    local node
    [[ -n ${CLUSTER:-} ]] || return 0
    slurm_stop
    for node in "$CLUSTER"/node*; do
        mps_remove_node "$node"
    done
    rm -rf "$CLUSTER"
}

enable_hook() {
    ln -sf "$CLUSTER/hooks/$1" "$CLUSTER/$1.d/gpusolve"
}

disable_hooks() {
    local hook
    for hook; do
        rm "$CLUSTER/$hook.d/gpusolve"
    done
}

setup() {
    [[ -z $CLUSTER_OBSTACLE ]] || skip "$CLUSTER_OBSTACLE"
    enable_hook prolog
    enable_hook epilog
    mkdir -m 777 "$CLUSTER/work/$BATS_TEST_NUMBER" && cd "$CLUSTER/work/$BATS_TEST_NUMBER" || return
}

# Bats shows what this prints only if the test failed.
teardown() {
    local node
    [[ -z $CLUSTER_OBSTACLE ]] || return 0
    squeue --states=all --sort=-i | head -n 5
    sinfo --list-reasons
    tail -n 20 ./*.out "$CLUSTER"/node*/log/* 2>/dev/null || true
    grep -h error "$CLUSTER"/slurm/slurmd-*.log | tail -n 10
    for node in "$CLUSTER"/node*; do
        mps_clear_faults "$node"
        cp "$node"/mps.conf{.first,}
    done
    scancel --partition=test
    wait_until slurm_has_no_jobs
    for node in "$CLUSTER"/node*; do
        [[ ! -d $node/root ]] || mps_processes "$node" | xargs -r kill -KILL || true
    done
    rm -f "$CLUSTER"/*.d/{gpusolve,*-site}
    rm -rf "$CLUSTER"/node*/{tmp,log}/*
    for node in $(sinfo --noheader --states=drain --Node --format=%N); do
        scontrol update "NodeName=$node" State=resume
    done
}

# as_user [NAME=VALUE]... COMMAND...: as OWNER, after a login in which no module is loaded.
as_user() {
    local name kept=()
    for name in LD_LIBRARY_PATH SLURM_CONF "${!OMPI_@}" "${!OPAL_@}" "${!PMIX_@}" "${!PRTE_@}" \
        "${!UCX_@}"; do
        [[ -z ${!name:-} ]] || kept+=("$name=${!name}")
    done
    setpriv --reuid="$OWNER" --regid="$(id -g "$OWNER")" --clear-groups env -i "${kept[@]}" \
        "PATH=$CLUSTER/bin:$PATH" "HOME=$PWD" "BASH_ENV=$(lmod_init_script)" LMOD_IGNORE_CACHE=1 \
        "MODULEPATH=$CLUSTER/module/modulefiles" "$@" </dev/null
}

# submit SBATCH_ARGUMENT...: sets `job`.
submit() {
    job=$(as_user sbatch --parsable --output=%j.out "$@")
}

# submit_script SBATCH_OPTION...: the commands on standard input, with the module loaded.
submit_script() {
    { echo 'module load gpusolve' && cat; } | write_script script
    submit "$@" script
}

is_drained() {
    [[ $(sinfo --noheader --nodes="$1" --format=%T) == drain* ]]
}

# submit_template NAME [SBATCH_OPTION...] [-- ARGUMENT...]
submit_template() {
    local template=$CLUSTER/module/share/gpusolve/jobscripts/$1.sbatch options=()
    shift
    while (($#)) && [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    submit "${options[@]}" "$template" "${@:2}"
}

job_state() {
    squeue --noheader --states=all --jobs="$1" --format=%T | sort -u
}

job_is() {
    [[ $(job_state "$1") == "$2" ]]
}

job_has_ended() {
    [[ ! $(job_state "$1") =~ PENDING|CONFIGURING|RUNNING|COMPLETING ]]
}

# assert_job_ends STATE [JOB]: waits for the job and its epilog.
assert_job_ends() {
    wait_until job_has_ended "${2:-$job}"
    assert_equal "$(job_state "${2:-$job}")" "$1"
}

# As a shell would show it.
job_exit_status() {
    [[ $(scontrol show job "$job") =~ \ ExitCode=([0-9]+):([0-9]+) ]]
    echo $((BASH_REMATCH[2] ? 128 + BASH_REMATCH[2] : BASH_REMATCH[1]))
}

# gpu NODE INDEX: its UUID.
gpu() {
    mps_uuid "$CLUSTER/$1" "$2"
}

# clients_reported COUNT [JOB]
clients_reported() {
    [[ $(grep -sc 'mps=[01] gpu=' "${2:-$job}.out") == "$1" ]]
}

# assert_clients MPS COUNT UUID...: the job had COUNT clients on each GPU, under MPS (1) or not (0).
assert_clients() {
    local i
    assert_equal "$(grep -o 'mps=[01] gpu=.*' "$job.out" | sort)" \
        "$(for ((i = 0; i < $2; i++)); do printf "mps=$1 gpu=%s\n" "${@:3}"; done | sort)"
}

# node_status NODE: as OWNER sees it, into status.json.
node_status() {
    as_user "GPUSOLVE_MPS_CONFIG=$CLUSTER/$1/mps.conf" "GPUSOLVE_MPS_TMPDIR=$CLUSTER/$1/tmp" \
        "$CLUSTER/module/bin/gpusolve-mps" status --json >status.json
}

# assert_status NODE EXPRESSION: of `jobs`, in Python.
assert_status() {
    node_status "$1"
    assert_json status.json "(lambda jobs: $2)(r['jobs'])"
}

# Daemons, servers and clients, and the module's own programs, such as the watchers of --start.
cluster_processes() {
    local folder pid
    for folder in "$CLUSTER"/{node*,module}; do
        for pid in $(mps_processes "$folder"); do
            ps -o pid=,args= -p "$pid" || true
        done
    done
}

has_no_processes() {
    [[ -z $(cluster_processes) ]]
}

# What remains of any job. A user's own folder under tmp may stay.
leftovers() {
    cluster_processes
    find "$CLUSTER"/node*/{run,tmp/*} -mindepth 1 2>/dev/null || true
}

has_no_leftovers() {
    [[ -z $(leftovers) ]]
}

assert_nothing_left() {
    assert_equal "$(leftovers)" ""
    assert_equal "$(sinfo --noheader --list-reasons)" ""
}

# Without the plugin, the job scripts use mpirun.
require_pmix() {
    [[ ! -e $CLUSTER/pmix-works && $(srun --mpi=list 2>&1) == *pmix* ]] || return 0
    timeout 10 srun --mpi=pmix --ntasks=2 gpusolve solve --backend cpu --quiet --rhs rowsum \
        "$GPUSOLVE_EXAMPLES/bridge.mtx" </dev/null >/dev/null ||
        skip "this Slurm's PMIx plugin does not work with this MPI"
    touch "$CLUSTER/pmix-works"
}

# assert_solved REPORT SYSTEMS RANKS: all are right, and every rank had a part.
assert_solved() {
    assert_json "$1" "r['counts']['ok'] == r['systems'] == $2 and r['ranks'] == $3
        and all(rank['systems'] > 0 for rank in r['by_rank'])"
}
