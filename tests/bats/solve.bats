#!/usr/bin/env bats
# Answers, statuses and the report, on the default back end.

load ../support/common
load ../support/command

@test "a system that needs a pivot" {
    printf '0 2\n-3 0\n' >A.txt
    printf '1\n-4\n' >B.txt
    run -0 --separate-stderr gpusolve solve A.txt B.txt
    assert_output $'1.3333333333333333\n0.5'
    assert_regex "${stderr:?}" '^gpusolve: 1 ok; n = 2, 1 right-hand side; error estimate .*, backward error .* f64 on (cpu|cuda) [^'$'\n'']*$'
}

@test "every type, shape and kind of size, with X in B's shape and type" {
    py '
shapes = [((n, n), (n,) + k) for n in (1, 7, 33, 150) for k in ((), (1,), (5,))]
shapes += [((9, n, n), (9, n) + k) for n in (1, 4, 32, 70) for k in ((), (3,))]
cases = [(t, *s) for t in ("f4", "f8", "c8", "c16") for s in shapes]
for i, (dtype, a, b) in enumerate(cases):
    save(**{f"A{i}": random(*a, dtype=dtype), f"B{i}": random(*b, dtype=dtype)})
    print(f"A{i}.npy B{i}.npy X{i}.npy")' >list
    gpusolve solve --list list --report report.json
    py '
for i in range(80):
    check_files(f"A{i}", f"B{i}", f"X{i}")
    assert load(f"X{i}").dtype == load(f"A{i}").dtype'
    assert_report 'r["type"] == "mixed" and r["systems"] == 4 * (12 + 8 * 9)'
}

@test "types promote as in NumPy, and integers become f64" {
    py '
types = ["f4", "f8", "c8", "c16", "i2"]
for t in types:
    save(**{f"A{t}": dominant(5, 5, dtype=t), f"B{t}": (9 * random(5)).astype(t)})
for a in types:
    for b in types:
        print(f"A{a}.npy B{b}.npy X{a}{b}.npy")' >list
    gpusolve solve --list list
    py '
for a, b, x in ([name[:-4] for name in line.split()] for line in open("list")):
    check_files(a, b, x)
    assert load(x).dtype == np.result_type(*("f8" if t[1] == "i" else t[1:] for t in (a, b)))'
}

@test "OpenMP's binding does not shrink the command to one core" {
    local gomp request
    gomp=$(cc -print-file-name=libgomp.so.1)
    [[ -f $gomp ]] || skip "libgomp is not installed"
    unset OMP_NUM_THREADS
    (($(nproc) > 1)) || skip "needs two cores"
    echo 2 >A
    gpusolve solve A A --backend cpu --report free.json
    for request in OMP_PROC_BIND=true OMP_PLACES=threads GOMP_CPU_AFFINITY=0; do
        # An OpenMP OpenBLAS loads this library.
        env "$request" LD_PRELOAD="$gomp" gpusolve solve A A --backend cpu --report report.json
        assert_report 'r["by_rank"] == json.load(open("free.json"))["by_rank"]'
    done
}

@test "--rhs rowsum gives ones" {
    py '
for t in ("f4", "f8", "c8", "c16"):
    save(**{f"A{t}": dominant(37, 37, dtype=t), f"M{t}": dominant(5000, 7, 7, dtype=t)})
    print(f"A{t}.npy X{t}.npy\nM{t}.npy Y{t}.npy")' >list
    gpusolve solve --list list --rhs rowsum
    py '
for t in ("f4", "f8", "c8", "c16"):
    for x, shape in (load(f"X{t}"), (37,)), (load(f"Y{t}"), (5000, 7)):
        assert x.shape == shape and abs(x - 1).max() < 100 * np.finfo(t).eps'
}

@test "more than 65,535 systems, and more than 1,024 right-hand sides" {
    py 'save(A=dominant(70001, 3, 3), B=random(70001, 3), C=dominant(20, 20), D=random(20, 1100),
             E=dominant(3, 40, 40), F=random(3, 40, 1030))'
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.npy' 'E.npy F.npy Z.npy' >list
    gpusolve solve --list list --report report.json
    py 'check_files(); check_files("C", "D", "Y"); check_files("E", "F", "Z")'
    assert_report 'r["counts"]["ok"] == 70005'
}

@test "a singular member spoils no other" {
    py '
for count in (2, 3, 1000):
    a = np.tile(np.eye(3), (count, 1, 1))
    a[count // 2, 2, 2] = 0
    save(**{f"A{count}": a, f"B{count}": random(count, 3)})
    print(f"A{count}.npy B{count}.npy X{count}.npy")' >list
    run -3 gpusolve solve --list list --report report.json
    assert_line --partial "3 of 1005 systems are singular, first at index 1 (list:1): x is NaN"
    assert_report 'flagged == [(1, "singular"), (3, "singular"), (505, "singular")]'
    py '
for count in (2, 3, 1000):
    expected = load(f"B{count}")
    expected[count // 2] = np.nan
    np.testing.assert_array_equal(load(f"X{count}"), expected)'
}

@test "equal entries are singular, and hidden singularity is never ok" {
    py '
for n in (2, 5, 32, 100):
    a = random(n, n).round(1)
    a[-1] = a[:-1].sum(0) / 3
    save(**{f"E{n}": np.full((n, n), 2.0), f"H{n}": a})
    print(f"E{n}.npy X{n}.npy\nH{n}.npy Y{n}.npy")' >list
    run -3 gpusolve solve --list list --rhs rowsum --report report.json
    assert_report 'r["counts"]["ok"] == 0 and r["counts"]["inaccurate"] == 0'
    assert_report 'flagged[::2] == [(i, "singular") for i in (0, 2, 4, 6)]'
}

@test "equal entries are singular even where the reciprocal rounds" {
    py '
for n in (2, 3, 17, 40):
    for t in ("f4", "f8", "c16"):
        save(**{f"A{n}{t}": np.array([np.full((n, n), v, t) for v in (3, 41, 49, 0.1, 103)])})
        print(f"A{n}{t}.npy X{n}{t}.npy")' >list
    run -3 gpusolve solve --list list --rhs rowsum --report report.json
    assert_report 'r["counts"]["singular"] == 60'
}

@test "NaN or infinity in A or b is non_finite, and the neighbours are solved" {
    py '
for n in (4, 50):
    a, b = dominant(9, n, n), random(9, n)
    a[1, 0, 0], a[3, n - 1, 1], b[5, 2], b[7, 0] = np.nan, np.inf, np.nan, -np.inf
    save(**{f"A{n}": a, f"B{n}": b})
    print(f"A{n}.npy B{n}.npy X{n}.npy")' >list
    run -3 gpusolve solve --list list --report report.json
    assert_report 'flagged == [(i, "non_finite") for i in (1, 3, 5, 7, 10, 12, 14, 16)]'
    py '
for n in (4, 50):
    a, b, x = (load(f"{name}{n}") for name in "ABX")
    check(a[::2], b[::2], x[::2])
    assert np.isnan(x[1::2]).all()'
}

@test "entries near 1e300 and 1e-300, and rows of very different scales" {
    py '
for n in (6, 60):
    scales = [np.full(n, 1e300), np.full(n, 1e-300), np.logspace(-100, 100, n)]
    a, x = dominant(3, n, n) * np.array(scales)[..., None], random(3, n)
    save(**{f"A{n}": a, f"B{n}": (a @ x[..., None])[..., 0], f"T{n}": x})
    print(f"A{n}.npy B{n}.npy X{n}.npy")' >list
    for flag in "" --equilibrate; do
        gpusolve solve --list list --report report.json $flag
        assert_report 'r["counts"]["ok"] == 6'
        py 'for n in (6, 60): assert abs(load(f"X{n}") - load(f"T{n}")).max() < 1e-12'
    done
}

@test "Wilkinson's matrix is refined until accurate, or called inaccurate" {
    py '
a = np.eye(100) - np.tri(100, k=-1)
a[:, -1] = 1
save(A=a, B=random(100))'
    run gpusolve solve A.npy B.npy -o X.npy --report report.json
    if ((status == 0)); then
        py 'check_files()'
        assert_report 'r["refined"] == 1'
    else
        assert_failure 3
        assert_report 'flagged == [(0, "inaccurate")]'
    fi
}

@test "--no-check ends unchecked, and still finds what is singular" {
    py 'a = dominant(4, 8, 8); a[2] = 0; save(A=a, B=random(4, 8))'
    run -3 gpusolve solve A.npy B.npy -o X.npy --no-check --report report.json
    assert_report 'r["counts"]["unchecked"] == 3 and r["counts"]["ok"] == 0'
    assert_report 'flagged == [(2, "singular")] and r["worst"]["backward_error"] is None'
    py 'check(*(load(name)[[0, 1, 3]] for name in "ABX"))'
}

@test "--refine refines answers that were within the bound" {
    py 'save(A=random(20, 60, 60), B=random(20, 60))'
    gpusolve solve A.npy B.npy -o X.npy --report report.json
    assert_report 'r["refined"] == 0'
    gpusolve solve A.npy B.npy -o X.npy --report report.json --refine
    assert_report 'r["refined"] > 0 and r["counts"]["ok"] == 20'
    py 'check_files()'
}

@test "the report has the documented fields and the true condition" {
    py 'save(A=np.array([np.diag([1, 0.5, 0.25]), [[1, 0, 0], [0, 1, 0], [0, 499.5, 1]]]), B=random(2, 3))'
    run -0 gpusolve solve A.npy B.npy -o X.npy --report report.json --quiet --condition
    assert_output ""
    local backend=cpu engine=native
    if has_gpu; then backend=cuda; fi
    assert_report "r['backend'] == '$backend' and r['engine'] == '$engine' and r['device']
        and r['engines']['$engine'] == 2 and 'gpusolve ' + r['version'] == '$(gpusolve --version)'"
    assert_report 'isinstance(r["mps"], bool) and r["ranks"] == 1 and r["type"] == "f64"
        and r["counts"] == dict(ok=2, unchecked=0, ill_conditioned=0, inaccurate=0, singular=0,
                                non_finite=0, not_positive_definite=0)
        and abs(r["worst"]["rcond"] - 1e-3) < 1e-9 and r["worst"]["backward_error"] < 1e-15
        and list(r["seconds"]) == ["plan", "start", "read", "solve", "write", "total"]
        and all(0 <= s <= r["seconds"]["total"] for s in r["seconds"].values())
        and r["flagged"] == [] and r["flagged_truncated"] is False'
}

@test "the CPU back end works anywhere, and its native engine cannot be asked for" {
    py 'save(A=random(30, 12, 12), B=random(30, 12))'
    gpusolve solve A.npy B.npy -o X.npy --backend cpu --report report.json
    assert_report 'r["backend"] == "cpu" and r["mps"] is False'
    py 'check_files()'
    refuses "native" solve A.npy B.npy -o Y.npy --backend cpu --engine native
    assert [ ! -e Y.npy ]
}

@test "both engines of the GPU" {
    require_gpu
    py 'save(A=random(3000, 12, 12), B=random(3000, 12), C=random(3, 200, 200), D=random(3, 200))'
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.npy' >list
    for engine in native vendor; do
        gpusolve solve --list list --backend cuda --engine $engine --report report.json
        assert_report "r['backend'] == 'cuda' and r['engines']['$engine'] == 3003"
        py 'check_files(); check_files("C", "D", "Y")'
    done
}

@test "graphs change no bit of X, and the report counts them" {
    py 'save(A=random(120, 70, 70), B=random(120, 70, 2))'
    gpusolve solve A.npy B.npy -o X.npy --refine --graphs on --graphs off --report report.json
    assert_report 'r["graphs"] == dict(hits=0, builds=0, updates=0, evictions=0)'
    gpusolve solve A.npy B.npy -o Y.npy --refine --graphs on --report report.json
    cmp X.npy Y.npy
    py 'check_files()'
    assert_report 'r["graphs"]["hits"] + r["graphs"]["builds"] == r["calls"] > r["graphs"]["builds"]
        if r["backend"] == "cuda" else not any(r["graphs"].values())'
}

@test "--backend cuda without a GPU is a machine failure, after bad input" {
    py 'save(A=random(3, 3), B=random(3), C=random(4))'
    export CUDA_VISIBLE_DEVICES=
    run -1 gpusolve solve A.npy B.npy -o X.npy --backend cuda --report report.json
    assert_output --regexp 'GPU|CUDA'
    refuses "B has shape (4)" solve A.npy C.npy --backend cuda
    assert_files A.npy B.npy C.npy report.json
}

@test "real matrices are solved to the promise or rightly flagged" {
    link_real_matrices
    local file info rcond
    for file in matrices/*.mtx*; do
        read -r info rcond < <(awk -F '\t' -v name="${file#*/}" '$1 == name { print $5, $6 }' \
            matrices/SOURCES.tsv) || fail "SOURCES.tsv has no verdict on $file"
        echo "$file: LAPACK has info $info and rcond $rcond"
        py "save(B=load_coordinates('$file').sum(1))"
        run gpusolve solve "$file" B.npy -o Y.npy --report sharp.json --condition
        local status_of_sharp=$status
        run gpusolve solve "$file" B.npy -o X.npy --report report.json
        assert_equal "$status" "$status_of_sharp"
        if ((info > 0)); then
            assert_failure 3
            assert_report 'flagged == [(0, "singular")]'
            continue
        fi
        py "import json
a, report = load_coordinates('$file'), json.load(open('report.json'))
rcond = 1 / np.linalg.cond(a / abs(a).sum(1, keepdims=True), np.inf)
print(rcond, report['worst'])
if $status == 0:
    assert true_error(a, load('B'), load('X')) <= report['worst']['error'] <= 1e-6
    assert 0.01 < report['worst']['rcond'] / rcond < 100
    assert 0.9 < json.load(open('sharp.json'))['worst']['rcond'] / rcond < 3
else:
    assert $status == 3 and rcond < 100 * 2**-52"
        # Unchecked, so that no refinement helps.
        gpusolve solve "$file" B.npy -o X.npy --no-check
        py "a, b = load_coordinates('$file'), load('B')
ours, lapacks = (backward_error(a, b, x) for x in (load('X'), np.linalg.solve(a, b)))
print(f'backward error {ours:.1e}, and with LAPACK {lapacks:.1e}')
assert ours <= 4 * max(lapacks, 2**-52)"
    done
}

@test "under any limit on the address space, a solve on the CPU ends" {
    py 'save(A=random(400, 40, 40), B=random(400, 40), C=random(600, 600), D=random(600))'
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.npy' >list
    solve=(timeout 20 env LD_DEBUG=files LD_DEBUG_OUTPUT=loader gpusolve solve --list list --backend cpu)
    # The least that the program starts in, which depends on its libraries.
    for ((least = 32; least < 8192; least += 32)); do
        (ulimit -v $((least << 10)) && OPENBLAS_NUM_THREADS=1 gpusolve --version) &>/dev/null && break
    done
    seen=''
    for ((mebibytes = least + 64; mebibytes < least + 1400; mebibytes += 64)); do
        for threads in 1 2; do
            OPENBLAS_NUM_THREADS=$threads run bash -c 'ulimit -v "$0" && exec "$@"' \
                $((mebibytes << 10)) "${solve[@]}"
            # cuBLAS can crash before main, where a thread of OpenBLAS has taken the last room.
            ((status <= 1)) || ! grep -q 'transferring control' loader.* ||
                fail "status $status under $mebibytes MiB: $output"
            rm loader.*
            seen+=$output
        done
    done
    assert_success
    assert_regex "$seen" "ulimit -v"
}
