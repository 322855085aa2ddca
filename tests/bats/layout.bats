#!/usr/bin/env bats
# The source tree's structure, and the script that checks it.

load ../support/common

check_layout() {
    (cd "$1" && python3 "$GPUSOLVE_TEST_SOURCE/tests/support/check_layout.py")
}

@test "includes point one way, kernels do not see gpusolve.h, and no folder is crowded" {
    run -0 check_layout "$GPUSOLVE_TEST_SOURCE"
}

@test "each of those faults is named" {
    cd "$BATS_TEST_TMPDIR"
    cp -r "$GPUSOLVE_TEST_SOURCE/src" .
    echo '#include "api/context.h"' >>src/problem/check.c
    echo '#include "problem/problem.h"' >>src/backend/cuda/lu/eliminate.cuh
    touch src/dist/{1..30}.txt
    run -1 check_layout .
    assert_line "problem/check.c includes api/context.h, but problem may not depend on api"
    assert_line --partial "backend/cuda/lu/warp_plain.cu includes gpusolve.h"
    assert_line "dist holds more than 30 files"
}
