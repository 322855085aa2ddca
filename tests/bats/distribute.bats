#!/usr/bin/env bats
# gpusolve solve --distribute, on the GPU where there is one.
# shellcheck disable=SC2016 # each rank's own shell expands the variables

load ../support/common
load ../support/command

setup() {
    require_mpi
    # Ranks that share a GPU without MPS fall back to it, and warn. comm-gpu.bats has the others.
    ! has_gpu || export GPUSOLVE_COMM_TRANSPORT=mpi
    mkdir "$BATS_TEST_TMPDIR/work" && cd "$BATS_TEST_TMPDIR/work" || return
}

# distribute RANKS ARGUMENT...
distribute() {
    ranks "$1" gpusolve solve --distribute --report report.json "${@:2}"
}

require_scalapack() {
    /sbin/ldconfig -p | grep -q libscalapack || skip "needs ScaLAPACK"
}

# A GPU's vendor engine is tested in comm-gpu.bats.
on_grid() {
    distribute $((${1/x/*})) --backend cpu --engine vendor --grid "$@"
}

@test "any number of ranks give one X and the report of one rank" {
    py 'save(A=random(301, 301), B=random(301, 3))'
    gpusolve solve A.npy B.npy -o Y.npy --report alone.json --condition
    for count in 1 2 3; do
        run -0 distribute "$count" A.npy B.npy -o X.npy --mpi on --condition
        assert_one_message "1 ok"
        py 'check_files()'
        assert_report "r['ranks'] == $count and all(rank['systems'] == 1 for rank in r['by_rank'])
            and all(r[key] == json.load(open('alone.json'))[key] for key in ('counts', 'systems', 'engines', 'calls'))
            and abs(r['worst']['rcond'] / json.load(open('alone.json'))['worst']['rcond'] - 1) < 1e-6"
    done
    assert_files A.npy B.npy X.npy Y.npy alone.json report.json
}

@test "a system smaller than the ranks, and one process alone, are solved" {
    run -0 --separate-stderr distribute 4 "$GPUSOLVE_TEST_SOURCE"/docs/examples/bridge{.mtx,-source.csv}
    py 'import sys; assert np.allclose(np.array(sys.argv[1].split(), float), [12, 8, 4, 6])' "$output"
    py 'save(A=random(9, 9), B=random(9))'
    gpusolve solve A.npy B.npy -o X.npy --distribute
    py 'check_files()'
}

@test "Fortran order, other types, gzip and row sums are read by share" {
    py 'save(A=np.asfortranarray(dominant(600, 600, dtype="c8")), C=(100 * dominant(200, 200)).astype(">i4"))'
    distribute 3 A.npy --rhs rowsum -o X.npy
    py 'x = load("X"); assert x.dtype == "c8" and abs(x - 1).max() < 1e-4'
    cp C.npy D.npy && gzip D.npy
    distribute 2 C.npy --rhs rowsum -o X.npy
    distribute 2 D.npy.gz --rhs rowsum -o Y.npy
    py 'assert abs(load("X") - 1).max() < 1e-13'
    cmp X.npy Y.npy
}

@test "--type may not lose a row of A, though a rank's part of one may vanish" {
    py '
a = np.diag(np.arange(1.0, 601)) + 1e-60
save(A=a, B=np.ones(600), b=np.full(600, 1e-46))
a[550] *= 1e-50
save(C=a)'
    gzip -1 --keep C.npy
    distribute 2 A.npy B.npy -o X.npy --type f32
    py 'assert np.allclose(load("X") * np.arange(1, 601), 1)'
    for name in C.npy C.npy.gz; do
        run -2 distribute 2 $name B.npy -o Y.npy --type f32
        assert_one_message "$name: --type f32 would lose row 551 of A"
    done
    run -2 distribute 2 A.npy b.npy -o Y.npy --type f32
    assert_one_message "would lose column 1 of B"
    assert [ ! -e Y.npy ]
    require_scalapack
    run -2 on_grid 2x1 C.npy B.npy -o Y.npy --type f32
    assert_one_message "would lose row 551 of A"
    assert [ ! -e Y.npy ]
}

@test "ScaLAPACK solves files of each type and order on a grid, with scaled rows" {
    require_scalapack
    local case grid type order
    for case in "1x2 f4 C" "2x1 f8 C" "2x2 c8 F" "2x1 c16 F"; do
        read -r grid type order <<<"$case"
        py "
scales = np.logspace(-9, 9, 301)[:, None]
a, b = (scales * m for m in (dominant(301, 301, dtype='$type'), random(301, 2)))
save(A=np.array(a, '$type', order='$order'), B=b.astype('$type'))"
        run -0 on_grid "$grid" A.npy B.npy -o X.npy
        assert_one_message "1 ok"
        py 'check_files()'
        assert_report "r['grid'] == [${grid/x/, }] and r['solver'] == 'scalapack'
            and r['engine'] == 'vendor' and r['transport'] == 'mpi'"
    done
}

@test "the grid is near square by default, and a singular system is flagged on it" {
    require_scalapack
    py 'a = random(150, 150); a[:, 70] = 0; save(A=a)'
    gzip -1 A.npy
    run -3 distribute 4 A.npy.gz --rhs rowsum -o X.npy --backend cpu --engine vendor
    assert_report 'flagged == [(0, "singular")] and r["grid"] == [2, 2]'
    py 'assert np.isnan(load("X")).all()'
}

@test "Cholesky takes the vendor engine, from the whole matrix or a triangle" {
    require_scalapack
    py '
a = random(150, 150) + 1j * random(150, 150)
a = a @ a.conj().T + 150 * np.eye(150)
a = (a + a.conj().T) / 2
save(A=a, U=np.triu(a) + np.tril(np.full(a.shape, np.nan), -1))
a[99, 99] = -1
save(C=a)'
    on_grid 2x2 U.npy --rhs rowsum --assume pos --triangle upper -o X.npy
    py 'assert abs(load("X") - 1).max() < 1e-12'
    distribute 2 A.npy --rhs rowsum --assume pos --backend cpu -o X.npy
    py 'assert abs(load("X") - 1).max() < 1e-12'
    assert_report 'r["solver"] == "scalapack" and r["counts"]["ok"] == 1'
    run -3 on_grid 2x1 C.npy --rhs rowsum --assume pos -o X.npy
    assert_report 'flagged == [(0, "not_positive_definite")] and r["flagged"][0]["pivot"] == 100'
}

@test "a ScaLAPACK that is missing, or made for another MPI, is named" {
    require_scalapack
    py 'save(A=random(40, 40))'
    GPUSOLVE_SCALAPACK=/nowhere run -2 on_grid 1x2 A.npy --rhs rowsum -o X.npy
    assert_one_message "ScaLAPACK was not found (/nowhere"
    cc -shared -o other.so -x c - <<<'void PMPI_Comm_dup(void) {}'
    GPUSOLVE_SCALAPACK=$PWD/other.so run -0 gpusolve info
    assert_line "ScaLAPACK: none; $PWD/other.so was built for another MPI than gpusolve was"
    GPUSOLVE_NCCL=$PWD/other.so gpusolve info --json >info.json
    assert_json info.json 'r["nccl"] is None and r["cusolvermp"] is None and "scalapack" in r["scalapack"]'
}

@test "each rank reads only its share" {
    require_scalapack
    command -v strace >/dev/null || skip "strace is not installed"
    py 'save(A=random(1024, 1024), B=random(1024))'
    for engine in native vendor; do
        ranks 4 bash -c 'exec strace -f -qq -P A.npy -e trace=read,pread64 -o "trace$OMPI_COMM_WORLD_RANK" \
            gpusolve solve A.npy B.npy -o X.npy --distribute --backend cpu --engine "$0"' $engine
        py 'check_files()
import re
for rank in range(4):
    read = sum(map(int, re.findall(r"= (\d+)$", open(f"trace{rank}").read(), re.M)))
    assert 0.25 <= read / 2**23 < 0.28, read'
    done
}

@test "statuses and exit statuses are those of one rank" {
    py 'a = random(100, 100); a[:, 70] *= 1e-20; save(A=a); a[:, 70] = 0; save(C=a)'
    run -3 distribute 2 A.npy --rhs rowsum -o X.npy
    assert_report 'flagged == [(0, "ill_conditioned")] and r["worst"]["error"] > 1e-6'
    run -0 distribute 2 A.npy --rhs rowsum -o X.npy --equilibrate --refine
    run -0 distribute 2 A.npy --rhs rowsum -o X.npy --no-check
    assert_report 'r["counts"]["unchecked"] == 1'
    run -3 distribute 2 C.npy --rhs rowsum -o X.npy
    assert_report 'flagged == [(0, "singular")]'
    py 'assert np.isnan(load("X")).all()'
}

@test "what cannot be distributed is named once, and X stays" {
    py 'save(A=random(3, 40, 40), C=random(40, 40))'
    echo old >X.txt
    refuses "the ranks share a list without it" solve --list list --distribute
    refuses "--distribute needs MPI" solve C.npy --rhs rowsum --distribute --mpi off
    run -2 distribute 2 A.npy --rhs rowsum -o X.txt
    assert_one_message "A.npy: --distribute is for one system"
    run -2 distribute 2 - --rhs rowsum -o X.txt
    assert_one_message "it must be a file"
    refuses "--grid is for --distribute" solve C.npy --rhs rowsum --grid 1x1
    refuses "--grid takes ROWSxCOLUMNS, such as 2x4, not '2x0'" solve C.npy --distribute --grid 2x0
    refuses "--grid 2x2 needs 4 ranks, but the run has 1" solve C.npy --rhs rowsum --distribute --grid 2x2
    run -2 distribute 2 C.npy --rhs rowsum -o X.txt --engine native --grid 2x1
    assert_one_message "a grid of several rows needs the vendor engine"
    GPUSOLVE_COMM_TIMEOUT=soon run -2 distribute 2 C.npy --rhs rowsum -o X.txt
    assert_one_message "GPUSOLVE_COMM_TIMEOUT must be seconds"
    assert_equal "$(<X.txt)" old
    assert_files A.npy C.npy X.txt report.json
}

# The progress thread sleeps while the rank reads its share, and wakes for the solve's messages.
is_exchanging() {
    local status wakings rank
    rank=/proc/$(<pid1)
    (($(sed -n 's/^rchar: //p' "$rank/io") > $(stat -c %s A.npy) / 4)) || return
    status=$(grep -ls '^Name:.gpusolve-comm' "$rank"/task/*/status) || return
    wakings=$(sed -n 's/^voluntary_ctxt_switches:\s*//p' "$status")
    : "${first_wakings:=$wakings}"
    ((wakings > first_wakings + 3))
}

is_in_scalapack() {
    grep -qs '^Name:.gpusolve-vendor' "/proc/$(<pid1)"/task/*/status
}

# signal_in_mid_solve SIGNAL FLAG...: signals rank 1. Sets `status`; the output is in `said`.
signal_in_mid_solve() {
    ranks "${RANKS:-2}" bash -c 'echo $$ >"pid$OMPI_COMM_WORLD_RANK"
        exec gpusolve solve A.npy B.npy -o X.npy --distribute --backend cpu "$@"' - "${@:2}" &>said &
    local launcher=$!
    wait_until test -s pid1
    wait_until "${MOMENT:-is_exchanging}"
    kill "-$1" "$(<pid1)"
    status=0
    wait $launcher || status=$?
}

@test "a rank that stops in mid-solve ends the job with a message, and no X" {
    gpusolve gen -n 4000 A.npy B.npy
    GPUSOLVE_COMM_TIMEOUT=2 signal_in_mid_solve STOP
    assert_equal $status 1
    assert_regex "$(<said)" 'gpusolve: on rank 0 of 2, gpusolve_.* made no progress for 2 s'
    assert_files A.npy B.npy pid0 pid1 said
}

@test "a rank that stops inside ScaLAPACK ends the job with one message, and no X" {
    require_scalapack
    gpusolve gen -n 4000 A.npy B.npy
    RANKS=3 MOMENT=is_in_scalapack GPUSOLVE_COMM_TIMEOUT=1 \
        signal_in_mid_solve STOP --engine vendor --quiet
    assert_equal $status 1
    assert_regex "$(grep ^gpusolve: said)" \
        "^gpusolve: on rank 0 of 3, ScaLAPACK's factorisation had no sign of life for 1 s[^:]+$"
    assert_files A.npy B.npy pid0 pid1 pid2 said
}

@test "a signal to one rank stops all in mid-solve, with one message and no X" {
    gpusolve gen -n 6000 A.npy B.npy
    signal_in_mid_solve USR1 --quiet
    assert_equal $status 138
    assert_regex "$(grep ^gpusolve: said)" '^gpusolve: rank 1 on [^ ]+ stopped by a signal: [^:]+$'
    assert_files A.npy B.npy pid0 pid1 said
}

@test "the MPI example builds against the installed libraries, and runs" {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    # shellcheck disable=SC2046 # the flags are words
    mpicc "$GPUSOLVE_EXAMPLES/ranks.c" $(pkg-config --cflags --libs gpusolve_mpi) -o ranks
    run -0 ranks 3 ./ranks
    assert_line "ok; the middle of the string is at 125250"
    run nm -D --defined-only "$GPUSOLVE_ROOT/lib/libgpusolve_mpi.so"
    assert_equal "$(awk '$2 == "T" {sub(/@.*/, "", $3); print $3}' <<<"$output" | sort)" \
        "$(tr '\n' ' ' <"$GPUSOLVE_ROOT/include/gpusolve_mpi.h" |
            grep -oE 'GPUSOLVE_API [a-z_0-9 ]+[ *]gpusolve_\w+' | grep -oE '\w+$' | sort)"
}
