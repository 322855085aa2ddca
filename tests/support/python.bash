# shellcheck shell=bash
# Exports GPUSOLVE_TEST_PYTHON, unless it is set.

# The first python3 that has NumPy. The one on PATH may be blind to the distribution's packages.
python_with_numpy() {
    local python
    for python in python3 /usr/bin/python3; do
        if "$python" -c 'import numpy' 2>/dev/null; then
            command -v "$python"
            return
        fi
    done
    echo "no python3 has NumPy; run tests/run --deps" >&2
    return 1
}
GPUSOLVE_TEST_PYTHON=${GPUSOLVE_TEST_PYTHON:-$(python_with_numpy)}
export GPUSOLVE_TEST_PYTHON
