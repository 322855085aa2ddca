# shellcheck shell=bash
# What tests/run and the Bats files both need to know about the machine.

# Asks the driver, not gpusolve: a build that fails to find the GPU must fail its tests, not skip.
has_gpu() {
    [[ $(nvidia-smi -L 2>/dev/null) == GPU\ * ]]
}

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
