#!/usr/bin/env bats
# Kernels that wait for each other must also end on a small share of the card, and in a crowd.

load ../support/common
load ../support/command

# solve_natively NAME [WRAPPER]...
solve_natively() {
    "${@:2}" gpusolve solve A.npy B.npy -o "$1.npy" --engine native --refine --report "$1.json"
}

# crowd [WRAPPER]...: four processes at once, each with the right answer.
crowd() {
    local i processes=()
    py 'save(A=random(3600, 3600), B=random(3600))'
    for i in 1 2 3 4; do
        solve_natively "X$i" "$@" &
        processes+=($!)
    done
    for i in "${processes[@]}"; do wait "$i"; done
    py 'check_files(x="X1")'
    for i in 2 3 4; do cmp X1.npy "X$i.npy"; done
}

@test "four processes share the card without MPS" {
    require_gpu
    crowd
    assert_json X4.json 'r["mps"] is False and r["counts"]["ok"] == 1'
}

@test "four processes share the card under MPS" {
    require_mps
    crowd gpusolve-mps exec --start --
    assert_json X4.json 'r["mps"] is True and r["counts"]["ok"] == 1'
}

@test "a tenth, a half or all of the card under MPS solves every route, in graphs too" {
    require_mps
    py 'save(A=random(3600, 3600), B=random(3600), C=random(700, 700), D=random(700),
    E=random(50, 150, 150), F=random(50, 150))'
    printf '%s\n' 'A.npy B.npy X.npy' 'C.npy D.npy Y.npy' 'E.npy F.npy Z.npy' >list
    for form in 10:off 10:on 55:on 100:on; do
        graphs=${form#*:}
        gpusolve-mps exec --start --threads "${form%:*}" -- gpusolve solve --list list \
            --engine native --refine --graphs "$graphs" --report report.json
        assert_report "r['mps'] is True and r['counts']['ok'] == 52
            and (r['graphs']['builds'] > 0) == ('$graphs' == 'on')"
        py 'check_files(); check_files("C", "D", "Y"); check_files("E", "F", "Z")'
    done
}
