#!/usr/bin/env bats
# The hooks and `exec` on a real Slurm of two nodes, each with four stand-in GPUs.
# shellcheck disable=SC2016 # jobs expand their own variables
# shellcheck disable=SC2030,SC2031,SC2154 # `submit` sets job, in each test anew

load ../support/common
load ../support/command
load ../support/mps
load ../support/slurm
load ../support/slurm-mps

setup_file() {
    local node
    cluster_is_possible || return 0
    cluster_prepare
    mps_make_standin_node "$CLUSTER/node1" 4
    mps_make_standin_node "$CLUSTER/node2" 4
    for node in node1 node2; do
        mps_set "$CLUSTER/$node" scontrol_program "$(command -v scontrol)"
    done
    CLUSTER_GRES_TYPES=gpu,mps,shard SLURM_TEST_GRES="gpu:4,shard:8 gpu:4,mps:400" cluster_start \
        "NodeName=node1 Name=gpu File=$CLUSTER/node1/root/dev/nvidia[0-3]" \
        "NodeName=node2 Name=gpu File=$CLUSTER/node2/root/dev/nvidia[0-3]" \
        "NodeName=node1 Name=shard Count=8" "NodeName=node2 Name=mps Count=400"
}

# submit_client SBATCH_OPTION...: a job of one client, which stays until a file `finish` appears.
submit_client() {
    submit_script --nodelist=node1 --gres=gpu:1 "$@" <<'END'
gpusolve-mps exec -- mps-client 300 &
until [[ -e finish ]]; do sleep 0.1; done
gpusolve-mps exec -- mps-client
END
    wait_until clients_reported 1
}

# submit_brief_client SBATCH_OPTION...
submit_brief_client() {
    submit_script --nodelist=node1 --gres=gpu:1 "$@" <<<'gpusolve-mps exec -- mps-client'
}

daemon_of_only_job() {
    node_status node1
    py 'import json
[job] = json.load(open("status.json"))["jobs"]
print(job["gpus"][0]["daemon"]["pid"])'
}

# assert_refused PATTERN: `exec` ran no client and said why.
assert_refused() {
    assert_job_ends FAILED
    assert_equal "$(job_exit_status)" 1
    run cat "$job.out"
    assert_output --regexp "gpusolve-mps: .*($1)"
    refute_output --partial gpu=
}

@test "each node has a daemon for each allocated GPU, and ranks are mapped among them" {
    submit_script --nodes=2 --ntasks-per-node=4 --gres=gpu:2 <<'END'
srun --label gpusolve-mps exec --map block -- mps-client 300 &
until [[ -e finish ]]; do sleep 0.1; done
END
    wait_until clients_reported 8
    local node rank
    for rank in {0..7}; do
        node=node$((rank / 4 + 1))
        assert grep -qx "$rank: mps=1 gpu=$(gpu "$node" $((rank % 4 / 2)))" "$job.out"
    done
    for node in node1 node2; do
        assert_status $node "[(j['job'], j['uid'], j['state'], j['started_by']) for j in jobs]
            == [('$job', $(id -u "$OWNER"), 'running', 'hooks')]
            and [(g['uuid'], len(g['servers'][0]['clients'])) for g in jobs[0]['gpus']]
            == [('$(gpu $node 0)', 2), ('$(gpu $node 1)', 2)]"
    done
    touch finish
    assert_job_ends COMPLETED
    assert_nothing_left
}

@test "mpirun's local rank wins over the one that it inherits from Slurm" {
    submit_script --nodelist=node1 --ntasks=4 --gres=gpu:4 <<'END'
mpirun -np 4 gpusolve-mps exec -- sh -c 'echo $OMPI_COMM_WORLD_RANK $SLURM_LOCALID $(mps-client)'
END
    assert_job_ends COMPLETED
    local rank
    for rank in {0..3}; do
        assert grep -qx "$rank 0 mps=1 gpu=$(gpu node1 "$rank")" "$job.out"
    done
}

@test "Slurm's binding of GPUs to tasks holds" {
    submit_script --nodelist=node1 --ntasks=2 --gpus-per-task=2 <<'END'
srun --label gpusolve-mps exec -- mps-client
srun --label --gpu-bind=map_gpu:3,1 gpusolve-mps exec -- sh -c 'echo chosen $(mps-client)'
END
    assert_job_ends COMPLETED
    assert grep -qxE "0: mps=1 gpu=($(gpu node1 0)|$(gpu node1 1))" "$job.out"
    assert grep -qxE "1: mps=1 gpu=($(gpu node1 2)|$(gpu node1 3))" "$job.out"
    assert grep -qx "0: chosen mps=1 gpu=$(gpu node1 3)" "$job.out"
    assert grep -qx "1: chosen mps=1 gpu=$(gpu node1 1)" "$job.out"
}

@test "the TaskProlog maps unwrapped tasks, and leaves the others alone" {
    enable_hook task-prolog
    submit_script --nodelist=node1 --ntasks=4 --gres=gpu:2 <<'END'
srun --label mps-client >mapped
mps-client
srun --ntasks=1 mps-client
GPUSOLVE_MPS=off srun --ntasks=2 mps-client
END
    assert_job_ends COMPLETED
    assert_equal "$(sort mapped)" "$(printf '%s: mps=1 gpu=%s\n' 0 "$(gpu node1 0)" \
        1 "$(gpu node1 1)" 2 "$(gpu node1 0)" 3 "$(gpu node1 1)")"
    assert_clients 0 4 "$(gpu node1 0)"
}

@test "a batch script that a task submitted has neither that task's daemon nor its step" {
    enable_hook task-prolog
    write_script inner <<'END'
echo "${CUDA_MPS_PIPE_DIRECTORY-none} $(mps-client)" >unwrapped
gpusolve-mps exec --threads share -- true 2>share || true
gpusolve-itself solve --backend cpu "$GPUSOLVE_EXAMPLES"/bridge{.mtx,-source.csv} -o x.npy
END
    write_script outer <<'END'
mps-client
((SLURM_PROCID)) || sbatch --parsable --nodelist=node1 --gres=gpu:1 --output=%j.out inner >inner.id
END
    submit_script --nodelist=node1 --ntasks=2 --gres=gpu:1 <<'END'
srun outer
until [[ -e finish ]]; do sleep 0.1; done
END
    wait_until test -s inner.id
    assert_job_ends COMPLETED "$(<inner.id)"
    assert_equal "$(<unwrapped)" "none mps=0 gpu=$(gpu node1 1)"
    assert grep -q "no rank among several" share
    assert [ -s x.npy ]
    touch finish
    assert_job_ends COMPLETED
    assert_clients 1 2 "$(gpu node1 0)"
    assert_nothing_left
}

@test "jobs of one user and of two run side by side, and scancel ends only its own" {
    local first second third
    submit_client && first=$job
    submit_client && second=$job
    OWNER=$OTHER_USER submit_client && third=$job
    assert_status node1 "sorted(int(j['job']) for j in jobs) == [$first, $second]"
    OWNER=$OTHER_USER assert_status node1 "[j['job'] for j in jobs] == ['$third']"

    as_user scancel "$first"
    assert_job_ends CANCELLED "$first"
    assert [ ! -e "$CLUSTER/node1/run/$first" ]
    assert_status node1 "[(j['job'], len(j['gpus'][0]['servers'][0]['clients'])) for j in jobs]
        == [('$second', 1)]"

    touch finish
    assert_job_ends COMPLETED "$second"
    assert_job_ends COMPLETED "$third"
    job=$second assert_clients 1 2 "$(gpu node1 1)"
    job=$third assert_clients 1 2 "$(gpu node1 2)"
    assert_nothing_left
}

@test "a requeued job gets a new daemon" {
    local first
    submit_client --requeue --open-mode=append
    first=$(daemon_of_only_job)
    scontrol requeue "$job"
    wait_until job_is "$job" PENDING
    assert_nothing_left
    # Slurm would wait two minutes. Within two seconds of the last run, slurmd skips the prolog.
    sleep 2
    scontrol update "JobId=$job" StartTime=now
    wait_until clients_reported 2
    assert [ "$(daemon_of_only_job)" -ne "$first" ]
    touch finish
    assert_job_ends COMPLETED
    assert_clients 1 3 "$(gpu node1 0)"
    assert_nothing_left
}

@test "a job opts out by its comment, and --optional still runs it" {
    submit_script --nodelist=node1 --gres=gpu:1 --comment='run 7, nomps' <<'END'
gpusolve-mps exec --optional -- mps-client >optional 2>warning
gpusolve-mps exec -- mps-client
END
    assert_refused nomps
    assert_equal "$(cat optional)" "mps=0 gpu=$(gpu node1 0)"
    assert grep -q nomps warning
    assert_nothing_left
}

@test "under opt-in, only a job that asks has MPS" {
    mps_set "$CLUSTER/node1" mode opt-in
    submit_brief_client --comment=mps
    local asked=$job
    submit_brief_client --comment=amps
    assert_refused --comment=mps
    assert_job_ends COMPLETED "$asked"
    assert grep -q mps=1 "$asked.out"
    assert_nothing_left
}

@test "a hostile comment is only text" {
    local touch="touch $PWD/touched"
    submit_brief_client --comment="\$($touch) \`$touch\` '\"; $touch %n%s ../.. "$'\nuid = 0\n\e[2J'
    assert_job_ends COMPLETED
    assert_clients 1 1 "$(gpu node1 0)"
    assert [ ! -e touched ]
    assert_nothing_left
}

@test "a job without a GPU, or with a share of one, gets no daemon and drains nothing" {
    local without shard
    : >"$CLUSTER/node1/calls"
    : >"$CLUSTER/node2/calls"
    submit_brief_client --gres=none && without=$job
    submit_brief_client --gres=shard:1 && shard=$job
    submit_brief_client --gres=mps:50 --nodelist=node2
    assert_refused gres/mps
    job=$shard assert_refused gres/shard
    job=$without assert_refused 'GPU|no record'
    refute grep -q '^control -d' "$CLUSTER"/node*/calls
    assert_nothing_left
}

@test "without hooks exec refuses, and with --start the ranks' own daemons go when they end" {
    disable_hooks prolog epilog
    submit_brief_client
    assert_refused -start

    submit_script --nodes=2 --ntasks-per-node=4 --gres=gpu:2 <<'END'
srun gpusolve-mps exec --start -- mps-client
until [[ -e finish ]]; do sleep 0.1; done
END
    wait_until clients_reported 8
    assert_clients 1 2 "$(gpu node1 0)" "$(gpu node1 1)" "$(gpu node2 0)" "$(gpu node2 1)"
    # The job still runs, so this is not Slurm's doing.
    wait_until has_no_processes
    touch finish
    assert_job_ends COMPLETED
}

@test "without hooks, scancel leaves no daemon of --start" {
    disable_hooks prolog epilog
    submit_script --nodelist=node1 --ntasks=3 --gres=gpu:1 \
        <<<'srun gpusolve-mps exec --start -- mps-client 300'
    wait_until clients_reported 3
    assert_status node1 "[(j['started_by'], len(j['gpus'][0]['servers'][0]['clients']))
        for j in jobs] == [('exec', 3)]"
    as_user scancel "$job"
    assert_job_ends CANCELLED
    wait_until has_no_processes
    # The next --start removes any files.
    submit_script --nodelist=node1 --gres=gpu:1 <<'END'
gpusolve-mps exec --start -- mps-client
until [[ -e finish ]]; do sleep 0.1; done
END
    wait_until clients_reported 1
    wait_until has_no_leftovers
}

@test "a failed start is undone and told to the user, and the node stays in service" {
    mps_fault "$CLUSTER/node1" start-refuse "$(gpu node1 1)"
    submit_brief_client --gres=gpu:2
    assert_refused 'could not start'
    assert_nothing_left
    assert [ -s "$CLUSTER/node1/log/job-$job"-*.log ]
}

@test "with drain_on_failure, a failed start drains the node and the job does not run" {
    mps_set "$CLUSTER/node1" drain_on_failure yes
    mps_fault "$CLUSTER/node1" start-refuse
    submit_brief_client --no-requeue
    wait_until is_drained node1
    wait_until job_has_ended "$job"
    assert_regex "$(sinfo --noheader --nodes=node1 --format=%E)" "^gpusolve-mps: job $job: .*refuses to start"
    refute grep -s gpu= "$job.out"
    assert_equal "$(leftovers)" ""
}

@test "an unhealthy GPU drains its node, and no other" {
    mps_fault "$CLUSTER/node2" health-fail
    submit_script --nodes=2 --gres=gpu:1 <<<'srun gpusolve-mps exec -- mps-client'
    assert_job_ends COMPLETED
    wait_until is_drained node2
    assert_regex "$(sinfo --noheader --nodes=node2 --format=%E)" "^gpusolve-mps: job $job: the health command failed"
    refute is_drained node1
    assert has_no_processes
}

@test "another user's job sweeps what a lost epilog left" {
    disable_hooks epilog
    submit_brief_client
    assert_job_ends COMPLETED
    local lost=$job daemon
    daemon=$(daemon_of_only_job)
    refute slurm_has_ended "$daemon"
    refute has_no_processes

    enable_hook epilog
    OWNER=$OTHER_USER submit_client
    assert slurm_has_ended "$daemon"
    assert [ ! -e "$CLUSTER/node1/run/$lost" ]
    touch finish
    assert_job_ends COMPLETED
    assert_clients 1 2 "$(gpu node1 0)"
    assert_nothing_left
}

@test "a site's other hooks run before and after ours" {
    local hook
    for hook in {prolog,epilog}.d/{a,z}-site; do
        write_script "$CLUSTER/$hook" <<END
[[ -e $CLUSTER/node1/run/\$SLURM_JOB_ID ]] && state=on || state=off
echo ${hook%.*} \$state >>$PWD/hooks
END
    done
    submit_brief_client
    assert_job_ends COMPLETED
    assert_clients 1 1 "$(gpu node1 0)"
    assert_equal "$(cat hooks)" $'prolog off\nprolog on\nepilog on\nepilog off'
}

@test "doctor accepts this cluster, and finds a hook that others can rewrite and a leftover" {
    export GPUSOLVE_MPS_CONFIG=$CLUSTER/node1/mps.conf SLURMD_NODENAME=node1
    submit_brief_client
    assert_job_ends COMPLETED
    run -0 gpusolve-mps doctor
    assert_line --regexp "^ok +Prolog: $CLUSTER/prolog.d/gpusolve"
    assert_line --regexp "^ok +GPU numbering: index 3 is $(gpu node1 3)"
    assert_line --regexp "^ok +Epilog: .*last ran"
    assert_line --regexp "^ok +leftovers"

    disable_hooks epilog
    submit_brief_client
    assert_job_ends COMPLETED
    install -m 777 /bin/true "$CLUSTER/prolog.d/a-site"
    run -1 gpusolve-mps doctor
    assert_line --regexp "^problem +Prolog: .*a-site is writable"
    assert_line --regexp "fix: .*gpusolve-mps stop --job $job\$"
    gpusolve-mps stop --job "$job"
    assert_nothing_left
}
