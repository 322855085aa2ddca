#!/usr/bin/env bats
# What gpusolve bench prints. Its times are judged by people, never here.

load ../support/common
load ../support/command

@test "bad requests are named" {
    refuses "takes one suite" bench
    refuses "no suite 'fast'" bench fast
    refuses "--repeats" bench batch --repeats 0
    refuses "up to 8192" bench batch --sizes 9000
    refuses "--peer takes direct or vendor" bench mixed --peer magma
    refuses "takes no --peer or --graphs" bench graphs --graphs on
    refuses "only the single suite takes" bench batch --no-peer
    refuses "takes no --count" bench single --count 2
    refuses "--peer or --no-peer" bench single --no-peer --peer vendor
}

@test "without a GPU it says so" {
    CUDA_VISIBLE_DEVICES='' run -1 gpusolve bench batch
    assert_one_message "bench needs a GPU"
}

@test "the program is found through a link, and uses its own tree's library" {
    ln -s "$(command -v gpusolve)" link
    echo "not a library" >libgpusolve.so.0
    LD_LIBRARY_PATH=$PWD:${LD_LIBRARY_PATH:-} run -0 ./link help bench
    assert_line --index 0 --partial "Usage: gpusolve bench"
    run -2 ./link bench batch --fast
    assert_one_message "see 'gpusolve bench --help'"
}

@test "a copy of the command names the program that it lacks" {
    install -D "$(command -v gpusolve)" bin/gpusolve
    run -1 bin/gpusolve bench batch
    assert_one_message "bench needs the program $(pwd -P)/libexec/gpusolve/gpusolve-bench"
}

@test "a copy of the command does not run another user's program" {
    ((EUID == 0)) || skip "needs root"
    install -D "$(command -v gpusolve)" bin/gpusolve
    install -D -o nobody /bin/true libexec/gpusolve/gpusolve-bench
    run -1 bin/gpusolve bench batch
    assert_one_message "whose owner is not the command's"
}

@test "the rows of the batch suite have every field, and right answers" {
    require_gpu
    gpusolve bench batch --json --sizes 4,33 --repeats 1 >rows.json
    assert_json rows.json '[(x["suite"], x["n"], x["count"]) for x in r]
        == [("batch", 4, 2**22), ("batch", 33, 2**26 // 33**2)]'
    assert_json rows.json 'all(x[k] > 0 for x in r for k in ("ms", "checked_ms", "peer_ms", "floor_ms"))'
    assert_json rows.json 'all(0 < x["backward_error"] < 1e-14 and "cuBLAS" in x["peer"] for x in r)'
}

@test "mixed and replay have their rows, and the peers' other times" {
    require_gpu
    gpusolve bench mixed --json --sizes 1-150:7 --count 2 --repeats 1 >mixed.json
    assert_json mixed.json '[(x["suite"], x["n"], x["count"]) for x in r] == [("mixed", 148, 44)]
        and r[0]["peer_16_streams_ms"] > 0 and 0 < r[0]["backward_error"] < 1e-14'
    gpusolve bench replay --json --sizes 8,150 --repeats 1 >replay.json
    assert_json replay.json '[(x["n"], x["count"]) for x in r] == [(8, 1), (150, 1)]
        and all(0 < x["peer_ms"] == min(x["peer_getrf_ms"], x["peer_xgetrf_ms"]) for x in r)'
}

@test "the single suite has its peers, the kept factors and the call from the host" {
    require_gpu
    gpusolve bench single --json --sizes 20,600 --nrhs 2 --host --repeats 1 >rows.json
    assert_json rows.json '[(x["suite"], x["n"], x["count"]) for x in r]
        == [("single", 20, 1), ("single", 600, 1)]
        and all(0 < x["peer_ms"] == min(x["peer_getrf_ms"], x["peer_xgetrf_ms"]) for x in r)
        and all(0 < x["backward_error"] < 1e-14 for x in r)'
    assert_json rows.json 'all(x[k] > 0 for x in r for k in ("ms", "checked_ms", "keep_ms",
        "factored_ms", "floor_ms", "gemm_tflops", "gemm_share", "host_ms", "link_gb_s"))'
}

@test "what the single suite skips is null" {
    require_gpu
    gpusolve bench single --json --sizes 300 --no-peer --no-checked --no-keep >rows.json
    assert_json rows.json 'r[0]["ms"] > 0 and 0 < r[0]["backward_error"] < 1e-14
        and all(r[0][k] is None for k in ("peer", "peer_ms", "checked_ms", "keep_ms"))'
}

@test "a matrix that fills 90% of the card is solved" {
    require_gpu
    [[ ${GPUSOLVE_TEST_FULL-} ]] || skip "takes half a minute; see tests/run --full"
    local mib n
    mib=$(nvidia-smi --id=0 --query-gpu=memory.total --format=csv,noheader,nounits)
    n=$(py "print(int((0.9 * $mib * 2**20 / 8) ** 0.5) + 1)")
    gpusolve bench single --json --sizes "$n" --no-peer --no-checked --no-keep --repeats 1 >rows.json
    cat rows.json
    assert_json rows.json "r[0]['n'] == $n and 0 < r[0]['backward_error'] < 64 * $n**0.5 * 2**-52"
}

@test "a system that does not fit is told the memory it needs" {
    require_gpu
    run -1 gpusolve bench single --sizes 500000
    assert_one_message "n = 500000 need 1907"
}

@test "the vendor engine can be the peer, in a table too" {
    require_gpu
    run -0 gpusolve bench batch --sizes 40 --count 3 --nrhs 2 --row-major --peer vendor --repeats 1
    assert_line --index 0 --partial "peer: gpusolve's vendor engine"
    assert_line --index 2 --regexp '^ +40 +3 .* peer_checked_ms [0-9]'
}

@test "in the graphs suite only shapes that repeat get graphs" {
    require_gpu
    gpusolve bench graphs --json --sizes 150 --count 2000 --repeats 1 >rows.json
    assert_json rows.json '[x["measure"] for x in r] == ["host_time", "unique_shapes", "memory"]
        and all(0 < x["backward_error"] < 1e-14 for x in r)
        and r[1]["builds"] == 0 and r[2]["builds"] > 0 and r[2]["updates"] > 0
        and r[2]["host_mib_before"] > 0 and r[2]["device_mib_before"] > 0'
}

@test "100,000 calls over changing shapes hold memory flat" {
    require_gpu
    gpusolve bench graphs --json --sizes 150 --count 100000 --repeats 1 >rows.json
    assert_json rows.json 'r[2]["evictions"] > 300
        and r[2]["device_mib_after"] - r[2]["device_mib_before"] <= 2
        and r[2]["host_mib_after"] - r[2]["host_mib_before"] <= 2'
}
