#!/usr/bin/env bats
# --assume pos and --triangle.

load ../support/common
load ../support/command

@test "definite systems of every type agree with NumPy, whole or by either triangle" {
    py '
shapes = [(1, 1), (7, 7), (150, 150), (300, 4, 4), (5, 40, 40)]
for i, (t, shape) in enumerate((t, s) for t in ("f4", "f8", "c8", "c16") for s in shapes):
    a, below = definite(*shape, dtype=t), np.tri(shape[-1], dtype=bool)
    save(**{f"whole{i}": a, f"lower{i}": np.where(below, a, np.nan).astype(t),
            f"upper{i}": np.where(below.T, a, np.nan).astype(t),
            f"B{i}": random(*shape[:-1], 2, dtype=t)})
    for half in "whole", "lower", "upper":
        print(f"{half}{i}.npy B{i}.npy X{half}{i}.npy\n{half}{i}.npy ones{half}{i}.npy",
              file=open(half, "a"))'
    gpusolve solve --list whole --rhs rowsum --assume pos
    gpusolve solve --list lower --rhs rowsum --assume pos --triangle lower
    gpusolve solve --list upper --rhs rowsum --assume pos --triangle upper --report report.json
    assert_report '(r["task"], r["assume"], r["triangle"]) == ("solve", "pos", "upper")
        and r["counts"]["ok"] == 8 * 308'
    py '
for i in range(20):
    a = load(f"whole{i}")
    for half in "whole", "lower", "upper":
        close(load(f"X{half}{i}"), np.linalg.solve(a, load(f"B{i}")))
        close(load(f"ones{half}{i}"), np.ones(a.shape[:-1], a.dtype))'
}

@test "a system that is not definite names its pivot everywhere, and spoils no neighbour" {
    py '
a = definite(5, 6, 6)
a[1, 3, 3], a[3, 0, 5], a[4, 2, 2] = -1, 9, np.nan
save(A=a, B=random(5, 6))'
    echo A.npy B.npy X.npy >list
    local resumed
    for resumed in 0 1; do
        run -3 gpusolve solve --list list --resume --assume pos --no-strict --report report.json \
            --results results.csv
        assert_line --regexp '2 of 5 systems are not_positive_definite, first at index 1 .*: x is NaN; pivot 4 is not positive.*the first is ok with --assume general$'
        assert_line --partial "2 ok, 1 non_finite, 2 not_positive_definite; n = 6"
        assert_report "r['lines']['resumed'] == $resumed and r['refined'] == 0
            and [(f['index'], f.get('pivot')) for f in r['flagged']] == [(1, 4), (3, 0), (4, None)]"
        assert_equal "$(cut -d, -f1,7 results.csv | xargs)" \
            "status,pivot ok,nan not_positive_definite,4 ok,nan not_positive_definite,0 non_finite,nan"
    done
    run -3 gpusolve solve A.npy B.npy -o X.npy --assume pos --results results.npy
    py '
a, b, x = (load(name) for name in "ABX")
check(a[[0, 2]], b[[0, 2]], x[[0, 2]])
assert np.isnan(x[[1, 3, 4]]).all() and load("results")[1, [0, 4]].tolist() == [6, 4]'
}

@test "the advice tells an unsymmetric A from an indefinite one, and from one that rounding spoils" {
    py '
a = definite(4, 4, dtype="c16")
save(half=np.triu(a.real), symmetric=a + a.T + 1j, indefinite=np.diag([1.0, -1]),
     tight=np.array([[1, 1], [1, 1 + 1e-8]]))'
    local pos=(--rhs rowsum --assume pos -q -o X.npy)
    run -3 gpusolve solve half.npy "${pos[@]}"
    assert_one_message "A is not symmetric: give --assume general, or --triangle lower or upper"
    gpusolve solve half.npy "${pos[@]}" --triangle upper
    run -3 gpusolve solve symmetric.npy "${pos[@]}"
    assert_one_message "A is not Hermitian"
    run -3 gpusolve solve indefinite.npy "${pos[@]}"
    assert_one_message "pivot 2 is not positive, so A is indefinite or nearly singular; it is ok with --assume general"
    run -3 gpusolve solve indefinite.npy "${pos[@]}" --triangle lower
    refute_output --partial "--assume general"
    run -3 gpusolve solve tight.npy "${pos[@]}" --type f32 --no-check
    assert_one_message "as from repeated points, or add a little to the diagonal"
    run -3 gpusolve solve tight.npy "${pos[@]}" --type f32
    assert_one_message "it is ok without --type"
}

@test "options that do not go together are refused" {
    echo 2 >A
    refuses "--assume takes general or pos, not 'sym'" solve A A --assume sym
    refuses "--triangle needs --assume pos" solve A A --triangle lower
    refuses "--distribute only solves A X = B" solve A A --distribute --logdet L.txt
    refuses "see 'gpusolve inv --help'" inv A --distribute
    refuses "give A, and name X with -o" inv A X.txt
    refuses "--rhs and --logdet are for 'gpusolve solve'" logdet A --rhs rowsum
    refuses "not for a list" solve --list A --logdet L.txt
    refuses "would overwrite" solve A A -o X.txt --logdet X.txt
    refuses "L.doc: the extension names no format" solve A A -o X.txt --logdet L.doc
    assert_files A
}

@test "gen makes definite systems, real and Hermitian" {
    local type
    for type in f32 f64 c64 c128; do
        gpusolve gen -n 37 --count 3 --kind definite --type $type A$type.npy B$type.npy
        echo A$type.npy B$type.npy X$type.npy
    done >list
    gpusolve solve --list list --assume pos
    py '
for t in "f32", "f64", "c64", "c128":
    a = load(f"A{t}")
    assert (a == a.conj().swapaxes(1, 2)).all() and np.linalg.eigvalsh(a).min() > 1
    assert (a[0] != a[1]).all() and a.imag.any() == (t[0] == "c")
    check_files(f"A{t}", f"B{t}", f"X{t}")'
}

@test "real symmetric matrices get LAPACK's answer and determinant, or its refusal" {
    link_real_matrices
    local file definite=0
    for file in matrices/*.mtx; do
        head -n 1 "$file" | grep -q symmetric || continue
        echo "$file"
        rm -f expected.npy
        py "a = load_coordinates('$file')
save(B=a.sum(1))
try:
    low = np.linalg.cholesky(a)
except np.linalg.LinAlgError:
    raise SystemExit from None
save(expected=np.linalg.solve(low.T, np.linalg.solve(low, a.sum(1))),
     logarithm=2 * np.log(low.diagonal()).sum())"
        run gpusolve solve "$file" B.npy -o X.npy --assume pos --logdet L.npy --report report.json
        if [[ ! -f expected.npy ]]; then
            assert_failure 3
            assert_report 'flagged == [(0, "not_positive_definite")]'
            continue
        fi
        assert_success
        py 'np.testing.assert_allclose(load("X"), load("expected"), rtol=1e-9)
np.testing.assert_allclose(load("L"), [1, load("logarithm")], rtol=1e-11)'
        definite=$((definite + 1))
    done
    ((definite > 0)) || skip "none of them is definite"
}
