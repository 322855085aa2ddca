#!/usr/bin/env bats
# Batches of many pieces, and sizes past 32 bits.

load ../support/common
load ../support/command

# Prints the most memory that the command held, in MiB.
peak_memory() {
    "$GPUSOLVE_TEST_PYTHON" -c '
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)' "$@"
}

@test "pieces from files, gzip and pipes give the same X, in order" {
    py 'save(A=random(9001, 12, 12), B=random(9001, 12, 2))'
    gzip -1 --keep A.npy B.npy
    gpusolve solve A.npy B.npy -o X.npy
    py 'check_files()'
    gpusolve solve A.npy.gz B.npy -o Y.npy
    gpusolve solve - <(cat B.npy.gz) -o Z.npy < <(cat A.npy)
    cmp X.npy Y.npy
    cmp X.npy Z.npy
}

@test "a large matrix is read in blocks, in either order" {
    py 'a = dominant(2100, 2100); save(A=a, F=np.asfortranarray(a), B=random(2100))'
    printf '%s\n' 'A.npy B.npy X.npy' 'F.npy B.npy Y.npy' >list
    gpusolve solve --list list
    py 'check_files(); check_files(x="Y")'
}

@test "memory does not grow with the batch" {
    # The files hold only a header and a hole. Bytes widen to 0.6 and 2.4 GB as they are read.
    py '
for name, count in ("A", 75000), ("B", 300000):
    np.lib.format.open_memmap(f"{name}.npy", "w+", "i1", (count, 32, 32))'
    local solve=(bash -c 'gpusolve solve "$@" --rhs rowsum -o /dev/null --no-check -q; (($? == 3))' -)
    local small large
    small=$(peak_memory "${solve[@]}" A.npy)
    large=$(peak_memory "${solve[@]}" B.npy --report report.json)
    assert_report 'r["counts"]["singular"] == 300000'
    assert [ "$large" -lt $((small + 200)) ]
    assert [ "$large" -lt 2048 ]
}

@test "a system too large for the host says what it needs" {
    py '
header = dict(descr="<f8", fortran_order=False, shape=(10**6, 10**6))
with open("A.npy", "wb") as file:
    np.lib.format.write_array_header_1_0(file, header)'
    # Gzip hides that the data is missing.
    gzip A.npy
    run -1 gpusolve solve A.npy.gz --rhs rowsum -o X.npy
    assert_one_message "A.npy.gz needs 8000016000032 bytes"
    assert_files A.npy.gz
}

@test "a batch past 2^31 elements, to its last member" {
    require_full
    py '
count = 2**21 + 5
a = np.lib.format.open_memmap("A.npy", "w+", "i1", (count, 32, 32))
a[:] = np.eye(32, dtype="i1")
a[-1] *= 4
save(B=np.ones((count, 32), "i1"))'
    gpusolve solve A.npy B.npy -o X.npy --type f32
    py 'x = load("X"); assert (x[:-1] == 1).all() and (x[-1] == 0.25).all()'
}

@test "one matrix past 2^31 elements, to its last column" {
    require_full
    require_gpu
    py '
n = 46400
print("%%MatrixMarket matrix coordinate real general")
print(n, n, n + 1)
print(*(f"{i} {i} 2" for i in range(1, n + 1)), f"1 {n} 1", sep="\n")
save(B=np.ones(n))' >A.mtx
    gpusolve solve A.mtx B.npy -o X.npy --type f32
    py 'x = load("X"); assert x[0] == 0.25 and (x[1:] == 0.5).all()'
}
