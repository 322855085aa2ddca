#!/usr/bin/env bats
# Jobs come and go, eight at a time, with random faults and kills. See mps_soak.py.

load ../support/common
load ../support/mps
load ../support/mps-jobs

setup() {
    new_node 17
}

@test "start and stop cycles with faults and kills leave nothing and harm no other job" {
    mps_set "$NODE" stop_timeout 0.5
    cycles=32
    [[ ${GPUSOLVE_TEST_FULL:-} != 1 ]] || cycles=1000
    run -0 "$PYTHON" "$MPS_SUPPORT/mps_soak.py" --kit "$KIT" --node "$NODE" \
        --job "$JOB" --uid "$JOB_UID" --cycles "$cycles" --seed "${GPUSOLVE_TEST_SEED:-2}" 3>&-
    echo "# $output" >&3
    assert_nothing_left
}
