#!/usr/bin/env bats
# The build of tests/run's stage `older-cards`, on a GPU that it has no code for.

load ../../support/common
load ../../support/command

@test "a GPU that the build lacks is refused with the command to rebuild it" {
    require_gpu
    gpusolve info --json >info.json
    card=$(nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)
    ((card >= 90)) || skip "needs a GPU newer than the build"
    remedy="./install.sh --link slim --arch sm_75,sm_80,sm_$card"
    assert_json info.json "r['backend'] is None and '$remedy' in r['reason']"

    py 'save(A=random(5, 5), B=random(5))'
    for backend in auto cuda; do
        run -1 gpusolve solve A.npy B.npy -o X.npy --backend $backend
        assert_one_message "$remedy"
    done
    assert_files A.npy B.npy info.json
    gpusolve solve A.npy B.npy -o X.npy --backend cpu
    py 'check_files()'
}
