#!/usr/bin/env bats
# Runs that are stopped, --resume, --part and --results.

load ../support/common
load ../support/command

solve() {
    gpusolve solve --backend cpu --report report.json "$@"
}

# assert_lines SOLVED RESUMED
assert_lines() {
    assert_report "(r['lines']['solved'], r['lines']['resumed']) == ($1, $2)"
}

# A singular line, a batch with a singular member, and a line whose reader has a notice.
make_list() {
    py 'a = dominant(5, 3, 3); a[3] = 0
save(A=dominant(3, 3), B=random(3), zero=np.zeros((3, 3)), batch=a, C=random(5, 3))'
    printf '%s\n' load 1.5 2.5 3.5 >B.csv
    printf '%s\n' 'zero.npy B.npy W.npy' 'batch.npy C.npy X.npy' '' 'A.npy B.csv Y.npy' \
        'A.npy B.npy Z.npy' >list
}

# Starts a run of make_list's list that does three lines, and waits for the A of the last.
start_stalled_list() {
    make_list
    sed -i '$s/A.npy/late/' list
    mkfifo late
    env --default-signal gpusolve solve --backend cpu --list list --report report.json "$@" \
        2>log 3>&- &
    solver=$!
    wait_until grep -qsa B.csv -r .list.gpusolve
}

@test "after a signal there are the warnings, an incomplete report, and the results so far" {
    start_stalled_list --results results.csv
    kill -TERM "$solver"
    local ended=0
    wait "$solver" || ended=$?
    assert_equal "$ended" 143
    run cat log
    assert_line --partial "2 of 7 systems are singular"
    assert_line --regexp "stopped by a signal: .*; 3 of 4 lines are done, which --resume skips"
    assert_report 'r["complete"] is False and r["exit_status"] == 143 and "signal" in r["failure"]
        and r["lines"] == dict(total=4, solved=3, resumed=0, bad=0)
        and flagged == [(0, "singular"), (4, "singular")] and r["engine"] == "mixed"'
    assert_equal "$(wc -l <results.csv)" 8
}

@test "after SIGKILL the earlier report is gone, and a run without --resume can be resumed" {
    echo '{"counts": "earlier"}' >report.json
    start_stalled_list
    kill -KILL "$solver"
    wait "$solver" || true
    assert_report 'r["complete"] is False and r["exit_status"] is None and r["systems"] == 0'
    rm late && cp A.npy late
    run -3 solve --list list --resume
    assert_lines 1 3
    assert_report 'r["complete"] is True and r["failure"] is None and r["systems"] == 8'
}

@test "an earlier report does not outlast any failure, and no other file is taken for one" {
    make_list
    local arguments
    for arguments in "--frobnicate" "--list absent" "A.npy absent" "A.npy B.npy -o B.npy"; do
        solve A.npy B.npy -o X.npy
        # shellcheck disable=SC2086
        run -2 solve $arguments
        assert_report "r['complete'] is False and r['exit_status'] == 2 and r['systems'] == 0"
    done
    cp B.npy before
    refuses "--frobnicate" solve A.npy B.npy --report B.npy --frobnicate
    refuses "the report would overwrite B" solve --list list --report B.npy
    cmp B.npy before
}

@test "a signal ends a run that is stuck in a write" {
    [[ ${GPUSOLVE_TEST_FULL:-} == 1 ]] || skip "set GPUSOLVE_TEST_FULL=1"
    py 'save(A=dominant(40000, 4, 4))'
    mkfifo pipe
    env --default-signal gpusolve solve A.npy --rhs rowsum --backend cpu >pipe 3>&- &
    local solver=$! ended=0 start=$SECONDS
    exec 8<pipe
    read -r -u 8
    kill -TERM "$solver"
    wait "$solver" || ended=$?
    exec 8<&-
    assert_equal "$ended" 143
    assert [ $((SECONDS - start)) -lt 30 ]
}

@test "--resume keeps statuses, notices and results, and writes no X again" {
    make_list
    run -3 solve --list list --results first.csv
    mv report.json first.json
    local inodes
    inodes=$(stat -c %i {W,X,Y,Z}.npy)
    cd .. && run -3 solve --list work/list --resume --results work/second.csv --graphs off
    mv report.json work && cd work
    assert_line --partial "2 of 8 systems are singular"
    assert_line --partial "4 of 4 lines done before"
    assert_lines 0 4
    assert_equal "$(stat -c %i {W,X,Y,Z}.npy)" "$inodes"
    cmp first.csv second.csv
    run -3 solve --list list --resume
    assert_report 'r["calls"] == 0 and r["notices"][0]["line"] == 4
        and all(r[key] == json.load(open("first.json"))[key]
                for key in ("counts", "worst", "flagged", "notices", "n", "type", "complete"))'
}

@test "--resume solves again what has changed: an input, X, a line or an option" {
    make_list
    sed -i 1,2d list
    solve --list list --resume
    assert_lines 2 0
    # The same size, inode and time of modification.
    printf '%s\n' load 1.5 2.5 9.5 >new.csv
    touch -r B.csv new.csv && cp -p new.csv B.csv
    solve --list list --resume
    assert_lines 1 1
    py 'check(load("A"), np.array([1.5, 2.5, 9.5]), load("Y"))'
    local change option
    for change in 'rm Z.npy' 'truncate -s 100 Z.npy' 'sed -i s/B.csv/B.npy/ list'; do
        $change
        solve --list list --resume
        assert_lines 1 1
    done
    py 'check_files(x="Y"); check_files(x="Z")'
    sed -i '1i A.npy B.npy V.npy' list
    solve --list list --resume
    assert_lines 1 2
    for option in --type=f32 --refine --equilibrate --condition --no-check --labels=no \
        --decimal=point --factor-type=single; do
        solve --list list --resume $option
        assert_lines 3 0
        solve --list list --resume
        assert_lines 3 0
    done
    solve --list list
    assert_lines 3 0
    assert_equal "$(find .list.gpusolve -type f | wc -l)" 1
}

@test "--resume takes --backend cuda and auto for one, so a job's list can be reported by hand" {
    make_list
    run -3 gpusolve solve --list list
    run -3 gpusolve solve --list list --resume --backend cuda --report report.json
    assert_lines 0 4
    run -3 solve --list list --resume
    assert_lines 4 0
}

@test "a journal that is cut short or damaged costs only the lines from there on" {
    make_list
    run -3 solve --list list --results first.csv
    truncate -s -1 .list.gpusolve/*
    run -3 solve --list list --resume
    assert_lines 1 3
    run -3 solve --list list
    # The status of the second line's first system, from ok to singular.
    printf '\4' | dd of="$(echo .list.gpusolve/*)" bs=1 seek=$((19 + 88 + 40)) conv=notrunc
    run -3 solve --list list --resume --results second.csv
    assert_lines 3 1
    assert_equal "$(cut -d, -f1,5,6 second.csv)" "$(cut -d, -f1,5,6 first.csv)"
}

@test "a list from a pipe needs --journal, and a line from a pipe is never skipped" {
    make_list
    refuses "name a folder for one with --journal" solve --list <(cat list) --resume
    refuses "A.npy/j: cannot keep the journal here" solve --list list --journal A.npy/j
    refuses "are for the lines of a --list" solve A.npy B.npy --resume
    echo '/dev/stdin B.npy V.npy' >>list
    run -3 solve --list <(cat list) --journal kept < <(cat A.npy)
    run -3 solve --list <(cat list) --journal kept --resume < <(cat A.npy)
    assert_lines 1 4
    assert [ ! -e .list.gpusolve ]
}

@test "a list that is killed at random moments, on any number of ranks, gives every X" {
    require_mpi
    local size=(1200 4)
    [[ ${GPUSOLVE_TEST_FULL:-} != 1 ]] || size=(10000 20)
    # Killing a process in mid-kernel can harm the GPU's other users.
    CUDA_VISIBLE_DEVICES='' SLURM_JOB_GPUS='' SLURM_STEP_GPUS='' SLURM_GPUS_ON_NODE='' \
        "$GPUSOLVE_TEST_PYTHON" "$GPUSOLVE_TEST_SOURCE/tests/support/kill_and_resume.py" \
        "${size[@]}" 1 2 1 1 3
}

@test "--results has a row for each system, as CSV and as .npy" {
    py 'a = dominant(20000, 4, 4); a[7], a[19999, 0, 0] = 0, np.nan; save(A=a)'
    run -3 solve A.npy --rhs rowsum -o X.npy --results R.csv
    run -3 solve A.npy --rhs rowsum -o X.npy --results R.npy
    assert_equal "$(head -n 1 R.csv)" status,backward_error,rcond,error
    py 'import json
r, names = load("R"), np.loadtxt("R.csv", str, delimiter=",", skiprows=1, usecols=0)
assert {i: (names[i], r[i, 0]) for i in np.flatnonzero((names != "ok") | (r[:, 0] != 0))} == {
    7: ("singular", 4), 19999: ("non_finite", 5)}
np.testing.assert_array_equal(np.loadtxt("R.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3)), r[:, 1:])
assert np.nanmax(r[:, 1]) == json.load(open("report.json"))["worst"]["backward_error"]
assert r[7, 2] == 0 and (r[:7, 2] > 0.1).all()'
    refuses "R.txt: the name for --results must end in" solve A.npy --rhs rowsum --results R.txt
    refuses "the results would overwrite A" solve A.npy --rhs rowsum --results A.npy
}

@test "--results of a list is in its order, with line and member, on any number of ranks" {
    require_mpi
    make_list
    py 'a = dominant(30000, 4, 4); a[29000] = 0; save(large=a)'
    printf '%s\n' 'absent.npy U.npy' 'large.npy V.npy' >>list
    run -2 solve --list list --rhs rowsum --results alone.npy
    run -2 ranks 3 gpusolve solve --list list --rhs rowsum --results shared.npy --backend cpu
    py 'r = load("shared")
assert r[:10, 4:].tolist() == [[1, 0], *([2, i] for i in range(5)), [4, 0], [5, 0], [7, 0], [7, 1]]
assert len(r) == 30008 and np.flatnonzero(r[:, 0]).tolist() == [0, 4, 29008]
np.testing.assert_allclose(r[:, [0, 2, 4, 5]], load("alone")[:, [0, 2, 4, 5]])'
}

make_uneven_list() {
    py '
for i, n in enumerate([400, 4, 4, 400, 4, 4, 400, 4, 4]):
    save(**{f"A{i}": dominant(n, n)})
    print(f"A{i}.npy X{i}.npy")' >list
}

@test "--part splits each line once, by cost" {
    make_uneven_list
    local part
    for part in 1 2 3; do
        solve --list list --rhs rowsum --part $part/3 --results $part.csv
        assert_report "r['part'] == [$part, 3] and r['lines']['total'] == 3 and r['n']['max'] == 400"
    done
    assert_equal "$(tail -qn +2 {1,2,3}.csv | cut -d, -f5 | sort | xargs)" "1 2 3 4 5 6 7 8 9"
    solve --list list --rhs rowsum --resume
    assert_lines 0 9
    run -0 solve --list list --rhs rowsum --part 12/12 --results none.npy
    assert_one_message "part 12 of 12 has no lines"
    py 'assert load("none").shape == (0, 6)'
    for part in 0/3 4/3 1/0 1/ /3 1/3/4 x 1.5/3; do
        refuses "--part takes I/N" solve --list list --part $part
    done
}

@test "a failed part is repeated alone, though mending its input changes the costs" {
    make_uneven_list
    refuses "no journal holds that run's split" solve --list list --rhs rowsum --part 2
    mv A0.npy away
    local part failed=()
    for part in 1 2 3; do
        solve --list list --rhs rowsum --part $part/3 || failed+=("$part")
    done
    assert_equal "${#failed[@]}" 1
    sed -i s/A0.npy/away/ list
    solve --list "$PWD/list" --rhs rowsum --part "${failed[0]}" --resume
    assert_report 'r["lines"]["solved"] == 1 and r["part"][1] == 3'
    py 'for i in range(9): assert np.allclose(load(f"X{i}"), 1)'
    refuses "there is no part 4" solve --list list --rhs rowsum --part 4
    echo 'A1.npy Y.npy' >>list
    refuses "this list has changed since" solve --list list --rhs rowsum --part 1
    run -0 solve --list list --rhs rowsum --part 1/3 -q
    assert_one_message "split anew; run every part"
}

@test "every part refuses a list in which one line's X is another's B" {
    py 'save(A=dominant(3, 3), B=random(3), C=random(3))'
    printf '%s\n' 'A.npy B.npy C.npy' 'A.npy C.npy X.npy' >list
    refuses "X on line 1 of the list would overwrite B on line 2" solve --list list --part 1/2
    refuses "X on line 1 of the list would overwrite B on line 2" solve --list list --part 2/2
    assert_files {A,B,C}.npy list
}
