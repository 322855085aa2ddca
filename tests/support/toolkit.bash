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

# Prints the folder of a toolkit's static math libraries.
static_library_folder() {
    local folder
    for folder in "$1"/lib64 "$1"/targets/*/lib "$1"/lib; do
        [[ -e $folder/libcusolver_static.a ]] && realpath "$folder" && return
    done
    return 1
}

can_prune() {
    [[ -x $1/bin/nvprune && -x $1/bin/cuobjdump ]] && static_library_folder "$1" >/dev/null
}

others_can_reach() {
    [[ -n $(find "$1/" -maxdepth 0 -perm -o=x) ]] && { [[ $1 == / ]] || others_can_reach "$(dirname "$1")"; }
}

# A whole toolkit, with static libraries and nvprune.
fetch_conda_toolkit() {
    [[ -e $1/fetched ]] && return
    local place=$1
    rm -rf "$1"
    # The Slurm tests run as another user, who must be able to load its libraries.
    if ! others_can_reach "$(dirname "$1")"; then
        place=$(mktemp -d /var/tmp/gpusolve-cuda.XXXXXX)/toolkit && chmod 755 "${place%/*}" &&
            ln -s "$place" "$1" || return
    fi
    micromamba create --quiet --yes --prefix "$place" --channel conda-forge cuda-version=12.8 \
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
