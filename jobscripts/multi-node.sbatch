#!/bin/bash
# Several nodes, with several ranks on each GPU. Arguments go to `gpusolve solve`; with none, it
# solves a generated batch. Every node must see the files.
#
#   sbatch --nodes=4 --gres=gpu:4 --ntasks-per-node=16 multi-node.sbatch --list systems.txt
#
#SBATCH --job-name=gpusolve
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

if (($# == 0)); then
    example=example-$SLURM_JOB_ID
    gpusolve gen -n 256 --count 64 "$example-A.npy" "$example-B.npy"
    set -- "$example-A.npy" "$example-B.npy" -o "$example-X.npy"
fi

# With exec, srun passes on the signal that comes two minutes before the time limit, and the ranks
# stop between kernels. --start starts MPS unless the site has done so.
exec srun --mpi=pmix gpusolve-mps exec --start --map numa -- \
    gpusolve solve --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
