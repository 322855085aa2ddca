#!/usr/bin/env bats
# gpusolve inv, gpusolve logdet, and solve --logdet.

load ../support/common
load ../support/command

@test "inverses and log-determinants agree with NumPy in every type, by both methods" {
    py '
shapes = [(1, 1), (6, 6), (130, 130), (9000, 4, 4), (2, 3, 33, 33)]
for i, (t, shape) in enumerate((t, s) for t in ("f4", "f8", "c8", "c16") for s in shapes):
    rows = rng.permutation(shape[-1])
    turned = dominant(*shape, dtype=t)[..., rows, :] * np.sign(random(*shape[:-1], 1, dtype="f4"))
    save(**{f"general{i}": turned, f"pos{i}": definite(*shape, dtype=t)})
    for kind in "general", "pos":
        for task in "inv", "logdet":
            print(f"{kind}{i}.npy {task}{kind}{i}.npy", file=open(task + kind, "a"))'
    local task kind
    for task in inv logdet; do
        for kind in general pos; do
            gpusolve $task --list $task$kind --assume $kind --report report.json
            assert_report "r['task'] == '$task' and r['counts']['ok'] == r['systems'] == 4 * 9009"
        done
    done
    py '
for name in (f"{kind}{i}" for i in range(20) for kind in ("general", "pos")):
    close(load("inv" + name), np.linalg.inv(load(name)))
    for part in 0, 1:
        close(load("logdet" + name)[..., part], slogdet(load(name))[..., part])'
}

@test "a singular matrix has no inverse and a log-determinant of -inf, and 1e300 does not overflow" {
    py 'save(A=np.array([np.diag([2.0, -3]), np.ones((2, 2)), 1e300 * np.eye(2)]))'
    run -3 gpusolve logdet A.npy -o L.npy
    assert_line --partial "1 of 3 systems is singular, first at index 1: the log-determinant is -inf"
    assert_line --partial "2 ok, 1 singular; n = 2; "
    run -3 gpusolve inv A.npy -o X.npy
    assert_line --partial "the inverse is NaN"
    py '
close(load("L"), slogdet(load("A")))
assert load("L")[1].tolist() == [0, -np.inf] and np.isnan(load("X")[1]).all()
close(load("X")[::2], np.linalg.inv(load("A")[::2]))'
    run -3 gpusolve logdet A.npy -o L.npy --assume pos
    py 'assert np.isnan(load("L")[:2]).all() and load("L")[2, 0] == 1'
    printf '0 1\n1 0\n' >swap
    run -0 gpusolve logdet swap -q
    assert_output $'-1\n0'
}

@test "a log-determinant claims no error that was not measured" {
    gpusolve gen -n 8 --kind hilbert H.npy
    gpusolve gen -n 40 --count 2 A.npy
    run -0 gpusolve logdet H.npy -o L.npy
    assert_line --partial "1 ok; n = 8; rcond "
    printf '%s\n' 'H.npy L.npy' 'A.npy M.npy' >list
    gpusolve logdet --list list --results results.npy --report report.json
    assert_report 'r["worst"]["error"] is None and 0 < r["worst"]["rcond"] < 1e-8'
    py 'rows = load("results"); assert np.isnan(rows[:, 3]).all() and (rows[:, 1] != 0).all()'
}

@test "an inverse is checked, and the advice is tried on an inverse" {
    gpusolve gen -n 8 --kind hilbert --type f32 H.npy
    run -3 gpusolve inv H.npy -o X.npy -q
    assert_one_message "the inverse may have no correct digits; it is ok with --type f64"
}

@test "a solve gives log-determinants at no second factorisation" {
    py 'save(A=definite(2, 2500, 8, 8), B=random(2, 2500, 8), K=definite(50, 50), Y=random(7, 50, 1))'
    gpusolve solve A.npy B.npy -o X.npy --logdet L.npy --assume pos --report report.json
    assert_report 'r["factorisations"] == 5000 and r["calls"] > 1'
    gpusolve solve K.npy Y.npy -o Z.npy --logdet M.txt --assume pos --report report.json
    assert_report 'r["factorisations"] == 1'
    py '
check_files()
close(load("L"), slogdet(load("A")))
close(np.loadtxt("M.txt"), np.tile(slogdet(load("K")), (7, 1)))'
}

@test "a sweep resumes only what had its task, method and triangle" {
    py 'save(A=definite(3, 4, 4), C=definite(5, 5))'
    printf '%s\n' 'A.npy X.npy' 'C.npy Y.npy' >list
    local command resumed
    for command in inv logdet 'logdet --assume pos' 'logdet --assume pos --triangle upper' \
        'solve --rhs rowsum'; do
        for resumed in 0 2; do
            # shellcheck disable=SC2086
            gpusolve $command --list list --resume --report report.json
            assert_report "r['lines']['resumed'] == $resumed and r['counts']['ok'] == 4"
        done
    done
    gpusolve inv --list list --part 1/2
    gpusolve inv --list list --resume --report report.json
    assert_report 'r["lines"]["resumed"] == 1'
    py 'close(load("X"), np.linalg.inv(load("A"))); close(load("Y"), np.linalg.inv(load("C")))'
    echo 'A.npy C.npy Z.npy' >list
    refuses "expected the paths A X, found 3" inv --list list
}

@test "ranks share a batch, and give the answers and pivots of one rank" {
    require_mpi
    py 'a = definite(2, 6000, 7, 7); a[1, 4000, 2, 2] = -1; save(A=a)'
    local command
    for command in inv logdet 'solve --rhs rowsum --logdet L.npy'; do
        # shellcheck disable=SC2206
        local arguments=($command A.npy --assume pos)
        run -3 gpusolve "${arguments[@]}" -o X.npy
        rm -f L.npy
        run -3 ranks 2 gpusolve "${arguments[@]}" -o Y.npy --report report.json
        cmp X.npy Y.npy
        assert_report 'all(rank["systems"] for rank in r["by_rank"])
            and [(f["index"], f["pivot"]) for f in r["flagged"]] == [(10000, 3)]'
    done
    py 'expected = slogdet(load("A")); expected[1, 4000] = np.nan; close(load("L"), expected)'
}
