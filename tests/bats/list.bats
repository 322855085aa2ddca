#!/usr/bin/env bats

load ../support/common
load ../support/command

@test "paths are relative to the list, and may be quoted" {
    mkdir -p "data set/out"
    py 'save(**{"data set/my A": random(40, 40), "data set/B": random(40, 2)})'
    printf '2 0\n0 4\n' >small.txt
    printf '%s\n' '# two systems' '"my A.npy" B.npy out/X.npy' '' \
        "../small.txt \"$PWD/small.txt\" out/Y.txt" >"data set/list"
    run -0 --separate-stderr gpusolve solve --list "data set/list"
    assert_output ""
    py '
check_files("data set/my A", "data set/B", "data set/out/X")
assert (np.loadtxt("data set/out/Y.txt") == np.eye(2)).all()'
}

@test "flagged systems carry their index, line and member, and the rest are written" {
    py 'a = dominant(5, 3, 3); a[3] = 0; save(good=dominant(3, 3), batch=a, bad=np.zeros((2, 2)))'
    printf '%s\n' 'good.npy X.npy' '' 'batch.npy Y.npy' 'bad.npy Z.npy' >list
    run -3 gpusolve solve --list list --rhs rowsum --report report.json
    assert_report '[(f["index"], f["line"], f["member"], f["file"]) for f in r["flagged"]]
        == [(4, 3, 3, "batch.npy"), (6, 4, 0, "bad.npy")]'
    py 'assert np.allclose(load("X"), 1) and np.isnan(load("Y")).sum() == 3'
}

@test "lines of all sizes share one call for each type, with the same bits under graphs" {
    py '
shapes = [(n, n) for n in range(1, 150, 6)] + [(7, 200, 200), (5, 3, 3), (40, 40), (9, 9)]
for i, shape in enumerate(shapes):
    kind = "f8" if i < len(shapes) - 2 else "c8"
    b = random(*shape[:-1], 1 + i % 3)
    save(**{f"A{i}": random(*shape).astype(kind), f"B{i}": b.astype(kind)})
    print(f"A{i}.npy B{i}.npy X{i}.npy")' >list
    gpusolve solve --list list --graphs off --report report.json
    assert_report 'r["counts"]["ok"] == 39 and r["calls"] == 2'
    py 'for i in range(29): check_files(f"A{i}", f"B{i}", f"X{i}")'
    cat X*.npy >direct
    gpusolve solve --list list --graphs on
    cat X*.npy | cmp - direct
}

@test "a batch that fills a GPU by itself parts the groups around it" {
    py 'save(A=dominant(5, 5), batch=dominant(300, 4, 4))'
    printf '%s\n' 'A.npy V.npy' 'A.npy W.npy' 'batch.npy X.npy' 'A.npy Y.npy' 'A.npy Z.npy' >list
    gpusolve solve --list list --rhs rowsum --report report.json
    assert_report 'r["systems"] == 304 and r["calls"] == 3'
    py 'assert all(np.allclose(load(name), 1) for name in "VWXYZ")'
}

@test "every line with a bad path or header is named before the work, and the rest are solved" {
    py 'save(A=random(3, 3), B=random(3), long=random(4), C=random(2, 3, 3), D=random(2, 3, 2))'
    seq 4 >long.txt
    printf '%s\n' 'never B.npy X.npy' 'missing.npy B.npy Y2.npy' 'A.npy long.npy Y3.npy' \
        'A.npy long.txt Y4.npy' 'A.npy B.npy nowhere/Y.npy' 'A.npy B.npy Y.doc' 'A.npy Y7.npy' \
        'A.npy "B.npy Y8.npy' 'C.npy D.npy Y.mtx' 'A.npy B.npy Z.npy' >list
    mkfifo never
    gpusolve solve --list list --report report.json 2>log 3>&- &
    local solver=$! ended=0
    wait_until grep -q "list:9: Y.mtx: a .mtx file cannot hold an array of 3 axes" log
    assert_equal "$(cut -d: -f2,3 log | xargs)" "$(echo list:{2..9})"
    cat A.npy >never
    wait "$solver" || ended=$?
    assert_equal "$ended" 2
    assert grep -q "list: 8 of 10 lines could not be solved" log
    assert_report '[bad["line"] for bad in r["bad_lines"]] == list(range(2, 10))
        and r["bad_lines"][0]["message"].startswith("missing.npy: cannot open")
        and r["bad_lines"][6]["message"] == "a quote is not closed"
        and r["lines"] == dict(total=10, solved=2, resumed=0, bad=8) and r["complete"] is False'
    py 'check_files(); check_files(x="Z")'
    assert_equal "$(echo Y*)" "Y*"
}

@test "one bad cell in a list of 1000 costs one X, and --resume then does only that line" {
    py 'save(A=2 * np.eye(300), B=np.ones(300), C=2 * np.eye(2), D=np.ones(2))'
    { seq 299 && echo NA; } >B.txt
    seq -f 'C.npy D.npy X%g.npy' 1000 | sed '900s/C.npy D.npy/A.npy B.txt/' >list
    run -2 gpusolve solve --list list --report report.json
    assert_line --regexp "^gpusolve: list:900: B.txt:300: .*NA"
    assert_equal "$(find . -name 'X*.npy' | wc -l)" 999
    assert_report '[bad["line"] for bad in r["bad_lines"]] == [900] and r["counts"]["ok"] == 999'
    yes 1 | head -n 300 >B.txt
    gpusolve solve --list list --report report.json --resume
    assert_report 'r["lines"] == dict(total=1000, solved=1, resumed=999, bad=0) and r["complete"]'
    py 'for i in range(1, 1001): assert (load(f"X{i}") == 0.5).all()'
}

@test "a line that fails in mid-batch, or fits in no memory, leaves no trace in X or the counts" {
    py 'a = dominant(30000, 9, 9); a[5] = 0; save(A=dominant(3, 3), large=a, few=dominant(99, 70, 70))
with open("huge", "wb") as file:
    np.lib.format.write_array_header_1_0(file, dict(descr="<f8", fortran_order=False, shape=(10**6,) * 2))'
    gzip -1 large.npy few.npy huge
    truncate -s -500000 large.npy.gz few.npy.gz
    echo older >W.npy
    printf '%s\n' 'large.npy.gz W.npy' 'A.npy X.npy' 'few.npy.gz Y.npy' 'A.npy Z.npy' >list
    run -2 gpusolve solve --list list --rhs rowsum --report report.json --results results.csv
    assert_report '[bad["line"] for bad in r["bad_lines"]] == [1, 3] and r["systems"] == 2
        and r["flagged"] == []'
    assert_equal "$(cut -d, -f1,5 results.csv | xargs)" "status,line ok,2 ok,4"
    assert_equal "$(cat W.npy)" older
    sed -i '1s/large.npy/huge/' list
    run -1 gpusolve solve --list list --rhs rowsum --report report.json --resume
    assert_line --partial "list:1: huge.gz needs 8000"
    assert_report 'r["lines"] == dict(total=4, solved=0, resumed=2, bad=2) and r["failure"] is None'
}

@test "an input that is saved again while it is solved gives no X" {
    py 'save(A=dominant(40000, 8, 8), B=random(40000, 8), C=dominant(3, 3), D=random(3))'
    mkfifo pipe
    printf '%s\n' 'A.npy pipe X.npy' 'C.npy D.npy Y.npy' >list
    local change arguments
    for change in 'cp new.npy A.npy' 'mv new.npy A.npy'; do
        for arguments in 'A.npy pipe -o X.npy' '--list list'; do
            cp A.npy new.npy
            (head -c 1000000 B.npy && $change && tail -c +1000001 B.npy) >pipe 3>&- &
            # shellcheck disable=SC2086
            run -2 gpusolve solve $arguments
            assert_output --partial "A.npy: the file changed while it was read"
            assert [ ! -e X.npy ]
            wait $! || true
        done
    done
    py 'check_files("C", "D", "Y")'
}

@test "the readers' notices are in the report" {
    py 'save(A=dominant(3, 3), B=random(3))'
    printf '%s\n' load 1.5 2.5 3.5 >B.csv
    run -0 gpusolve solve A.npy B.csv -o X.npy --report report.json -q
    assert_equal "$(py 'import json; print(*json.load(open("report.json"))["notices"][0].values())')" \
        "${output#gpusolve: }"
    printf '%s\n' 'A.npy B.npy X.npy' 'A.npy B.csv Y.npy' >list
    gpusolve solve --list list --report report.json
    assert_report '[(n["line"], n["message"][:5]) for n in r["notices"]] == [(2, "B.csv")]'
}

@test "two lines may not write one X, nor one write another's input" {
    py 'save(A=random(3, 3), B=random(3), C=random(3))'
    printf '%s\n' 'A.npy B.npy X.npy' 'A.npy C.npy ./X.npy' >list
    refuses "X on line 2 of the list would overwrite X on line 1" solve --list list
    printf '%s\n' 'A.npy B.npy C.npy' 'A.npy C.npy X.npy' >list
    refuses "X on line 1 of the list would overwrite B on line 2" solve --list list
    echo 'A.npy B.npy A.npy' >>list
    run -2 gpusolve solve --list list
    assert_line --partial "X on line 1 of the list would overwrite B on line 2"
    assert_line --partial "X on line 3 of the list would overwrite A on line 1"
    printf '%s\n' 'A.npy B.npy C.npy' 'my A.npy C.npy X.npy' >list
    refuses "X on line 1 of the list would overwrite a file on line 2" solve --list list
    assert_files {A,B,C}.npy list
    echo 'A.npy B.npy X.npy' >list
    refuses "the report would overwrite the list" solve --list list --report list
}

@test "a file with no line of paths is refused as a whole" {
    echo '# nothing' >list
    refuses "list: the list is empty; give each system a line A B X" solve --list list
    printf '%s\n' '1 2 3 4' '5 6 7 8' >list
    refuses "list:1: expected the paths A B X, found 4" solve --list list
    assert_files list
}

@test "a long list needs few open files" {
    py 'save(A=random(4, 4), B=random(4))'
    seq -f 'A.npy B.npy X%g.npy' 300 >list
    bash -c 'ulimit -n 128 && gpusolve solve --list list --report report.json'
    assert_report 'r["counts"]["ok"] == 300 and r["calls"] == 2'
    py 'for i in range(1, 301): check_files(x=f"X{i}")'
}

@test "the next entry is read while an earlier one is unfinished" {
    py 'save(A=dominant(300, 300))'
    mkfifo first second
    printf '%s\n' 'first X.npy' 'second Y.npy' >list
    # The first gets its end only after all of the second, which is more than a pipe holds.
    (head -c 400000 A.npy && cat A.npy >second && tail -c +400001 A.npy) >first 3>&- &
    timeout 60 gpusolve solve --list list --rhs rowsum
    py 'assert np.allclose(load("X"), 1) and np.allclose(load("Y"), 1)'
}
