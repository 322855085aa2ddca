#!/usr/bin/env bats
# The LAPACK drop-in. Without a GPU it serves with the CPU back end.
# shellcheck disable=SC2154 # `run --separate-stderr` sets stderr

load ../support/common

answer="info 0, pivots 2 2, factors 2 0.5 2 2, x 1 2"

setup() {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    cd "$BATS_TEST_TMPDIR" || return
    drop_in=$GPUSOLVE_ROOT/lib/libgpusolve_lapack.so sources=$GPUSOLVE_TEST_SOURCE/tests/lapack
    export GPUSOLVE_LAPACK_MIN_N=1 GPUSOLVE_LAPACK_REPORT=1 OPENBLAS_NUM_THREADS=1
    has_gpu || export GPUSOLVE_LAPACK_BACKEND=cpu
}

# The report's lines of counts, without the process's number.
counts() {
    sed -n '/ served, /s/^gpusolve_lapack\[[0-9]*\]: //p' <<<"$stderr"
}

compare() {
    run -0 --separate-stderr timeout 120 "$GPUSOLVE_TEST_PYTHON" "$sources/semantics.py" "$drop_in" "$1"
}

# build_caller OUTPUT OPTION...
build_caller() {
    cc -O2 "$sources/caller.c" -o "$@"
}

preloaded() {
    run -0 --separate-stderr env LD_PRELOAD="$drop_in" "$@"
}

require_wide_lapack() {
    [[ $(cc -print-file-name=liblapack64.so.3) == /* ]] || skip "needs Debian's liblapack64-3"
    wide=(-DINTEGER=long -l:liblapack64.so.3)
}

# use_failing_gpus RELEASE
use_failing_gpus() {
    sed "s/@PROJECT_VERSION@/$1/" "$GPUSOLVE_TEST_SOURCE/src/api/exports.map.in" >exports
    cc -shared -fPIC -I"$GPUSOLVE_TEST_SOURCE/src" "$sources/failing_gpus.c" \
        -Wl,--version-script=exports -o libgpusolve.so.0
    export LD_LIBRARY_PATH=$PWD
    build_caller caller -llapack
}

@test "LAPACK's own tests pass through it" {
    programs=(/usr/lib/*/lapack/xlintstd)
    [[ -x ${programs[0]} ]] || skip "needs Debian's liblapack-test"
    folder=${programs[0]%/*} sizes=(0 1 2 3 5 10 50)
    [[ -z ${GPUSOLVE_TEST_FULL:-} ]] || sizes+=(34 130)
    for path in {S,D,C,Z}{GE,PO}; do
        "$sources/suite" "$drop_in" "$folder" "$path" "1 2 15" "${sizes[@]}"
    done
    # The reference LAPACK lies there too. Its gesv calls getrf, and so the drop-in again.
    LD_LIBRARY_PATH=$folder "$sources/suite" "$drop_in" "$folder" DGE 2 0 1 5 10
}

@test "LU gives LAPACK's pivots, factors and answers, also where the rows are uneven or tie" {
    compare lu
    assert_equal "$(counts | grep -cE '^.ge(sv: 10|trf: 5|trs: 15) served, 0 passed on$')" 12
    compare ties
    assert_equal "$(counts | grep -c '^.getrf: 5 served, 0 passed on$')" 4
}

@test "Cholesky gives LAPACK's factor, and leaves the other triangle alone" {
    compare cholesky
    assert_equal "$(counts | grep -cE '^.po(sv|trf|trs): 10 served, 0 passed on$')" 12
}

@test "so do large systems" {
    has_gpu || require_full
    for case in lu ties cholesky; do
        GPUSOLVE_TEST_SIZES="600 1500" compare "$case"
        assert_equal "$(counts | grep -v ' served, 0 passed on$')" ""
        assert_regex "$(counts)" 'z..trf: [24] served'
    done
}

@test "a singular, indefinite or non-finite system ends as LAPACK leaves it, to the bit" {
    compare failures
    assert_equal "$(counts | grep -c ': 0 served, .* (singular, indefinite or not finite: [0-9]*)$')" 24
}

@test "unusual arguments go to LAPACK" {
    compare unusual
    assert_equal "$(counts | grep -c ': 0 served, 1 passed on (bad or unusual arguments: 1)$')" 3
    assert_regex "$stderr" 'zgetrf: 0 served, 1 passed on \(not square: 1\)'
}

@test "by default it serves from n = 1000, and solves from factors with 32 columns" {
    unset GPUSOLVE_LAPACK_MIN_N
    compare thresholds
    assert_equal "$(counts)" "dgetrf: 2 served, 1 passed on (small: 1)
dgetrs: 1 served, 2 passed on (small: 2)"
}

@test "threads are all served" {
    compare threads
    assert_equal "$(counts)" "dgesv: 64 served, 0 passed on"
}

@test "a child is served only if it was forked before the first served call" {
    compare fork
    assert_equal "$(counts | head -n 1)" "dgesv: 1 served, 0 passed on"
    assert_equal "$(counts | grep -cxF 'dgesv: 0 served, 1 passed on (after fork: 1)')" 10
}

@test "a child does not wait for a call that its parent is making" {
    use_failing_gpus "$(<"$GPUSOLVE_TEST_SOURCE/VERSION")"
    STALLS=1 compare fork_in_mid_call
    assert_equal "$(counts)" "dgesv: 0 served, 1 passed on (after fork: 1)"
}

@test "a call that finds no memory goes to LAPACK, and later ones are served" {
    compare full
    assert_equal "$(counts)" "dgesv: 2 served, 0 passed on
dgetrf: 0 served, 1 passed on (GPU full: 1)"
}

@test "it serves a program that links it first, also under --as-needed" {
    build_caller caller -Wl,--as-needed -lgpusolve_lapack -llapack
    run -0 --separate-stderr env -u LD_LIBRARY_PATH LD_BIND_NOW=1 LD_PRELOAD="$drop_in" true
    assert_equal "$stderr" ""
    run -0 --separate-stderr ./caller
    assert_output "$answer"
    assert_equal "$(counts)" "dgesv: 1 served, 0 passed on"
}

@test "preloaded, it needs no module, and says nothing unless asked" {
    build_caller caller -llapack
    preloaded env -u LD_LIBRARY_PATH ./caller
    assert_equal "$(counts)" "dgesv: 1 served, 0 passed on"
    preloaded env -u GPUSOLVE_LAPACK_REPORT ./caller
    assert_output "$answer"
    assert_equal "$stderr" ""
}

@test "small calls load neither libgpusolve nor CUDA" {
    build_caller caller -llapack
    preloaded GPUSOLVE_LAPACK_MIN_N=3 LD_DEBUG=files ./caller
    assert_output "$answer"
    assert_equal "$(counts)" "dgesv: 0 served, 1 passed on (small: 1)"
    refute_regex "$stderr" 'libgpusolve\.so|libcu'
    preloaded GPUSOLVE_LAPACK_MIN_N=2 LD_DEBUG=files ./caller
    assert_regex "$stderr" 'libgpusolve\.so'
}

@test "a bad setting is named and ignored" {
    build_caller caller -llapack
    preloaded GPUSOLVE_LAPACK_MIN_N=1k ./caller
    assert_output "$answer"
    assert_regex "$stderr" "ignoring GPUSOLVE_LAPACK_MIN_N, .*small: 1"
}

@test "without a GPU, LAPACK gets all calls" {
    build_caller caller -llapack
    preloaded GPUSOLVE_LAPACK_BACKEND= CUDA_VISIBLE_DEVICES= ./caller
    assert_output "$answer"
    assert_regex "$stderr" "passing all calls on: .*GPU"
    assert_equal "$(counts | head -n 1)" "dgesv: 0 served, 1 passed on (no GPU: 1)"
}

@test "a LAPACK with 64-bit integers keeps its calls" {
    require_wide_lapack
    build_caller caller -Wl,--as-needed -lgpusolve_lapack "${wide[@]}"
    run -0 --separate-stderr ./caller
    assert_output "$answer"
    assert_equal "$(counts | head -n 1)" "dgesv: 0 served, 1 passed on (64-bit integers: 1)"
}

@test "each plugin keeps its own LAPACK, whatever the width of its integers" {
    require_wide_lapack
    build_caller narrow.so -shared -fPIC -llapack
    build_caller wide.so -shared -fPIC "${wide[@]}"
    preloaded "$GPUSOLVE_TEST_PYTHON" -c '
import ctypes
for name in "wide", "narrow", "wide", "narrow":
    ctypes.CDLL(f"./{name}.so").main()'
    assert_output "$(printf '%s\n' "$answer"{,,,})"
    assert_equal "$(counts | head -n 1)" "dgesv: 2 served, 2 passed on (64-bit integers: 2)"
}

@test "where it cannot tell which LAPACK is meant, it stops and says why" {
    require_wide_lapack
    build_caller caller -lgpusolve_lapack -Wl,--allow-shlib-undefined
    run -134 ./caller
    assert_output --partial "dgesv_: no LAPACK is loaded"
    build_caller unlinked.so -shared -fPIC
    run -134 env LD_PRELOAD="$drop_in" "$GPUSOLVE_TEST_PYTHON" -c '
from ctypes import CDLL
CDLL("liblapack.so.3"), CDLL("liblapack64.so.3"), CDLL("./unlinked.so").main()'
    assert_output --partial "with 32-bit and with 64-bit integers"
}

@test "ranks take the GPUs in turn, and a GPU that fails leaves the call to LAPACK" {
    use_failing_gpus "$(<"$GPUSOLVE_TEST_SOURCE/VERSION")"
    unset GPUSOLVE_LAPACK_BACKEND
    preloaded OMPI_COMM_WORLD_LOCAL_RANK=4 ./caller
    assert_output "$answer"
    assert_regex "$stderr" "serving on GPU 1, .*passing all calls on: it fell off the bus"
    preloaded SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=2 ./caller
    assert_regex "$stderr" "serving on GPU 2, "
}

@test "a GPU that fails after the input is gone stops the program" {
    use_failing_gpus "$(<"$GPUSOLVE_TEST_SOURCE/VERSION")"
    run -134 env FAILS_LATE=1 LD_PRELOAD="$drop_in" ./caller
    assert_output --partial "dgesv_: it fell off the bus"
}

@test "the library of another release is not used" {
    use_failing_gpus 0.0.1
    preloaded ./caller
    assert_output "$answer"
    assert_regex "$stderr" "passing all calls on: .*GPUSOLVE_PRIVATE"
}

@test "the benchmark's answers are right through it" {
    cc -O2 "$GPUSOLVE_TEST_SOURCE/tools/bench/scripts/time_lapack.c" -llapack -lm -o time_lapack
    for routine in dgesv dposv dgetrs; do
        preloaded ./time_lapack "$routine" 150 2
        assert_output --regexp "^$routine n=150 nrhs=2: median [0-9.]+ ms"
        assert_regex "$stderr" "$routine: [1-9][0-9]* served, 0 passed on"
    done
}
