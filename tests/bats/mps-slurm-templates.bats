#!/usr/bin/env bats
# Every job script, submitted by an unprivileged user to a Slurm of two nodes with stand-in GPUs.
# shellcheck disable=SC2030,SC2031,SC2154 # `submit` sets job, in each test anew

load ../support/common
load ../support/command
load ../support/mps
load ../support/slurm
load ../support/slurm-mps

setup_file() {
    cluster_is_possible || return 0
    cluster_prepare
    mps_make_standin_node "$CLUSTER/node1" 2
    mps_make_standin_node "$CLUSTER/node2" 2
    SLURM_TEST_GRES="gpu:2 gpu:2" cluster_start \
        "NodeName=node1 Name=gpu File=$CLUSTER/node1/root/dev/nvidia[0-1]" \
        "NodeName=node2 Name=gpu File=$CLUSTER/node2/root/dev/nvidia[0-1]"
}

# submit_endless TEMPLATE SBATCH_OPTION...: it solves the first line, and waits for the second's A.
submit_endless() {
    local list=$1.list
    [[ -e never ]] || mkfifo never
    cp "$GPUSOLVE_EXAMPLES/bridge.mtx" .
    printf '%s\n' "bridge.mtx $1-first.txt" "never $1-second.txt" >"$list"
    submit_template "$@" -- --list "$list" --rhs rowsum
    wait_until test -e "$1-first.txt"
}

# assert_stopped_by_usr1 TEMPLATE
assert_stopped_by_usr1() {
    assert_job_ends FAILED
    assert_equal "$(job_exit_status)" $((128 + $(kill -l USR1)))
    assert [ -s "$1-first.txt" ]
    assert [ ! -e "$1-second.txt" ]
    # Ranks say this once they have all heard of the signal.
    [[ $1 == one-gpu ]] || assert_equal "$(grep -c '^gpusolve: .*stopped by a signal' "$job.out")" 1
}

# assert_shared_batch RANKS
assert_shared_batch() {
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" 64 "$1"
    py 'import sys
a, b, x = (np.load(f"example-{sys.argv[1]}-{name}.npy") for name in "ABX")
assert np.allclose(np.einsum("sij,sj->si", a, x), b)' "$job"
}

@test "one-gpu.sbatch solves the example, or its arguments" {
    submit_template one-gpu
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" 1 1
    submit_template one-gpu -- "$CLUSTER"/module/share/gpusolve/examples/bridge{.mtx,-source.csv} \
        -o 'the X.npy'
    assert_job_ends COMPLETED
    py 'assert np.allclose(np.load("the X.npy").ravel(), [12, 8, 4, 6])'
}

@test "mps-srun.sbatch runs 16 ranks under the site's MPS" {
    require_pmix
    submit_template mps-srun --nodelist=node1
    assert_shared_batch 16
    assert_clients 1 16 "$(gpu node1 0)"
    assert_nothing_left
}

@test "mps-mpirun.sbatch runs 16 ranks under MPS at a site without hooks" {
    disable_hooks prolog epilog
    submit_template mps-mpirun --nodelist=node1
    assert_shared_batch 16
    assert_clients 1 16 "$(gpu node1 0)"
    wait_until has_no_processes
}

@test "multi-node.sbatch spreads its ranks over both nodes' GPUs" {
    require_pmix
    submit_template multi-node
    assert_shared_batch 8
    assert_clients 1 2 "$(gpu node1 0)" "$(gpu node1 1)" "$(gpu node2 0)" "$(gpu node2 1)"
    assert_nothing_left
}

@test "distribute.sbatch solves one system on both nodes, on the vendor's grid" {
    require_pmix
    submit_template distribute
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" 1 4
    assert_json "gpusolve-$job.json" 'r["grid"] == [2, 2] and r["solver"] == "scalapack"'
    py "check_files(*(f'example-$job-{name}' for name in 'ABX'))"
    assert grep -q "^cuSOLVERMp: " "$job.out"
    assert_equal "$(grep -c 'mps=0' "$job.out")" 4
    refute grep warning "$job.out"
    assert_nothing_left
}

@test "distribute.sbatch shares GPUs under MPS, and says once what the lack of the vendor costs" {
    require_pmix
    submit_template distribute --gres=gpu:1 --export=ALL,GPUSOLVE_SCALAPACK=/nowhere
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job.json" 1 4
    assert_json "gpusolve-$job.json" 'r["grid"] == [1, 4] and r["solver"] == "native"'
    assert_equal "$(grep -c 'warning: .*ScaLAPACK was not found.* on the 2 nodes' "$job.out")" 1
    assert_clients 1 2 "$(gpu node1 0)" "$(gpu node2 0)"
    assert_nothing_left
}

@test "any-program.sbatch runs the example, or its arguments" {
    submit_template any-program --nodelist=node1
    local example=$job
    submit_template any-program --nodelist=node2 --ntasks=2 -- sh -c 'mps-client; exit 7'
    assert_job_ends FAILED
    assert_equal "$(job_exit_status)" 7
    assert_clients 1 2 "$(gpu node2 0)"
    job=$example
    assert_job_ends COMPLETED
    assert_clients 1 8 "$(gpu node1 0)"
}

@test "where the site has turned MPS off, the scripts run without it and say so" {
    mps_set "$CLUSTER/node1" mode never
    submit_template any-program --nodelist=node1 --ntasks=2 -- mps-client
    assert_job_ends COMPLETED
    assert_clients 0 2 "$(gpu node1 0)"
    assert grep -q "running without MPS: .*mode = never" "$job.out"
}

# Slurm fetches the login environment, for which an account needs a shell.
@test "the scripts find their module under --export=NONE" {
    OWNER=root submit_template any-program --export=NONE --nodelist=node1 --ntasks=2
    assert_job_ends COMPLETED
    assert_clients 1 2 "$(gpu node1 0)"
}

@test "the scripts run where Slurm has no PMIx plugin" {
    local plugins
    plugins=$(scontrol show config | sed -n 's/^PluginDir *= //p')
    mkdir plugins
    ln -s "$plugins"/*.so plugins
    rm -f plugins/mpi_pmix*
    { grep -v ^PluginDir= "$SLURM_CONF" && echo "PluginDir=$PWD/plugins"; } >slurm.conf
    submit_script --nodelist=node1 --ntasks=2 --gres=gpu:1 \
        <<<"SLURM_CONF=$PWD/slurm.conf exec bash \"\$GPUSOLVE_JOBSCRIPTS/mps-srun.sbatch\""
    assert_shared_batch 2
    assert_clients 1 2 "$(gpu node1 0)"
}

@test "the scripts run a build with MPICH" {
    [[ ${GPUSOLVE_TEST_FULL:-} == 1 ]] || skip "builds gpusolve again; use --full"
    command -v mpicc.mpich >/dev/null || skip "needs Debian's MPICH"
    local tree=$CLUSTER/mpich/module
    cmake -S "$GPUSOLVE_TEST_SOURCE" -B build -DGPUSOLVE_TESTS=OFF -DMPI_C_COMPILER=mpicc.mpich
    "$GPUSOLVE_TEST_SOURCE/install.sh" --prefix "$tree" --build-dir build --link none --verify none
    as_user sbatch --wait --output=mpich.out --nodelist=node1 --ntasks=2 --gres=gpu:1 \
        "--export=ALL,MODULEPATH=$tree/modulefiles" \
        "$tree/share/gpusolve/jobscripts/mps-srun.sbatch" --backend cpu --rhs rowsum \
        "$tree/share/gpusolve/examples/bridge.mtx"
    assert_json gpusolve-*.json "r['counts']['ok'] == 1 and r['ranks'] == 2"
}

# Slurm looks at time limits every 30 seconds, so these share one wait.
@test "Slurm's early signal stops ranks in order, and a time-out leaves nothing" {
    require_pmix
    submit_endless mps-srun --ntasks=3
    local with_srun=$job
    submit_endless mps-mpirun --ntasks=3
    local with_mpirun=$job
    submit_endless one-gpu
    local alone=$job
    submit_script --gres=gpu:1 --time=30 <<<'gpusolve-mps exec -- mps-client 300'
    wait_until clients_reported 1

    scontrol update "JobId=$with_srun,$with_mpirun,$alone" TimeLimit=2
    scontrol update "JobId=$job" EndTime=now+1
    wait_until job_has_ended "$job" || true
    assert_job_ends TIMEOUT
    job=$with_srun assert_stopped_by_usr1 mps-srun
    job=$with_mpirun assert_stopped_by_usr1 mps-mpirun
    job=$alone assert_stopped_by_usr1 one-gpu
    assert_nothing_left
}

@test "the early signal stops ranks on several nodes in order, at a site without hooks" {
    require_pmix
    disable_hooks prolog epilog
    submit_endless multi-node --ntasks-per-node=2
    as_user scancel --batch --signal=USR1 "$job"
    assert_stopped_by_usr1 multi-node
    wait_until has_no_processes
}
