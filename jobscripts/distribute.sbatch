#!/bin/bash
# One system that no single GPU holds, with one rank on each GPU. Arguments go to `gpusolve solve`;
# with none, it solves a generated system. Every node must see the files, and A should be plain .npy.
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

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

if (($# == 0)); then
    example=example-$SLURM_JOB_ID
    gpusolve gen -n 1000 "$example-A.npy" "$example-B.npy"
    set -- "$example-A.npy" "$example-B.npy" -o "$example-X.npy"
fi

# A rank's second core is for the thread that moves its messages. --start starts MPS unless the site
# has done so, which lets ranks share a GPU where there are more of them.
exec srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" gpusolve-mps exec --start --map numa -- \
    gpusolve solve --distribute --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
