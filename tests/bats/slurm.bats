#!/usr/bin/env bats
# shellcheck disable=SC2016 # each task's own shell expands the variables

load ../support/common
load ../support/command
load ../support/slurm

setup_file() {
    slurm_available || return 0
    slurm_start "$BATS_FILE_TMPDIR"
    cd "$BATS_FILE_TMPDIR" || return
    py 'save(A=random(20000, 9, 9), B=random(20000, 9))'
    gpusolve solve A.npy B.npy -o expected.npy
    export A=$PWD/A.npy B=$PWD/B.npy EXPECTED=$PWD/expected.npy
}

# Bats 1.8 cannot skip in setup_file.
setup() {
    local reason
    require_mpi
    reason=$(slurm_available) || skip "$reason"
    mkdir "$BATS_TEST_TMPDIR/work" && cd "$BATS_TEST_TMPDIR/work" || return
}

teardown_file() {
    slurm_stop
}

step() {
    timeout 120 srun "$@" </dev/null
}

require_pmix() {
    step --mpi=pmix true || skip "this Slurm has no working PMIx plugin"
}

assert_solved_by() {
    cmp X.npy "$EXPECTED"
    assert_report "r['ranks'] == $1 and all(rank['systems'] > 0 for rank in r['by_rank'])"
}

@test "srun --mpi=pmix shares a batch" {
    require_pmix
    step --mpi=pmix -n 3 gpusolve solve "$A" "$B" -o X.npy --report report.json
    assert_solved_by 3
}

@test "a failure under srun is one message and the job's exit status" {
    require_pmix
    run -2 step --mpi=pmix -n 3 gpusolve solve "$A" "$A.missing" -o X.npy
    assert_one_message "missing"
}

@test "a rank that is killed ends the step, and there is no X" {
    require_pmix
    mkfifo never
    printf '%s\n' 'never X.npy' 'never Y.npy' >list
    step --mpi=pmix -n 2 bash -c 'echo $$ >pid$SLURM_PROCID
        exec gpusolve solve --list list --rhs rowsum' 3>&- &
    local launcher=$! ended=0
    # Opening returns once a rank has opened the other end, which is after MPI has started.
    exec 8>never
    kill -KILL "$(cat pid1)"
    wait "$launcher" || ended=$?
    exec 8>&-
    assert_regex "$ended" '^(137|143)$'
    assert_files never list pid0 pid1
}

@test "a signal to one rank stops all of them in order" {
    require_pmix
    mkfifo never
    printf '%s\n' 'never X.npy' 'never Y.npy' >list
    step --mpi=pmix -n 2 bash -c 'echo $$ >pid$SLURM_PROCID
        exec gpusolve solve --list list --rhs rowsum' 2>log 3>&- &
    local launcher=$! ended=0
    exec 8>never
    kill -TERM "$(cat pid1)"
    wait "$launcher" || ended=$?
    exec 8>&-
    assert_equal "$ended" 143
    run cat log
    assert_one_message "stopped by a signal"
    assert_files never list log pid0 pid1
}

@test "tasks that MPI cannot connect are refused, with both ways out" {
    local plugins=(none) plugin
    ompi_info | grep -q 'pmix: s2' || plugins+=(pmi2)
    for plugin in "${plugins[@]}"; do
        run -2 step --mpi="$plugin" -n 2 gpusolve solve "$A" "$B" -o X.npy
        assert_output --partial "srun --mpi=pmix, or add --mpi off"
        refute_output --partial MPI_Init
        assert_files
    done
}

@test "one task needs no PMI" {
    step --mpi=none -n 1 gpusolve solve "$A" "$B" -o X.npy --report report.json
    assert_solved_by 1
}

@test "in a batch script it is alone, and under mpirun there it is not" {
    timeout 120 sbatch --wait -n 2 --wrap 'gpusolve solve "$A" "$B" -o X.npy --report report.json'
    assert_solved_by 1
    timeout 120 sbatch --wait -n 2 \
        --wrap 'mpirun -np 2 gpusolve solve "$A" "$B" -o X.npy --report report.json'
    assert_solved_by 2
}

@test "in the shells of salloc and srun --pty it is alone" {
    cat >shell <<'END'
#!/bin/sh
[ "$SLURM_PROCID" != 0 ] || gpusolve solve "$A" "$B" -o X.npy --report report.json
END
    chmod +x shell
    SHELL=$PWD/shell on_terminal timeout --foreground 120 salloc -n 2
    assert_solved_by 1
    rm X.npy
    on_terminal timeout --foreground 120 srun -n 2 --pty ./shell
    assert_solved_by 1
}

@test "a farm works with its own files, and is refused with one X" {
    step -n 2 bash -c 'gpusolve solve "$A" "$B" -o X$SLURM_PROCID.npy --mpi off'
    cmp X0.npy "$EXPECTED"
    cmp X1.npy "$EXPECTED"
    require_extended_attributes
    run -2 step -n 2 gpusolve solve "$A" "$B" -o X.npy --mpi off --quiet
    assert_one_message "srun --mpi=pmix"
    assert_files X.npy X0.npy X1.npy
}
