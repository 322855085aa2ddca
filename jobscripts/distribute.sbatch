#!/bin/bash
# One system that no single GPU holds, with one rank on each GPU. Arguments go to `gpusolve solve`;
# with none, it solves a generated system. Every node must see the files, and A should be plain .npy.
# Between nodes it runs on cuSOLVERMp and NCCL, where `gpusolve info` finds them.
#
#   sbatch --nodes=4 --gres=gpu:4 --ntasks-per-node=4 --mem=0 distribute.sbatch A.npy B.npy -o X.npy
#
#SBATCH --job-name=gpusolve
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --gres=gpu:2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120

# sbatch passes on a loaded module, except under --export=NONE. It is then looked for among the
# site's modules, and in the tree that this script was submitted from.
if [[ -z $GPUSOLVE_ROOT ]]; then
    # shellcheck source=/dev/null
    type module &>/dev/null || source /etc/profile
    script=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%o | head -n 1)
    tree=${script%/share/gpusolve/jobscripts/*}/modulefiles
    [[ ! -d $tree ]] || module use "$tree"
    module load gpusolve || exit
fi
export SLURM_EXPORT_ENV=ALL
set -e

if (($# == 0)); then
    example=example-$SLURM_JOB_ID
    gpusolve gen -n 1000 "$example-A.npy" "$example-B.npy"
    set -- "$example-A.npy" "$example-B.npy" -o "$example-X.npy"
fi

gpusolve info | grep -E '^(NCCL|cuSOLVERMp):' || true

# Ranks with a GPU each must see each other's, to use the links between them. Where there are more
# ranks than GPUs, they share under MPS, which --start starts unless the site has done so.
sharing=()
ranks_here=${SLURM_TASKS_PER_NODE%%[!0-9]*}
((ranks_here <= SLURM_GPUS_ON_NODE)) || sharing=(gpusolve-mps exec --start --map numa --)

# A rank's second core is for the threads that move its messages.
exec "$GPUSOLVE_JOBSCRIPTS/launch.sh" "${sharing[@]}" \
    gpusolve solve --distribute --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
