#!/usr/bin/env bats
# Batch axes that broadcast, and empty arrays.

load ../support/common
load ../support/command

# Holds X to NumPy on each line of the list. A name that starts with v is of vectors.
check_list() {
    py '
for a, b, x in ([name.split(".")[0] for name in line.split()] for line in open("list")):
    columns = load(b)[..., None] if b[0] == "v" else load(b)
    batch = np.broadcast_shapes(load(a).shape[:-2], columns.shape[:-2])
    expected = np.linalg.solve(*(np.broadcast_to(m, batch + m.shape[-2:]) for m in (load(a), columns)))
    close(load(x), expected[..., 0] if b[0] == "v" else expected)'
}

@test "batch axes broadcast as in NumPy, from files in either order and from streams" {
    py '
import gzip
matrices = [((), (5,)), ((), (2, 3)), ((1,), (5,)), ((5,), ()), ((5,), (1,)), ((2, 3), (2, 3)),
            ((2, 1), (1, 3)), ((4,), (2, 4)), ((2, 4), (4,)), ((2, 1, 4), (2, 5, 1)), ((1, 1), (1,)),
            ((150, 1), (150, 70)), ((1, 7000), (2, 7000)), ((3, 1, 2100), (2, 1)), ((), (30000,))]
vectors = [((5,), ()), ((3,), ()), ((3,), (3,)), ((2, 3), (2, 3)), ((5,), (1,)), ((1,), (5,)),
           ((2, 4), (1, 4)), ((2, 4), ())]
cases = [("B", a, b + (3, 2)) for a, b in matrices] + [("v", a, b + (3,)) for a, b in vectors]
for i, (kind, a, b) in enumerate(cases):
    a, b = dominant(*a, 3, 3), random(*b)
    for form, order in ("c", "C"), ("f", "F"), ("z", "CF"[i % 2]):
        names, suffix = (f"A{i}{form}", f"{kind}{i}{form}"), ".npy.gz" if form == "z" else ".npy"
        for name, array in zip(names, (a, b)):
            save(**{name: np.asarray(array, order=order)})
            if form == "z":
                open(name + suffix, "wb").write(gzip.compress(open(name + ".npy", "rb").read(), 0))
        print(*(name + suffix for name in names), f"X{i}{form}.npy")' >list
    gpusolve solve --list list
    check_list
}

@test "one A is factored once for any number of pieces, and each system has its result" {
    local n flags
    for n in 8 60; do
        py "b = random(200000 // $n, $n, 2); b[7, 1, 1] = np.inf; save(A=definite($n, $n), B=b)"
        for flags in '' '--assume pos --triangle upper' --no-check --equilibrate; do
            # shellcheck disable=SC2086
            run -3 gpusolve solve A.npy B.npy -o X.npy --report report.json --results R.npy $flags
            assert_report "flagged == [(7, 'non_finite')] and r['calls'] > 4
                and r['systems'] == sum(r['engines'].values()) == r['by_rank'][0]['systems']
                and (r['factorisations'] == 1 or '$flags' == '--equilibrate')"
            py '
b, x, rows = (np.delete(load(name), 7, 0) for name in "BXR")
close(x, np.linalg.solve(load("A")[None], b))
assert np.isnan(load("X")[7]).all() and len(rows) == len(b)
assert (rows[:, 0] == 1).all() or ((rows[:, 0] == 0) & (0 < rows[:, 3]) & (rows[:, 3] < 1e-6)).all()'
        done
    done
}

@test "systems that share an A end as they would with a copy each" {
    py '
for n in 6, 40:
    a, b = definite(n, n), random(3, n, 1)
    b[1, 0] = np.nan
    scales = np.logspace(-200, 200, n)[:, None]
    cases = dict(singular=a * (np.arange(n) > 0), nan=a * np.nan, uneven=a * scales, negative=-a,
                 graded=a * np.logspace(0, -30, n), unsymmetric=np.tril(a))
    for name, m in cases.items():
        name += str(n)
        save(**{name: m, name + "s": np.tile(m, (3, 1, 1)), name + "b": b * (scales if "uneven" in name else 1)})
        print(f"{name}.npy {name}b.npy {name}x.npy", file=open("shared", "a"))
        print(f"{name}s.npy {name}b.npy {name}y.npy", file=open("copies", "a"))'
    local kind list
    for kind in general pos; do
        for list in shared copies; do
            run -3 gpusolve solve --list $list --assume $kind --results $list.csv
        done
        assert_equal "$(cut -d, -f1,5- shared.csv)" "$(cut -d, -f1,5- copies.csv)"
        py '
for name in (line.split(".")[0] for line in open("shared")):
    np.testing.assert_allclose(load(name + "x"), load(name + "y"), 1e-6)'
    done
}

@test "a b whose x underflows or overflows spoils no other that shares its A" {
    py 'b = random(6, 40, 1); b[1], b[3], b[5] = 1e-323, 1e308, np.nan; save(A=definite(40, 40) / 1e4, B=b)'
    local kind
    for kind in general pos; do
        run -3 gpusolve solve A.npy B.npy -o X.npy --assume $kind --report report.json
        assert_report '[index for index, _ in flagged] == [1, 3, 5]'
        py 'close(load("X")[::2], np.linalg.solve(load("A")[None], load("B")[::2]))'
    done
}

@test "each rank factors a shared A once" {
    require_mpi
    py 'save(A=dominant(50, 50), B=random(3, 2000, 50, 1))'
    gpusolve solve A.npy B.npy -o X.npy
    ranks 2 gpusolve solve A.npy B.npy -o Y.npy --report report.json
    cmp X.npy Y.npy
    assert_report 'r["factorisations"] == 2 and all(rank["systems"] for rank in r["by_rank"])'
    run -2 ranks 2 gpusolve solve A.npy B.npy --distribute
    assert_one_message "--distribute is for one system"
}

@test "several batch axes go through every format that holds them" {
    needs npz
    needs h5 h5py
    needs mat scipy
    py '
import h5py, scipy.io
a, b = dominant(5, 1, 3, 3), random(5, 4000, 3, 2, dtype="c16")
save(A=a, B=b)
np.savez("s.npz", A=a, B=b)
scipy.io.savemat("s.mat", dict(A=a, B=b))
scipy.io.savemat("pages.mat", dict(A=a.transpose(2, 3, 1, 0), B=b.transpose(2, 3, 1, 0)))
with h5py.File("s.h5", "w") as f:
    f["A"] = a
    f.create_dataset("B", data=b, chunks=(2, 300, 3, 1))
for name, m in ("A", a), ("B", b):
    np.savetxt(f"{name}.txt", m.reshape(-1, m.shape[-1]), header=f"shape {m.shape}")'
    printf '%s\n' 's.npz:A s.npz:B X.npz' 's.h5:A s.h5:B X.h5' 's.mat:A s.mat:B X.mat' \
        'pages.mat:A pages.mat:B Y.mat' 'A.txt B.txt X.txt' >list
    gpusolve solve --list list
    py '
import h5py, scipy.io
x = np.linalg.solve(load("A"), load("B"))
close(np.load("X.npz")["X"], x)
close(h5py.File("X.h5")["X"][...], x)
close(scipy.io.loadmat("X.mat")["X"], x)
close(scipy.io.loadmat("Y.mat")["X"].transpose(3, 2, 0, 1), x)
close(np.loadtxt("X.txt", complex).reshape(x.shape), x)
assert open("X.txt").readline() == "# shape 5 4000 3 2\n"'
    refuses "a .mtx file cannot hold an array of 4 axes" solve A.npy B.npy -o X.mtx
}

@test "MATLAB's pages go with one matrix on either side" {
    needs mat scipy
    py '
import scipy.io
save(A=dominant(4, 4), B=random(5, 4, 2), C=dominant(5, 4, 4), D=random(4, 2))
scipy.io.savemat("s.mat", {k: np.moveaxis(load(k), 0, -1) if k in "BC" else load(k) for k in "ABCD"})'
    gpusolve solve s.mat:A s.mat:B -o X.mat
    gpusolve solve s.mat:C s.mat:D -o Y.mat
    py '
import scipy.io
for name, a, b in ("X", load("A")[None], load("B")), ("Y", load("C"), load("D")[None]):
    close(scipy.io.loadmat(name)["X"].transpose(2, 0, 1), np.linalg.solve(a, b))'
}

@test "a batch takes one b from text, with a header, labels or decimal commas" {
    py 'save(A=np.array([np.eye(3), 2 * np.eye(3)]))'
    printf '%s\n' 1.5 2.5 4 >column
    printf '%s\n' '1.5 2.5 4' >row
    printf '%s\n' ,0 0,1.5 1,2.5 2,4.0 >pandas
    printf '%s\n' 1,5 2,5 4,0 >commas
    printf '%s\n' '%%MatrixMarket vector array real general' 3 1.5 2.5 4 >market
    local b
    for b in column row pandas market 'commas --decimal comma'; do
        # shellcheck disable=SC2086
        run -0 --separate-stderr gpusolve solve A.npy $b
        assert_output $'1.5 2.5 4\n0.75 1.25 2'
    done
    refuses "is ambiguous" solve A.npy commas
    printf '%s\n' '2 4' '6 8' '10 12' >columns
    run -0 --separate-stderr gpusolve solve A.npy columns
    assert_output $'# shape 2 3 2\n2 4\n6 8\n10 12\n1 2\n3 4\n5 6'
}

@test "shapes that do not broadcast are both named" {
    py 'save(A=random(2, 4, 3, 3), B=random(5, 3, 2), one=random(3, 3), rows=random(5, 3))'
    refuses "B has shape (5, 3, 2), but A (A.npy) has shape (2, 4, 3, 3)" solve A.npy B.npy -o X.npy
    refuses "B has shape (5, 3), but A (one.npy) has shape (3, 3)" solve one.npy rows.npy -o X.npy
    assert [ ! -e X.npy ]
}

@test "empty arrays give an empty X of NumPy's shape, and their lines are resumed" {
    py '
cases = [((0, 3, 3), "v", (0, 3)), ((0, 3, 3), "B", (0, 3, 2)), ((0, 3, 3), "v", (3,)),
         ((3, 3), "B", (0, 3, 2)), ((3, 3), "B", (3, 0)), ((3, 3), "B", (4, 3, 0)), ((0, 0), "v", (0,)),
         ((0, 0), "B", (0, 2)), ((4, 0, 0), "v", (4, 0)), ((2, 0, 3, 3), "B", (1, 3, 2))]
for i, (a, kind, b) in enumerate(cases):
    save(**{f"A{i}": dominant(*a), f"{kind}{i}": random(*b)})
    print(f"A{i}.npy {kind}{i}.npy X{i}.npy")
    for task in "inv", "logdet":
        print(f"A{i}.npy {task}{i}.npy", file=open(task, "a"))' >list
    local resumed
    for resumed in 0 10; do
        gpusolve solve --list list --resume --report report.json --results results.csv
        assert_report "r['lines'] == dict(total=10, solved=10 - $resumed, resumed=$resumed, bad=0)
            and r['counts']['ok'] == r['systems'] == 11 and r['n'] == dict(min=0, max=3)"
        assert_equal "$(wc -l <results.csv)" 12
    done
    check_list
    gpusolve inv --list inv
    gpusolve logdet --list logdet
    py '
for i in range(10):
    close(load(f"inv{i}"), np.linalg.inv(load(f"A{i}")))
    close(load(f"logdet{i}"), slogdet(load(f"A{i}")))'
    run -0 gpusolve solve A0.npy v0.npy --results results.npy --logdet L.npy
    assert_output $'# shape 0 3\ngpusolve: the batch has no systems, so X is empty'
    py 'assert load("results").shape == (0, 4) and load("L").shape == (0, 2)'
}
