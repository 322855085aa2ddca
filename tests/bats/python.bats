#!/usr/bin/env bats
# The Python package that the module provides. tests/python has the package's own tests.

load ../support/common

setup() {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    source "$GPUSOLVE_TEST_SOURCE/tests/support/python.bash"
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the module provides the package, which loads the tree's own library" {
    run -0 env -u LD_LIBRARY_PATH "$GPUSOLVE_TEST_PYTHON" -B -c '
import gpusolve
print(gpusolve.__file__, gpusolve.solve([[0, 2], [-4, 0]], [1, -4]).tolist())
print(open("/proc/self/maps").read())'
    assert_line --index 0 "$GPUSOLVE_ROOT/lib/python/gpusolve/__init__.py [1.0, 0.5]"
    assert_line --partial "$(realpath "$GPUSOLVE_ROOT/lib/libgpusolve.so")"
}
