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

@test "a bad last line is found before the first is solved" {
    py 'save(A=random(3, 3), B=random(3), long=random(4))'
    seq 4 >long.txt
    local line
    for line in 'missing.npy B.npy Y.npy' 'A.npy long.npy Y.npy' 'A.npy long.txt Y.npy' \
        'A.npy B.npy nowhere/Y.npy' 'A.npy B.npy Y.doc' 'A.npy Y.npy'; do
        printf '%s\n' 'A.npy B.npy X.npy' "$line" >list
        refuses "list:2: " solve --list list
        assert_files A.npy B.npy long.npy long.txt list
    done
}

@test "two lines may not write one X, nor one write another's input" {
    py 'save(A=random(3, 3), B=random(3), C=random(3))'
    printf '%s\n' 'A.npy B.npy X.npy' 'A.npy C.npy ./X.npy' >list
    refuses "X on line 2 of the list would overwrite X on line 1" solve --list list
    printf '%s\n' 'A.npy B.npy C.npy' 'A.npy C.npy X.npy' >list
    refuses "X on line 1 of the list would overwrite B on line 2" solve --list list
    echo 'A.npy B.npy X.npy' >list
    refuses "the report would overwrite the list" solve --list list --report list
}

@test "an X whose format cannot hold its answer is found before any line is solved" {
    py 'save(A=random(3, 3), B=random(3), C=random(2, 3, 3), D=random(2, 3, 2))'
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.mtx' >list
    refuses "list:2: Y.mtx: a .mtx file cannot hold an array of 3 axes" solve --list list
    assert_files {A,B,C,D}.npy list
}

@test "an empty list is refused" {
    echo '# nothing' >list
    refuses "list" solve --list list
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
