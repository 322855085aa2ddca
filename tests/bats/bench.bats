#!/usr/bin/env bats
# What gpusolve bench prints. Its times are judged by people, never here.

load ../support/common
load ../support/command

# stand_in_magma INTEGER NAME...: builds magma.so, whose routines of these names do nothing.
stand_in_magma() {
    {
        echo "void magma_version($1 *a, $1 *b, $1 *c) { *a = 2, *b = 9, *c = 0; }"
        printf 'int magma_%s(void) { return 0; }\n' init queue_create_internal "${@:2}"
    } | cc -shared -fPIC -x c -o magma.so -
}

require_magma() {
    require_gpu
    [[ ${GPUSOLVE_TEST_MAGMA-} ]] || skip "GPUSOLVE_TEST_MAGMA names no library"
}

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
    refuses "only the batch and mixed suites take --magma" bench single --magma libmagma.so
    refuses "--task takes solve, factor, resolve, inv or logdet" bench batch --task invert
    refuses "--assume takes general or pos" bench batch --assume sym
    refuses "only the batch and single suites take --task inv" bench replay --task inv
    refuses "--task logdet takes no --nrhs or --host" bench single --task logdet --host
    refuses "--task inv takes no --nrhs" bench batch --task inv --nrhs 2
    refuses "suites take --assume pos" bench graphs --assume pos
    refuses "only the batch suite takes --magma" bench mixed --assume pos --magma libmagma.so
    refuses "takes no --assume pos" bench batch --sizes 4 --assume pos --doubtful 0.01
    refuses "only the batch suite takes" bench mixed --task factor
    refuses "only the batch suite takes" bench single --doubtful 0.5
    for share in 1.5 -0.1 1% nan ""; do
        refuses "a share from 0 to 1, not '$share'" bench batch --sizes 4 --doubtful "$share"
    done
    for conditions in 0.5 1e14 "1e2," 1e2x nan ""; do
        refuses "numbers from 1 to 1e13" bench single --conditions "$conditions"
    done
    refuses "only the single suite takes --conditions" bench batch --conditions 10
    refuses "in f64 or c128" bench single --type f32 --conditions 10
    refuses "take no --factor-type" bench distributed --factor-type single
    refuses "--sizes from 2 up" bench batch --sizes 4,1 --doubtful 0.01
    refuses "needs f64 or c128" bench batch --sizes 4 --type c64 --doubtful 0.01
    refuses "takes no --doubtful" bench batch --sizes 4 --task factor --doubtful 0.01
}

@test "a MAGMA that cannot be used is refused, with the reason" {
    refuses "cannot load './absent.so'" bench batch --magma ./absent.so
    echo "not a library" >text.so
    refuses "cannot load './text.so'" bench mixed --magma ./text.so
    refuses "does not export magma_init" bench batch --magma libm.so.6
    stand_in_magma int dgetrf_batched
    refuses "does not export magma_dgetrs_batched" bench batch --magma ./magma.so
    refuses "does not export magma_cgetrf_batched" bench batch --type c64 --magma ./magma.so
    stand_in_magma "long long" dgetrf_batched dgetrs_batched
    refuses "has 64-bit integers" bench batch --magma ./magma.so
}

@test "a MAGMA needs no more than getrf_batched and getrs_batched" {
    stand_in_magma int dgetrf_batched dgetrs_batched
    for suite in batch mixed; do
        CUDA_VISIBLE_DEVICES='' run -1 gpusolve bench $suite --magma ./magma.so
        assert_one_message "bench needs a GPU"
    done
}

@test "the plot has a line for each library, from its fastest calls" {
    py 'import json
json.dump([{"n": n, "type": "f64", "device": "a <card>", "checked_ms": 2, "ms": 1, "floor_ms": 0.5,
            "peer": None, "peer_ms": None,
            "peers": [{"name": "MAGMA 2.9.0 dgesv_batched", "ms": 2},
                      {"name": "MAGMA 2.9.0 dgetrf_batched + dgetrs_batched", "ms": 8},
                      {"name": "cuBLAS getrfBatched", "ms": 4 if n == 8 else None}]}
           for n in (8, 4)], open("rows.json", "w"))'
    printf 'peer,n,ms\nOther 1.0,4,1\nOther 1.0,8,1\nOther 1.0,9,3\n' >recorded.csv
    "$GPUSOLVE_TEST_PYTHON" "$GPUSOLVE_TEST_SOURCE/tools/bench/scripts/plot.py" rows.json plot.svg \
        --recorded recorded.csv
    py 'from xml.etree import ElementTree
svg = ElementTree.parse("plot.svg")
floor, magma, other, cublas, unchecked, default = (x.attrib for x in svg.findall("{*}polyline"))
assert magma["points"] == default["points"] != unchecked["points"] == other["points"]
assert len(cublas["points"].split()) == 1
assert float(default["stroke-width"]) > float(magma["stroke-width"])
assert {"MAGMA 2.9.0", "cuBLAS", "floor"} < {x.text for x in svg.findall("{*}text")}'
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

@test "the speed-up is that of the call with no flags over the fastest peer" {
    require_gpu
    gpusolve bench batch --json --sizes 300 --count 4 --repeats 1 >rows.json
    assert_json rows.json '[p["name"].split()[0] for p in r[0]["peers"]] == ["cuBLAS", "cuSOLVER"]
        and r[0]["fastest_peer_ms"] == min(p["ms"] for p in r[0]["peers"])
        and r[0]["speed_up"] == r[0]["fastest_peer_ms"] / r[0]["checked_ms"]'
    run -0 gpusolve bench batch --sizes 8,40 --count 100 --repeats 1
    assert_line --index 1 --regexp '^ +n +count +default_ms +speed-up +unchecked_ms +peer_ms '
    assert_line --index 4 --regexp '^geometric mean of the speed-ups: [0-9]'
}

@test "factor and resolve are set against the one call that does the same" {
    require_gpu
    for task in factor:getrf resolve:getrs; do
        gpusolve bench batch --json --task ${task%:*} --sizes 10,150 --count 50 --nrhs 2 \
            --row-major --repeats 1 >rows.json
        assert_json rows.json "len(r) == 2 and all(x['task'] == '${task%:*}' and x['speed_up'] > 0
            and x['peer'] == 'cuBLAS ${task#*:}Batched' and 0 < x['backward_error'] < 1e-14 for x in r)"
    done
}

@test "definite systems are set against potrf and potrs" {
    require_gpu
    local more peer
    while IFS=: read -r more peer; do
        # shellcheck disable=SC2086 # a suite and its options
        gpusolve bench $more --json --assume pos --sizes 10,150 --repeats 1 >rows.json
        assert_json rows.json "r and all(x['assume'] == 'pos' and x['speed_up'] > 0
            and x['peer'] == '$peer' and 0 < x['backward_error'] < 1e-14 for x in r)"
    done <<'END'
batch --count 50:cuSOLVER potrfBatched + potrsBatched
batch --count 3 --nrhs 2 --type c128 --row-major:cuSOLVER potrfBatched + cuBLAS trsmBatched
batch --count 50 --task factor:cuSOLVER potrfBatched
batch --count 50 --task resolve:cuSOLVER potrsBatched
single --host:cuSOLVER potrf + potrs
mixed --count 2:cuSOLVER potrf + potrs in a loop
replay:cuSOLVER potrf + potrs in a graph
END
}

@test "an inverse is set against every route that the peers have" {
    require_gpu
    gpusolve bench batch --json --task inv --sizes 8,40 --count 50 --repeats 1 >rows.json
    assert_json rows.json '[[p["name"].split()[-1] for p in x["peers"] if p["ms"] > 0] for x in r]
        == [["getrsBatched", "getriBatched", "matinvBatched"], ["getrsBatched", "getriBatched"]]
        and all(x["nrhs"] == x["n"] and 0 < x["backward_error"] < 1e-14 for x in r)'
    gpusolve bench single --json --task inv --assume pos --type c128 --sizes 300 --repeats 1 >rows.json
    assert_json rows.json '"potri" in r[0]["peers"][1]["name"] and r[0]["peers"][1]["ms"] > 0
        and r[0]["task"] == "inv" and 0 < r[0]["backward_error"] < 1e-14'
}

@test "a log-determinant is set against the factorisation alone" {
    require_gpu
    for suite in "batch --count 50" single; do
        for kind in general:getrf pos:potrf; do
            # shellcheck disable=SC2086 # a suite and its options
            gpusolve bench $suite --json --task logdet --assume ${kind%:*} --sizes 10,300 \
                --repeats 1 >rows.json
            assert_json rows.json "len(r) == 2 and all(x['nrhs'] == 0 and x['speed_up'] > 0
                and x['peer'].split()[-1].startswith('${kind#*:}') for x in r)"
        done
    done
}

@test "doubtful systems are refined, and end ok" {
    require_gpu
    for more in --type=f64 --type=c128 --row-major --task=resolve; do
        gpusolve bench batch --json --sizes 8,100 --count 400 --doubtful 0.125 $more --repeats 1 >rows.json
        assert_json rows.json 'len(r) == 2 and all(x["doubtful"] == 50 and 45 <= x["refined"] <= 60
            and x["flagged"] == 0 and x["clean_ms"] > 0 for x in r)'
    done
}

@test "a peer with wrong answers gets no time, and one without the calls is left out" {
    require_gpu
    stand_in_magma int dgetrf_batched dgetrs_batched
    run -1 --separate-stderr gpusolve bench batch --json --sizes 4,5 --count 99 --magma ./magma.so
    # shellcheck disable=SC2154 # `run` sets it
    assert_regex "$stderr" "MAGMA 2.9.0 dgetrf_batched . dgetrs_batched gave wrong answers at n = 4"
    echo "$output" >rows.json
    assert_json rows.json 'len(r) == 2
        and all(x["peers"][1]["ms"] is None and x["fastest_peer"] == x["peer"] for x in r)'
    run -0 gpusolve bench mixed --sizes 4,5 --magma ./magma.so
    assert_one_message "does not export magma_dgetrf_vbatched"
}

@test "a real MAGMA is timed in every task, and gives right answers" {
    require_magma
    for more in --task=solve --task=factor --task=resolve --task=inv "--type=c128 --nrhs=3"; do
        # shellcheck disable=SC2086 # one or two options
        gpusolve bench batch --json --sizes 8,100 --count 99 $more --repeats 1 \
            --magma "$GPUSOLVE_TEST_MAGMA" >rows.json
        assert_json rows.json 'len(r) == 2
            and all(x["peers"][1]["name"].startswith("MAGMA") and x["peers"][1]["ms"] > 0 for x in r)'
    done
    run -0 gpusolve bench mixed --sizes 1-150:7 --repeats 1 --magma "$GPUSOLVE_TEST_MAGMA"
    assert_output --regexp 'MAGMA .*factors only|MAGMA is not timed'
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

@test "the single suite shows which factors each condition gets" {
    require_gpu
    local options
    for options in "--type f64" "--type c128 --row-major" "--type c128 --assume pos"; do
        # shellcheck disable=SC2086
        gpusolve bench single --json --sizes 600 --conditions 1e2,1e11 --factor-type single \
            --repeats 1 $options >rows.json
        assert_json rows.json '[(x["condition"], x["single_share"]) for x in r] == [(1e2, 1), (1e11, 0)]
            and r[0]["refinements"] > 0 and r[0]["factor_type"] == "single"'
    done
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
