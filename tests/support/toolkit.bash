# shellcheck shell=bash
# CUDA toolkits that tests/run --deps fetches into its own folder. Compiling needs no driver.

# Prints the toolkit that the build would choose.
system_toolkit() {
    local nvcc
    for nvcc in "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "${CUDA_PATH:+$CUDA_PATH/bin/nvcc}" \
        "$(command -v nvcc)" /usr/local/cuda/bin/nvcc; do
        [[ -x $nvcc ]] && echo "${nvcc%/bin/nvcc}" && return
    done
    return 1
}

# A whole toolkit, with static libraries and nvprune.
fetch_conda_toolkit() {
    [[ -e $1/fetched ]] && return
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge cuda-version=12.8 \
        lib{cublas,cusolver,cusparse}-{static,dev} cuda-cudart-{static,dev} cuda-nvprune \
        cuda-cuobjdump cuda-nvcc-{tools,impl} && touch "$1/fetched"
}

# fetch_pip_toolkit FOLDER PIP: NVIDIA's own Python packages, which have shared libraries alone.
fetch_pip_toolkit() {
    [[ -e $1/fetched ]] && return
    "$2" install --quiet --upgrade --target "$1.packages" 'cuda-toolkit[nvcc,cccl,cudart,cublas,cusolver]==13.0.2' \
        'nvidia-nvvm==13.0.*' 'nvidia-cuda-crt==13.0.*' &&
        ln -sfn "$1.packages/nvidia/cu13" "$1" && ln -sfn lib "$1/lib64" && touch "$1/fetched"
}
