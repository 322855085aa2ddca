#!/usr/bin/env bats
# Nothing in the environment may lower the accuracy, or the number of cores.

load ../support/common
load ../support/command

# use_openblas BUILD: one of Debian's other builds takes the place of the usual one.
use_openblas() {
    local folders=(/usr/lib/*/"openblas-$1")
    [[ -d ${folders[0]} ]] || skip "needs Debian's libopenblas0-$1"
    export LD_LIBRARY_PATH=${folders[0]}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    run ldd "$(command -v gpusolve)"
    assert_output --partial "${folders[0]}/libopenblas"
}

solves_many_and_one() {
    (($(nproc) > 1)) || skip "needs two cores"
    py 'save(A=dominant(40000, 24, 24), B=random(40000, 24), C=dominant(700, 700), D=random(700))'
    gpusolve solve A.npy B.npy -o X.npy --backend cpu --no-check
    gpusolve solve C.npy D.npy -o Y.npy --backend cpu
    py '
for a, b, x in ("ABX", "CDY"):
    assert abs(np.einsum("...ij,...j", load(a), load(x)) - load(b)).max() < 1e-12'
}

@test "an OpenBLAS without threads gives the right answers" {
    use_openblas serial
    solves_many_and_one
}

@test "an OpenBLAS with OpenMP gives the right answers" {
    use_openblas openmp
    OMP_PROC_BIND=true solves_many_and_one
}

@test "a program whose first thread is bound still solves on all its cores, and stays bound" {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    (($(nproc) > 1)) || skip "needs two cores"
    cc -D_GNU_SOURCE -fopenmp "$GPUSOLVE_TEST_SOURCE/tests/support/bound_caller.c" -lgpusolve -o bound
    cores=$(env -u OMP_NUM_THREADS nproc)
    run -0 env -u OMP_NUM_THREADS OMP_PROC_BIND=true ./bound
    assert_output "1 core before, $cores threads, $cores cores for a new thread, 1 core after"
}

@test "cuBLAS's overrides do not lower the precision of the factors" {
    require_gpu
    overrides=(NVIDIA_TF32_OVERRIDE=1 CUBLAS_EMULATE_{SINGLE,DOUBLE}_PRECISION=1
        CUBLAS_EMULATION_STRATEGY=eager CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT=16)
    py '
for t, n in ("f4", 6000), ("c8", 3000), ("f8", 3000):
    save(**{f"A{t}": random(n, n, dtype=t), f"B{t}": random(n, 40, dtype=t)})
    print(f"A{t}.npy B{t}.npy X{t}.npy")' >list
    for engine in native vendor; do
        env "${overrides[@]}" gpusolve solve --list list --no-check --engine "$engine"
        py '
for t in "f4", "c8", "f8":
    a, b, x = (load(name + t).astype("c16" if t == "c8" else "f8") for name in "ABX")
    error = (abs(b - a @ x) / (abs(a).sum(1)[:, None] * abs(x).max(0))).max()
    assert error < 40 * np.finfo(t).eps, (t, error)'
    done
}
