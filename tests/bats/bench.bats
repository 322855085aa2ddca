#!/usr/bin/env bats
# What gpusolve bench prints. Its times are judged by people, never here.

load ../support/common
load ../support/command

@test "bad requests are named" {
    refuses "takes one suite" bench
    refuses "no suite 'fast'" bench fast
    refuses "--repeats" bench batch --repeats 0
    refuses "up to 8192" bench batch --sizes 9000
}

@test "without a GPU it says so" {
    CUDA_VISIBLE_DEVICES='' run -1 gpusolve bench batch
    assert_one_message "bench needs a GPU"
}

@test "the rows of the batch suite have every field, and right answers" {
    require_gpu
    gpusolve bench batch --json --sizes 4,33 --repeats 1 >rows.json
    assert_json rows.json '[(x["suite"], x["n"], x["count"]) for x in r]
        == [("batch", 4, 2**22), ("batch", 33, 2**26 // 33**2)]'
    assert_json rows.json 'all(x[k] > 0 for x in r for k in ("ms", "checked_ms", "peer_ms", "floor_ms"))'
    assert_json rows.json 'all(0 < x["backward_error"] < 1e-14 and "cuBLAS" in x["peer"] for x in r)'
}
