#!/usr/bin/env bats
# The installed tree under test, of whatever flavour, as a programmer and the loader meet it.

load ../support/common

bridge="nodes at 12, 8 and 4 V; the source gives 6 A"

setup() {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    cd "$BATS_TEST_TMPDIR" || return
    library=$GPUSOLVE_ROOT/lib/libgpusolve.so
    binaries=("$GPUSOLVE_ROOT/bin/gpusolve" "$library")
}

require_link() {
    grep -qE "flavour = \"link ($1)" "$GPUSOLVE_ROOT"/modulefiles/gpusolve/*.lua ||
        skip "needs a build with --link $1"
}

require_cpu() {
    [[ $(gpusolve info --json) =~ \"backends\":[^]]*cpu ]] || skip "needs the CPU back end"
}

require_some_backend() {
    has_gpu || require_cpu
}

@test "the library exports what the header declares, and nothing else" {
    declared=$(tr '\n' ' ' <"$GPUSOLVE_ROOT/include/gpusolve.h" |
        grep -oE 'GPUSOLVE_API [a-z][^(;]*\(' | grep -oE 'gpusolve_\w+\(' | tr -d '(' | sort)
    exported=$(nm -D --defined-only "$library" | awk '$2 != "A" {sub(/@.*/, "", $3); print $3}' | sort)
    assert_regex "$declared" gpusolve_solve_batch
    assert_equal "$(grep -v ^gpusolve_private_ <<<"$exported")" "$declared"
    # What our own libraries and programs share is tied to the release.
    run -1 grep -v "@GPUSOLVE_PRIVATE_$(<"$GPUSOLVE_TEST_SOURCE/VERSION")\$" \
        <(nm -D --defined-only "$library" | grep ' gpusolve_private_')
}

@test "the benchmark runs, and holds no copy of the library or the vendor's" {
    run -0 gpusolve bench --help
    assert_line --index 0 --partial "Usage: gpusolve bench"
    assert [ "$(stat -c %s "$GPUSOLVE_ROOT/libexec/gpusolve/gpusolve-bench")" -le 4000000 ]
}

@test "the library has its soname, and needs no MPI" {
    run readelf -d "$library"
    assert_output --partial "[libgpusolve.so.0]"
    refute_output --partial libmpi
}

@test "the binaries are stripped, and need neither the driver nor a shared cudart" {
    for binary in "${binaries[@]}"; do
        run readelf -S "$binary"
        assert_output --partial .dynsym
        refute_output --partial .symtab
        run ldd "$binary"
        assert_success
        refute_output --regexp 'libcuda\.so|libcudart|not found|stubs'
    done
}

@test "a shared build finds the toolkit by its RUNPATH" {
    require_link shared
    for binary in "${binaries[@]}"; do
        loader=$(ldd "$binary" | awk '/ld-linux/ {print $1}')
        run env -u LD_LIBRARY_PATH "$loader" --inhibit-cache --list "$binary"
        assert_success
        assert_line --regexp 'libcusolver.* => /'
        assert_line --regexp 'libcublasLt.* => /'
    done
}

@test "a pruned or slim build needs no toolkit library" {
    require_link 'pruned|slim'
    for binary in "${binaries[@]}"; do
        run ldd "$binary"
        assert_success
        refute_output --regexp 'libcu(blas|solver|sparse)|libnv'
    done
}

@test "a pruned build holds device code for its own major architectures alone" {
    require_link pruned
    wanted=$(grep -h 'flavour =' "$GPUSOLVE_ROOT"/modulefiles/gpusolve/*.lua | grep -oE 'sm_[0-9]+' |
        sed 's/.$//' | sort -u)
    for binary in "${binaries[@]}"; do
        held=$("${GPUSOLVE_TEST_TOOLKIT:+$GPUSOLVE_TEST_TOOLKIT/bin/}cuobjdump" --list-elf "$binary" |
            grep -oE 'sm_[0-9]+' | sed 's/.$//' | sort -u)
        assert_equal "$held" "$wanted"
    done
}

@test "the factorization binds to OpenBLAS, in the command and in the library" {
    require_cpu
    cc "$GPUSOLVE_EXAMPLES/host.c" -lgpusolve -o host
    for program in ./host "$GPUSOLVE_ROOT/bin/gpusolve"; do
        # Binds every symbol, as at the start of a run, without running the program.
        LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 LD_DEBUG=bindings "$program" &>trace
        run sed -nE 's/.* to (.*) \[0\]: normal symbol .[sdcz]getr[fs]_.$/\1/p' trace
        assert [ "${#lines[@]}" -gt 0 ]
        for provider in "${lines[@]}"; do
            assert_regex "${provider##*/}" '^libopenblas'
        done
    done
}

@test "the header compiles alone as C99 and as C++" {
    echo '#include <gpusolve.h>
int main(void) { return gpusolve_type_size(GPUSOLVE_C128) != 16; }' >header.c
    strict=(-Wall -Wextra -Wpedantic -Werror)
    cc -std=c99 "${strict[@]}" header.c -lgpusolve -o from-c
    c++ -std=c++11 "${strict[@]}" -x c++ header.c -lgpusolve -o from-c++
    ./from-c
    ./from-c++
}

@test "the host example builds and runs with the module alone" {
    require_some_backend
    cc "$GPUSOLVE_EXAMPLES/host.c" -lgpusolve -o host
    run ./host
    assert_success
    assert_line "$bridge"
}

@test "the regression example agrees with SciPy" {
    require_some_backend
    cc "$GPUSOLVE_EXAMPLES/regression.c" -lgpusolve -lm -o regression
    ./regression >table.txt
    "$GPUSOLVE_TEST_PYTHON" -c 'import numpy as np
from scipy import linalg, stats
*rows, last = open("table.txt").read().splitlines()[1:]
table = np.loadtxt(rows)
i = np.arange(200)
t = i / 20
y = np.sin(t) + 0.15 * np.sin(i * i)
assert len(table) == 5
for length, *got in table:
    whole = np.exp(-0.5 * (np.subtract.outer(t, t) / length) ** 2) + 0.01 * np.eye(200)
    k = np.exp(-0.5 * ((t - 10.5) / length) ** 2)
    weights = linalg.solve(whole, k, assume_a="pos")
    wanted = stats.multivariate_normal(cov=whole).logpdf(y), weights @ y, (1 - weights @ k) ** 0.5
    assert np.allclose(got, wanted, rtol=0, atol=1e-6), (got, wanted)
assert last == f"the likeliest length is {table[table[:, 1].argmax(), 0]:g}"'
}

@test "the headers and the host example serve as C++" {
    require_some_backend
    c++ -x c++ -std=c++20 -Wall -Werror "$GPUSOLVE_EXAMPLES/host.c" -lgpusolve -o host
    run -0 ./host
    assert_line "$bridge"
    c++ -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only - <<<'#include <gpusolve.h>'
    [[ -e $GPUSOLVE_ROOT/include/gpusolve_mpi.h ]] || return 0
    mpicxx -x c++ -std=c++11 -fsyntax-only - <<<'#include <gpusolve_mpi.h>'
}

@test "the examples of release 0.1.0, compiled against its headers, run with this library" {
    require_some_backend
    git -C "$GPUSOLVE_TEST_SOURCE" archive -o "$PWD/release.tar" b66d23c src/include docs/examples ||
        skip "needs the project's git history"
    tar -xf release.tar
    for program in host plan; do
        cc -Isrc/include "docs/examples/$program.c" -lgpusolve -o "$program"
        cc "$GPUSOLVE_EXAMPLES/$program.c" -lgpusolve -o today
        run -0 "./$program"
        assert_output "$(./today)"
    done
    if has_gpu; then
        "${GPUSOLVE_TEST_TOOLKIT:+$GPUSOLVE_TEST_TOOLKIT/bin/}nvcc" -Isrc/include \
            docs/examples/device.c -lgpusolve -o device
        ./device
    fi
    [[ -e $GPUSOLVE_ROOT/include/gpusolve_mpi.h ]] || return 0
    mpicc -Isrc/include docs/examples/ranks.c -lgpusolve_mpi -lgpusolve -o ranks
    timeout 120 mpirun -np 2 ./ranks </dev/null
}

@test "the examples build with CMake" {
    require_some_backend
    cmake -S "$GPUSOLVE_EXAMPLES" -B examples
    cmake --build examples
    run examples/host
    assert_success
    assert_line "$bridge"
}

@test "the device example solves its batch on a stream" {
    require_gpu
    require_link 'shared|pruned|slim'
    "${GPUSOLVE_TEST_TOOLKIT:+$GPUSOLVE_TEST_TOOLKIT/bin/}nvcc" "$GPUSOLVE_EXAMPLES/device.c" \
        -lgpusolve -o device
    run ./device
    assert_success
    assert_output "1000 of 1000 ok; with 2 ohms the source gives 6 A"
}
