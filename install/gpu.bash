# shellcheck shell=bash

# Asks the driver, not gpusolve: a build that cannot find the GPU must fail its checks, not skip them.
has_gpu() {
    [[ $(nvidia-smi -L 2>/dev/null) == GPU\ * ]]
}
