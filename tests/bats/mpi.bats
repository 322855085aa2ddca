#!/usr/bin/env bats
# shellcheck disable=SC2016 # each rank's own shell expands the variables

load ../support/common
load ../support/command

# Bats 1.8 cannot skip in setup_file.
setup() {
    require_mpi
    mkdir "$BATS_TEST_TMPDIR/work" && cd "$BATS_TEST_TMPDIR/work" || return
}

# Each rank prints its exit status and hides it from mpirun, which would kill the others.
ranks_with_statuses() {
    ranks "$1" bash -c "$2"'; echo "status $?"'
}

assert_statuses() {
    assert_equal "$(grep '^status ' <<<"$output" | uniq -c | xargs)" "$1 status $2"
}

@test "ranks split a batch and give the X and report of one rank" {
    py 'a = random(30011, 9, 9); a[[17, 20000, 30010]] = 0; save(A=a, B=random(30011, 9, 2))'
    run -3 gpusolve solve A.npy B.npy -o X.npy --report alone.json
    run -0 ranks_with_statuses 3 'gpusolve solve A.npy B.npy -o Y.npy --report report.json'
    assert_statuses 3 3
    assert_equal "$(grep -c '30008 ok' <<<"$output")" 1
    cmp X.npy Y.npy
    assert_report 'r["ranks"] == 3 and all(8000 < rank["systems"] < 12000 for rank in r["by_rank"])
        and all(r[key] == json.load(open("alone.json"))[key]
                for key in ("counts", "worst", "flagged", "systems", "engines", "calls"))'
    assert_files A.npy B.npy X.npy Y.npy alone.json report.json
}

@test "larger systems, gzip and stdout work across ranks" {
    py 'save(A=random(101, 70, 70), B=random(101, 70))'
    gzip -1 --keep A.npy
    gpusolve solve A.npy B.npy >alone
    ranks 2 gpusolve solve A.npy.gz B.npy --graphs on --report report.json >shared
    cmp alone shared
    py 'check(load("A"), load("B"), np.loadtxt("shared"))'
    assert_report 'all(rank["systems"] > 0 for rank in r["by_rank"])
        and r["graphs"]["hits"] + r["graphs"]["builds"] == r["calls"] * (r["backend"] == "cuda")'
}

@test "each rank reads only its share" {
    [[ -r /proc/self/io ]] || skip "the kernel does not count reads"
    gpusolve gen -n 16 --count 65536 A.npy
    # A shell inherits the counts of the children that it has waited for.
    run -0 ranks 4 bash -c 'gpusolve solve A.npy --rhs rowsum -o X.npy --backend cpu -q &&
        grep rchar /proc/$$/io'
    assert_equal "$(awk '$1 == "rchar:" && $2 < 64e6' <<<"$output" | wc -l)" 4
}

@test "ranks without work make no context" {
    py 'save(A=random(2, 3, 3), B=random(2, 3), C=random(5, 5), D=random(5))'
    ranks 4 gpusolve solve A.npy B.npy -o X.npy --report report.json
    assert_report 'r["systems"] == 2 and [rank["backend"] for rank in r["by_rank"]][1:] == [None] * 3'
    timeout 120 mpirun -np 2 gpusolve solve - D.npy -o Y.npy <C.npy
    py 'check_files(); check_files("C", "D", "Y")'
}

@test "a list is shared by cost, and its one large batch is split" {
    py '
batch = dominant(20000, 10, 10)
batch[12345] = 0
sizes = [200, 20, 20, 200, 20, 20]
for i, a in enumerate([dominant(n, n) for n in sizes] + [batch, np.zeros((2, 2))]):
    save(**{f"A{i}": a})
    print(f"A{i}.npy X{i}.npy")' >list
    run -3 ranks 2 gpusolve solve --list list --rhs rowsum --report report.json
    assert_report '[(f["index"], f["line"]) for f in r["flagged"]] == [(12351, 7), (20006, 8)]
        and r["systems"] == 20007 and all(rank["systems"] > 8000 for rank in r["by_rank"])'
    py '
for i in range(7):
    x = load(f"X{i}")
    assert np.nanmax(abs(x - 1)) < 1e-12 and np.isnan(x).sum() == (10 if i == 6 else 0)'
}

@test "bad usage or input ends every rank with one message" {
    run -0 ranks_with_statuses 3 'gpusolve solve --frobnicate'
    assert_statuses 3 2
    assert_one_message "'--frobnicate' is not a known option"
    run -0 ranks_with_statuses 3 'gpusolve solve missing.npy --rhs rowsum'
    assert_statuses 3 2
    assert_one_message "missing.npy: "
}

@test "a failure in mid-batch ends every rank with one message, and no X" {
    py 'save(A=random(30000, 9, 9))'
    gzip -1 <A.npy | head -c 12000000 >short.gz
    run -0 ranks_with_statuses 3 'gpusolve solve short.gz --rhs rowsum -o X.npy'
    assert_statuses 3 2
    assert_one_message "short.gz: "
    run -0 ranks_with_statuses 3 'gpusolve solve A.npy --rhs rowsum -o /dev/full'
    assert_statuses 3 1
    assert_one_message "/dev/full: "
    assert_files A.npy short.gz
}

@test "one rank's failure ends another that is stuck in a read" {
    mkfifo never
    echo 2 >A.txt
    printf '%s\n' 'never X.npy' 'A.txt /dev/full' >list
    run -0 ranks_with_statuses 2 'gpusolve solve --list list --rhs rowsum --report report.json'
    assert_statuses 2 1
    assert_one_message "/dev/full: "
    assert_output --partial "rank 1 on "
    assert_report 'r["complete"] is False and r["exit_status"] == 1 and r["systems"] == 0'
    assert [ ! -e X.npy ]
}

@test "a bad line spoils no other, whichever ranks read it" {
    py 'save(A=dominant(3, 3), large=dominant(30000, 9, 9))'
    gzip -1 <large.npy | head -c 12000000 >short.gz
    printf '%s\n' '%%MatrixMarket matrix array real general' '1 1' 'oops' >bad.mtx
    printf '%s\n' 'short.gz U.npy' 'A.npy V.npy' 'bad.mtx W.npy' 'absent X.npy' 'large.npy Y.npy' \
        'bad.mtx Z.npy' >list
    run -0 ranks_with_statuses 3 'gpusolve solve --list list --rhs rowsum --report report.json'
    assert_statuses 3 2
    assert_equal "$(grep -c '^gpusolve: list:[1346]: ' <<<"$output")" 4
    assert_report '[bad["line"] for bad in r["bad_lines"]] == [1, 3, 4, 6]
        and r["systems"] == r["counts"]["ok"] == 30001'
    assert_equal "$(echo [U-Z].npy)" "V.npy Y.npy"
    py 'assert np.allclose(load("V"), 1) and np.allclose(load("Y"), 1)'
}

# with_memory MIB RANKS ARGUMENT...: solves on a node that seems to have so much memory free.
with_memory() {
    sed "s/^MemAvailable:.*/MemAvailable: $(($1 * 1024)) kB/" /proc/meminfo >meminfo
    unshare --mount sh -c 'mount --bind meminfo /proc/meminfo && exec "$@"' sh \
        timeout 120 mpirun -np "$2" gpusolve solve --backend cpu --rhs rowsum "${@:3}" </dev/null
}

@test "the ranks of a node are counted together against its memory" {
    unshare --mount true || skip "needs a mount namespace"
    # 7.6 MiB, and as much again for the factors.
    py 'save(A=dominant(1000, 1000))'
    seq -f 'A.npy X%g.npy' 4 >list
    run -1 with_memory 40 4 --list list
    assert_one_message "4 ranks on one node need 62 MiB of host memory together, and 40 MiB"
    run -1 with_memory 12 4 A.npy --distribute -o X.npy
    assert_one_message "4 ranks on one node need 16 MiB"
    assert_files A.npy list meminfo
    with_memory 40 2 --list list
    with_memory 40 4 A.npy -o X.npy
}

@test "ranks with different arguments, folders or inputs are told of --mpi off" {
    mkdir 0 1
    py 'save(**{"0/A": random(3, 3), "1/A": random(3, 3)})'
    run -0 ranks_with_statuses 2 'gpusolve solve $OMPI_COMM_WORLD_RANK/A.npy --rhs rowsum'
    assert_statuses 2 2
    assert_one_message "different arguments, but under MPI they share one job; add --mpi off"
    run -2 ranks 2 bash -c 'cd $OMPI_COMM_WORLD_RANK && gpusolve solve A.npy --rhs rowsum'
    assert_one_message "different working folders"
    run -2 ranks 2 bash -c 'gpusolve solve /dev/fd/9 --rhs rowsum 9<$OMPI_COMM_WORLD_RANK/A.npy'
    assert_one_message "the same input files"
    assert_output --partial "--mpi off"
}

@test "a farm solves each task's own files" {
    py 'save(A0=random(4, 4), A1=random(4, 4), B=random(4))'
    local task='r=$OMPI_COMM_WORLD_RANK; gpusolve solve A$r.npy B.npy -o X$r.npy --mpi off'
    ranks 2 bash -c "$task && $task"
    # Another launch may give the same files to other tasks.
    ranks 2 bash -c "${task/r=\$OMPI_COMM_WORLD_RANK/r=\$((1 - OMPI_COMM_WORLD_RANK))}"
    py 'check_files("A0", x="X0"); check_files("A1", x="X1")'
    assert_files A0.npy A1.npy B.npy X0.npy X1.npy
}

@test "farm tasks at work on the same X are refused" {
    py 'save(A=dominant(3, 3))'
    mkfifo pipe
    # Whichever task has the claim waits on the pipe until the other has been refused.
    cat >task <<'END'
if ((OMPI_COMM_WORLD_RANK == 0)); then
    gpusolve solve pipe --rhs rowsum -o X.npy --mpi off -q
else
    until compgen -G '.gpusolve-*.lock' >/dev/null; do sleep 0.05; done
    gpusolve solve A.npy --rhs rowsum -o ./X.npy --mpi off
    echo "status $?"
    cat A.npy >pipe
fi
END
    run -0 ranks 2 bash task
    assert_statuses 1 2
    assert_one_message "X.npy: another task of this launch also writes this file"
    assert_output --partial "srun --mpi=pmix"
    assert_files A.npy pipe task X.npy
}

@test "a farm task does not overwrite what an earlier task wrote" {
    require_extended_attributes
    py 'save(A0=random(3, 3), A1=random(3, 3), B=random(3))'
    run -0 ranks 2 bash -c 'r=$OMPI_COMM_WORLD_RANK
        until ((r == 0)) || [[ -e ended ]]; do sleep 0.05; done
        gpusolve solve A$r.npy B.npy -o X.npy --mpi off -q || echo "status $?"
        touch ended'
    assert_statuses 1 2
    assert_one_message "another task of this launch"
    py 'check_files("A0")'
}

@test "unbound CPU ranks divide the cores" {
    py 'save(A=random(9000, 9, 9))'
    unset OMP_NUM_THREADS SLURM_CPUS_PER_TASK
    gpusolve solve A.npy --rhs rowsum -o X.npy --backend cpu --report alone.json
    ranks 2 --bind-to none gpusolve solve A.npy --rhs rowsum -o X.npy --backend cpu \
        --report report.json
    assert_report '[rank["threads"] for rank in r["by_rank"]]
        == [max(1, json.load(open("alone.json"))["by_rank"][0]["threads"] // 2)] * 2'
}

@test "alone it does not start MPI, unless told to" {
    py 'save(A=dominant(3, 3))'
    gpusolve solve A.npy --rhs rowsum --backend cpu --mpi on
    export OMPI_MCA_pml=none_that_exists
    gpusolve solve A.npy --rhs rowsum --backend cpu
    run ! gpusolve solve A.npy --rhs rowsum --backend cpu --mpi on
}

@test "a list on mpirun's standard input is refused with the cause" {
    require_mpi
    py 'save(A=random(3, 3), B=random(3))'
    run -2 timeout 120 mpirun -np 2 gpusolve solve --list - <<<'A.npy B.npy X.npy'
    assert_one_message "put the list in a file"
}
