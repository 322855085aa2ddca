#!/usr/bin/env bats
# tests/unit/comm on a GPU, in each way that it can wait and be shared, and the suites for ranks.

load ../support/common
load ../support/command

setup() {
    require_gpu
    require_mpi
    cd "$BATS_TEST_TMPDIR" || return
}

# passes RANKS WRAPPER...: in every wait mode.
passes() {
    local mode program=${GPUSOLVE_TEST_BUILD:-}/tests/unit/comm/test_comm
    [[ -x $program ]] || skip "needs the CUDA build of tests/run"
    for mode in memory spin auto; do
        run -0 ranks "$1" --bind-to none "${@:2}" "$program" $mode
        assert_line "ok 3 - a_captured_sequence_is_replayed"
        refute_output --regexp 'not ok|needs a GPU'
    done
}

@test "1 to 4 ranks under MPS" {
    require_mps
    for count in 1 2 3 4; do passes $count gpusolve-mps exec --start --; done
}

@test "1 to 4 ranks under MPS with one hardware queue" {
    require_mps
    for count in 1 2 3 4; do
        passes $count env CUDA_DEVICE_MAX_CONNECTIONS=1 gpusolve-mps exec --start --
    done
}

# Ranks then take turns at the GPU, a time slice for each message, so there are few replays.
@test "1 to 4 ranks without MPS" {
    for count in 1 2 3 4; do passes $count env -u GPUSOLVE_TEST_FULL; done
}

@test "1 to 4 ranks without MPS, with one hardware queue" {
    for count in 1 2 3 4; do passes $count env -u GPUSOLVE_TEST_FULL CUDA_DEVICE_MAX_CONNECTIONS=1; done
}

@test "the comm suite has its chains and its broadcast" {
    require_mps
    ranks 2 gpusolve-mps exec --start -- gpusolve bench comm --json --sizes 8,2000000 --repeats 1 >rows.json
    assert_json rows.json '[(x["suite"], x["measure"], x["n"]) for x in r]
        == [("comm", "chain", 8), ("comm", "chain", 2000000), ("comm", "overlap", 2**26)]
        and all(x["ms"] > 0 and x["peer_ms"] > 0 and x["backward_error"] == 0 for x in r)
        and r[0]["graph_ms"] > 0 and r[2]["hidden"] is not None'
}

@test "the distributed suite has right answers, and one rank as its peer" {
    require_mps
    ranks 2 gpusolve-mps exec --start -- gpusolve bench distributed --json --sizes 3001 --repeats 1 >rows.json
    assert_json rows.json 'r[0]["ranks"] == 2 and 0 < r[0]["backward_error"] < 1e-14
        and all(r[0][k] > 0 for k in ("ms", "checked_ms", "peer_ms"))'
}
