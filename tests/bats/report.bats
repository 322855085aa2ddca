#!/usr/bin/env bats
# The exit status, the warnings, the summary and the report.

load ../support/common
load ../support/command

# Hilbert matrices past the reach of each precision.
save_hilbert() {
    py '
def hilbert(n, dtype):
    return (1 / (1 + np.add.outer(range(n), range(n)))).astype(dtype)
save(H=hilbert(16, "f8"), S=hilbert(9, "f4"), C=hilbert(9, "c8"), good=dominant(3, 3, dtype="f4"))'
}

@test "ill-conditioned is 3 and a warning, even when quiet, and 0 with --no-strict" {
    save_hilbert
    local flags
    for flags in -q '--no-strict --strict -q'; do
        # shellcheck disable=SC2086
        run -3 gpusolve solve H.npy --rhs rowsum -o X.npy $flags
        assert_output "gpusolve: warning: the system is ill_conditioned: x may have no correct digits"
    done
    run -0 gpusolve solve H.npy --rhs rowsum -o Y.npy --no-strict -q
    assert_one_message "ill_conditioned"
    cmp X.npy Y.npy
    echo 0 >zero
    run -3 gpusolve solve zero zero --no-strict
}

# advises REMEDY ARGUMENT...: the one warning ends with the remedy, or with no advice if that is empty.
advises() {
    run -3 gpusolve solve -q "${@:2}"
    assert_one_message warning
    if [[ $1 ]]; then
        assert_output --regexp " is ok $1\$"
    else
        refute_output --regexp 'is ok|try'
    fi
}

@test "more digits are advised only for systems that they help" {
    save_hilbert
    py 'save(whole=np.array([[3, 1, 2], [7, 5, 11], [10, 6, 13]], "f4"), huge=1e300 * np.eye(2))'
    printf '%s\n' '1 1' '1 1.000000001' >close.txt
    advises "with --type f64" S.npy -o X.npy --rhs rowsum
    advises "with --type f64" S.npy -o X.npy --type f32 --rhs rowsum
    gpusolve solve S.npy --rhs rowsum -o X.npy --type f64
    advises "with --type c128" C.npy -o X.npy --rhs rowsum
    advises "" whole.npy -o X.npy --rhs rowsum
    advises "" H.npy -o X.npy --type f32 --rhs rowsum
    advises "without --type" huge.npy -o X.npy --type f32 --rhs rowsum
    advises "without --type" close.txt -o X.npy --type f32 --rhs rowsum
    py 'assert load("X").dtype == "f4" and np.isnan(load("X")).all()'
    advises "" <(cat close.txt) -o X.npy --type f32 --rhs rowsum
    assert_output --partial "dependent rows and columns in A, as rounded by --type"
    printf '%s\n' 'good.npy X.npy' 'H.npy Y.npy' >list
    advises "" --list list --rhs rowsum
    assert_output --regexp 'first at index 1 \(list:2\): x may have no correct digits$'
}

@test "--equilibrate is advised where it helps, and the trial shows in no output" {
    py 'v = np.vander(np.linspace(1900, 2000, 6))
save(V=v, B=random(6), batch=np.array([np.eye(6), np.eye(6), v, v]), C=random(4, 6), good=np.eye(2))'
    advises "with --equilibrate" V.npy B.npy -o X.npy --report report.json
    assert_report 'r["calls"] == sum(r["engines"].values()) == r["counts"]["ill_conditioned"] == 1'
    advises "" <(cat V.npy) B.npy -o untried.npy
    cmp X.npy untried.npy
    gpusolve solve V.npy B.npy -o X.npy --equilibrate
    advises "with --equilibrate and without --type" V.npy B.npy -o X.npy --type f32
    gzip batch.npy
    printf '%s\n' 'good.npy good.npy X.npy' 'batch.npy.gz C.npy Y.npy' >list
    advises "with --equilibrate" --list list
    advises "with --equilibrate" --list list --resume
    assert_output --partial "first at index 3 (list:2): x may have no correct digits; the first is ok"
}

@test "the summary and the report give the sizes" {
    py 'save(A=dominant(4, 7, 7), B=random(4, 7, 3), C=dominant(30, 30), D=random(30))'
    run -0 gpusolve solve A.npy B.npy -o X.npy
    assert_one_message "4 ok; n = 7, 3 right-hand sides; worst "
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.npy' >list
    run -0 gpusolve solve --list list --report report.json
    assert_one_message "5 ok; n = 7 to 30, 1 to 3 right-hand sides; worst "
    assert_report 'r["n"] == dict(min=7, max=30) and r["nrhs"] == dict(min=1, max=3)'
}

@test "the worst error estimate is in the summary and the report, and each is in the results" {
    save_hilbert
    py 'save(A=np.array([np.eye(2), [[1, 1], [1, 1 + 2.0**-20]]]), B=np.array([[1, 1], [1, 0.1]]))'
    printf '%s\n' 'A.npy B.npy X.npy' 'good.npy Y.npy' 'H.npy Z.npy' >list
    run -0 gpusolve solve A.npy B.npy -o X.npy --report report.json --results R.npy --condition
    py 'import json, sys
worst, errors = json.load(open("report.json"))["worst"]["error"], load("R")[:, 3]
assert errors[0] < 1e-14 < errors[1] == worst < 1e-6 and f"worst error estimate {worst:.1e}" in sys.argv[1]
' "$output"
    run -3 gpusolve solve --list list --rhs rowsum --report report.json --results S.npy --condition
    assert_report 'r["worst"]["error"] == r["flagged"][0]["error"] > 1e-6'
    py 'errors = load("S")[:, 3]; assert errors[0] < 1e-14 < errors[1] < 1e-6 and 1e-9 < errors[2] < 1e-2'
    run -0 gpusolve solve A.npy B.npy -o X.npy --report report.json --no-check
    refute_output --partial "error"
    assert_report 'r["worst"]["error"] is None'
}

@test "the flagged list stops at its cap, and the counts do not" {
    py 'a = dominant(90000, 2, 2); a[5::30] = 0; save(A=a)'
    run -3 gpusolve solve A.npy --rhs rowsum -o X.npy --report report.json
    assert_report 'r["counts"]["singular"] == 3000 and r["flagged_truncated"] is True
        and flagged == [(5 + 30 * i, "singular") for i in range(r["flagged_cap"])]'
}

@test "a full flagged list keeps the worst, and every warning its first system" {
    save_hilbert
    py '
a = np.tile(load("H"), (2600, 1, 1))
a[0], a[1500:] = np.eye(16), 0
save(A=a[:1501], B=a)'
    run -3 gpusolve solve A.npy --rhs rowsum -o X.npy --report report.json
    assert_report 'flagged == [(i, "ill_conditioned") for i in range(1, 1000)] + [(1500, "singular")]'
    run -3 gpusolve solve B.npy --rhs rowsum -o X.npy --report report.json
    assert_report 'flagged == [(i, "singular") for i in range(1500, 2500)]'
    assert_line --partial "1499 of 2600 systems are ill_conditioned, first at index 1:"
}
