# shellcheck shell=bash
# Loaded first by every Bats file. The gpusolve under test is named by one of:
#   GPUSOLVE_TEST_PREFIX  an installed tree, loaded through Lmod; tests/run sets this
#   GPUSOLVE_TEST_BIN     a folder that holds a freshly built gpusolve, put on PATH

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

GPUSOLVE_TEST_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export GPUSOLVE_TEST_SOURCE
# shellcheck source=install/gpu.bash
source "$GPUSOLVE_TEST_SOURCE/install/gpu.bash"
# shellcheck source=install/lmod.bash
source "$GPUSOLVE_TEST_SOURCE/install/lmod.bash"
# shellcheck source=tests/support/toolkit.bash
source "$GPUSOLVE_TEST_SOURCE/tests/support/toolkit.bash"
# shellcheck source=tests/support/mpi.bash
source "$GPUSOLVE_TEST_SOURCE/tests/support/mpi.bash"
# shellcheck source=tests/support/python.bash
source "$GPUSOLVE_TEST_SOURCE/tests/support/python.bash"

require_gpu() {
    has_gpu || skip "needs a GPU"
}

require_full() {
    [[ -n ${GPUSOLVE_TEST_FULL:-} ]] || skip "needs --full"
}

require_mps() {
    require_gpu
    command -v nvidia-cuda-mps-control >/dev/null || skip "needs NVIDIA's MPS programs"
}

# Sets `toolkit`, and `toolkit_libraries` to the folder of its static libraries.
# shellcheck disable=SC2034
require_static_toolkit() {
    toolkit=${GPUSOLVE_TEST_TOOLKIT:-$(system_toolkit || true)}
    can_prune "$toolkit" || skip "needs a toolkit with static libraries and nvprune"
    toolkit_libraries=$(static_library_folder "$toolkit")
}

# Retries a command for up to 30 seconds.
wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

# Defines `module`, and keeps Lmod from reading or writing the user's cache.
start_lmod() {
    local init
    init=$(lmod_init_script) || fail "Lmod is not installed; run tests/run --deps"
    export LMOD_IGNORE_CACHE=1 LMOD_PAGER=none
    # shellcheck source=/dev/null
    source "$init"
}

# Bats reads this once for the file and again for each test, which inherits the loaded module.
if [[ -n ${GPUSOLVE_TEST_BIN:-} ]]; then
    PATH=$(cd "$GPUSOLVE_TEST_BIN" && pwd):$PATH
elif [[ -z ${GPUSOLVE_TEST_PREFIX:-} ]]; then
    fail "use tests/run, or set GPUSOLVE_TEST_PREFIX or GPUSOLVE_TEST_BIN"
elif [[ ! ${GPUSOLVE_ROOT:-} -ef $GPUSOLVE_TEST_PREFIX ]]; then
    start_lmod
    module use "$GPUSOLVE_TEST_PREFIX/modulefiles"
    module load gpusolve
    [[ $(command -v gpusolve) -ef $GPUSOLVE_TEST_PREFIX/bin/gpusolve ]] ||
        fail "the module did not put $GPUSOLVE_TEST_PREFIX/bin on PATH"
fi
