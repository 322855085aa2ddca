#!/usr/bin/env bats
# --factor-type, and what the summary and the report say of it.

load ../support/common
load ../support/command

# Two easy systems around one that is beyond single precision.
save_batch() {
    py 'a = dominant(3, 8, 8); a[1] = 1 / (1 + np.add.outer(range(8), range(8)))
save(A=a, B=random(3, 8), easy=a[0], hard=a[1], b=random(8), K=a[0] @ a[0].T)'
}

@test "single-precision factors are used where they can be, and the report counts them" {
    save_batch
    run -0 gpusolve solve A.npy B.npy -o X.npy --factor-type single --report report.json
    assert_output --partial "; f64, 2 from single-precision factors, on "
    assert_report 'r["factor_type"] == r["by_rank"][0]["factor_type"] == "mixed"
        and r["factor_types"] == {"same": 1, "single": 2} and r["counts"]["ok"] == 3'
    run -0 gpusolve solve A.npy B.npy -o Y.npy --factor-type same --report report.json
    assert_output --partial "; f64 on "
    assert_report 'r["factor_type"] == "same" and r["factor_types"] == {"same": 3, "single": 0}'
    py 'x, y = load("X"), load("Y"); assert (x[1] == y[1]).all() and abs(x - y).max() < 1e-14'

    run -0 gpusolve inv K.npy --assume pos -o X.npy --factor-type single --report report.json
    assert_output --partial "; f64 from single-precision factors on "
    assert_report 'r["factor_type"] == "single"'
    py 'assert abs(load("K") @ load("X") - np.eye(8)).max() < 1e-14'
}

@test "a run that cannot have single-precision factors says so" {
    save_batch
    local option
    for option in --no-check --condition --refine --equilibrate --type=f32 --logdet=L.npy; do
        run -0 gpusolve solve easy.npy b.npy -o X.npy --factor-type single $option --report report.json
        assert_output --partial " from factors of the same precision on "
        assert_report 'r["factor_types"] == {"same": 1, "single": 0}'
    done
    refuses "--factor-type takes auto, same or single, not 'half'" solve A.npy B.npy --factor-type half
    refuses "takes no --factor-type single" solve easy.npy b.npy --distribute --factor-type single
}

@test "ranks that share a list each tell their factors" {
    require_mpi
    save_batch
    printf '%s\n' 'easy.npy b.npy X.npy' 'hard.npy b.npy Y.npy' >list
    run -0 ranks 2 gpusolve solve --list list --factor-type single --report report.json
    assert_report 'r["factor_types"] == {"same": 1, "single": 1}
        and sorted(rank["factor_type"] for rank in r["by_rank"]) == ["same", "single"]'
}

@test "selftest passes with single-precision factors" {
    run -0 gpusolve selftest --factor-type single --type c128 --sizes 1,5,33,70
    assert_line --partial "selftest passed"
}
