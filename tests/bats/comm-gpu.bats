#!/usr/bin/env bats
# tests/unit/comm on a GPU, in each way that it can wait and be shared, and the suites for ranks.

load ../support/common
load ../support/command

setup() {
    require_gpu
    require_mpi
    cd "$BATS_TEST_TMPDIR" || return
}

# passes_on TARGET PATTERN RANKS WRAPPER...
passes_on() {
    local program=${GPUSOLVE_TEST_BUILD:-}/tests/unit/comm/test_comm
    [[ -x $program ]] || skip "needs the CUDA build of tests/run"
    run -0 ranks "$3" --bind-to none "${@:4}" "$program" "$1" "$2"
    refute_output --regexp 'not ok|needs a GPU'
}

# passes RANKS WRAPPER...: by MPI in every wait mode, and with the transport that is chosen.
passes() {
    local target
    for target in memory spin/mpi auto/mpi auto; do
        passes_on $target '*' "$@"
        assert_line "ok 3 - a_captured_sequence_is_replayed"
    done
}

# as_hosts LIBRARY: sets `apart`, under which NCCL takes each rank for a host of its own, on loopback.
as_hosts() {
    require_mps
    [[ $(gpusolve info) =~ $1:\ +/ ]] || skip "needs $1"
    export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_NET_PLUGIN=none NCCL_RAS_ENABLE=0
    # shellcheck disable=SC2016 # each rank's own shell expands it
    apart=(gpusolve-mps exec --start -- bash -c 'NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$@"' -)
}

@test "2 and 4 ranks on ipc" {
    require_mps
    for count in 2 4; do
        passes_on auto/ipc '*' $count gpusolve-mps exec --start --
        assert_line --regexp "^ok [0-9]+ - a_stalled_peer_is_an_error_that_sticks$"
    done
}

@test "2 and 4 ranks on nccl" {
    as_hosts NCCL
    for count in 2 4; do
        passes_on auto/nccl '!(*vendor*|counts_past_*)' $count env -u GPUSOLVE_TEST_FULL "${apart[@]}"
        assert_line --regexp "^ok [0-9]+ - a_stalled_peer_is_an_error_that_sticks$"
    done
}

@test "cuSOLVERMp solves on grids of 1x2, 2x1 and 2x2, and is refused for ranks that share a GPU" {
    as_hosts cuSOLVERMp
    passes_on auto '@(*vendor*|the_engine_*)' 2 "${apart[@]}"
    assert_line "# on 1x2"
    assert_line "# on 2x1"
    passes_on auto '*vendor*' 4 "${apart[@]}"
    assert_line "# on 2x2"

    py 'save(A=random(1001, 1001), B=random(1001, 3))'
    local solve=(gpusolve solve A.npy B.npy -o X.npy --distribute --engine vendor --report report.json)
    ranks 4 --bind-to none "${apart[@]}" "${solve[@]}"
    py 'check_files()'
    assert_report 'r["solver"] == "cusolvermp" and r["grid"] == [2, 2]'
    run -2 ranks 2 "${solve[@]}"
    assert_one_message "cuSOLVERMp needs a GPU for each rank"
}

@test "a distributed solve says once why its ranks fall back, and nothing under MPS" {
    require_mps
    py 'save(A=random(1001, 1001), B=random(1001, 3))'
    local solve=(gpusolve solve A.npy B.npy -o X.npy --distribute --report report.json)
    CUDA_VISIBLE_DEVICES=0 run -0 ranks 3 "${solve[@]}"
    assert_equal "$(grep -c 'slower mpi transport.*share a GPU without MPS' <<<"$output")" 1
    py 'check_files()'
    rm X.npy
    run -0 ranks 3 gpusolve-mps exec --start -- "${solve[@]}"
    assert_one_message "1 ok"
    py 'check_files()'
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
        and all(x["transport"] == "ipc" for x in r)
        and r[0]["graph_ms"] > 0 and r[2]["hidden"] is not None'
}

@test "the distributed suite has right answers, and one rank as its peer" {
    require_mps
    ranks 2 gpusolve-mps exec --start -- gpusolve bench distributed --json --sizes 3001 --repeats 1 >rows.json
    assert_json rows.json 'r[0]["ranks"] == 2 and 0 < r[0]["backward_error"] < 1e-14
        and all(r[0][k] > 0 for k in ("ms", "checked_ms", "peer_ms"))'
}
