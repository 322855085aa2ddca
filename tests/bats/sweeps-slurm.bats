#!/usr/bin/env bats
# The job scripts for long lists, submitted by an unprivileged user to a Slurm with stand-in GPUs.
# shellcheck disable=SC2030,SC2031,SC2154 # `submit` sets job, in each test anew

load ../support/common
load ../support/command
load ../support/mps
load ../support/slurm
load ../support/slurm-mps

setup_file() {
    cluster_is_possible || return 0
    cluster_prepare
    mps_make_standin_node "$CLUSTER/node1" 4
    SLURM_TEST_GRES=gpu:4 cluster_start "Name=gpu File=$CLUSTER/node1/root/dev/nvidia[0-3]"
}

@test "array.sbatch and requeue.sbatch solve the example" {
    submit_template requeue
    local requeue=$job task
    submit_template array
    assert_job_ends COMPLETED
    assert_job_ends COMPLETED "$requeue"
    for task in {1..4}; do
        assert_solved "gpusolve-$job-$task.json" 2 1
    done
    py 'import sys
assert len(sys.argv[1:]) == 9
assert np.allclose([np.loadtxt(name) for name in sys.argv[1:]], [12, 8, 4, 6])' example-*-X*.txt
}

@test "array.sbatch solves each line once, and a failed task can be submitted again alone" {
    mkdir -m 777 'my data'
    cp "$GPUSOLVE_EXAMPLES/bridge.mtx" 'my data/A 1.mtx'
    printf '%s\n' '# A X' '"A 1.mtx" X1.txt' '' '"A 1.mtx" X2.txt' 'late.mtx X3.txt' >'my data/list'
    local arguments=('my data/list' --rhs rowsum --results 'results-%a.csv')
    submit_template array --array=1-3 -- "${arguments[@]}"
    assert_job_ends $'COMPLETED\nFAILED'
    assert_solved "gpusolve-$job-1.json" 1 1
    assert_solved "gpusolve-$job-2.json" 1 1
    assert_json "gpusolve-$job-3.json" '[bad["line"] for bad in r["bad_lines"]] == [5]'

    py 'np.savetxt("my data/late.mtx", dominant(50, 50))'
    submit_template array --array=3 -- "${arguments[@]}"
    assert_job_ends COMPLETED
    assert_json "gpusolve-$job-3.json" 'r["part"] == [3, 3] and r["lines"]["solved"] == 1'
    py 'for i in 1, 2, 3: assert np.allclose(np.loadtxt(f"my data/X{i}.txt"), 1)'
    assert_equal "$(tail -qn 1 results-{1,2,3}.csv | cut -d, -f1,5 | xargs)" "ok,2 ok,4 ok,5"
}

@test "array.sbatch solves a list in a read-only folder, and resumes it with --journal" {
    mkdir -m 755 shared
    cp "$GPUSOLVE_EXAMPLES/bridge.mtx" shared/A.mtx
    echo 'A.mtx ../X.txt' >shared/list
    submit_template array --array=1 -- shared/list --rhs rowsum
    assert_job_ends COMPLETED
    local resumed
    for resumed in 0 1; do
        submit_template array --array=1 -- shared/list --rhs rowsum --journal kept
        assert_job_ends COMPLETED
        assert_json "gpusolve-$job-1.json" "r['lines']['resumed'] == $resumed"
    done
}

@test "array.sbatch counts from 0 too, and lets no task overwrite another's file" {
    py 'save(A=dominant(3, 3), B=random(3), C=random(3))'
    chmod a+w C.npy && cp C.npy before
    printf '%s\n' 'A.npy B.npy C.npy' 'A.npy C.npy X.npy' >chain
    printf '%s\n' 'A.npy B.npy Y.npy' 'A.npy C.npy Z.npy' >list
    submit_template array --array=1-2 -- chain
    local chained=$job
    submit_template array --array=1-2 -- list --results same.csv
    local same=$job
    submit_template array --array=0-1 -- list
    assert_job_ends COMPLETED
    assert_solved "gpusolve-$job-0.json" 1 1
    py 'check_files(x="Y"); check_files(b="C", x="Z")'
    assert_job_ends FAILED "$chained"
    assert_job_ends FAILED "$same"
    assert grep -q 'would overwrite B on line 2' "$chained.out"
    assert grep -q 'put %a in the name' "$same.out"
    cmp C.npy before
    assert [ ! -e X.npy ]
}

# Slurm looks at time limits only every 30 seconds, so the short form sends its signal by hand.
run_out_of_time() {
    if [[ ${GPUSOLVE_TEST_FULL:-} == 1 ]]; then
        scontrol update "JobId=$job" TimeLimit=2
        wait_until job_is "$job" "$1" || true
    else
        as_user scancel --batch --signal=USR1 "$job"
    fi
    wait_until job_is "$job" "$1"
}

# Slurm holds a requeued job back for two minutes. A node refuses it in the second in which it ended.
start_again() {
    sleep 1
    scontrol update "JobId=$job" StartTime=now TimeLimit=30
}

@test "requeue.sbatch requeues itself until the list is done, but not without progress" {
    cp "$GPUSOLVE_EXAMPLES/bridge.mtx" A.mtx
    mkfifo second third
    printf '%s\n' 'A.mtx X1.txt' 'second X2.txt' 'third X3.txt' >list
    submit_template requeue -- list --rhs rowsum
    wait_until test -e X1.txt
    run_out_of_time PENDING
    assert_json "gpusolve-$job.json" 'r["complete"] is False and r["lines"]["solved"] == 1'
    rm second third && cp A.mtx second && cp A.mtx third
    start_again
    assert_job_ends COMPLETED
    assert_json "gpusolve-$job.json" 'r["complete"] and r["counts"]["ok"] == 3
        and r["lines"] == dict(total=3, solved=2, resumed=1, bad=0)'
    assert grep -q '1 of 3 lines are done' "$job.out"

    mkfifo never
    echo 'never X4.txt' >>list
    submit_template requeue -- list --rhs rowsum
    exec 8>never
    run_out_of_time FAILED
    exec 8>&-
    assert grep -q 'got no further than the last' "$job.out"
}

@test "requeue.sbatch does not take a line that every round repeats for progress" {
    cp "$GPUSOLVE_EXAMPLES/bridge.mtx" A.mtx
    mkfifo -m 666 X.txt never
    printf '%s\n' 'A.mtx X.txt' 'never Y.txt' >list
    submit_template requeue -- list --rhs rowsum
    timeout 60 cat X.txt
    run_out_of_time PENDING
    start_again
    timeout 60 cat X.txt
    run_out_of_time FAILED
    assert_json "gpusolve-$job.json" 'r["lines"] == dict(total=2, solved=1, resumed=0, bad=0)'
}
