#!/bin/bash
# Solves on one GPU. Arguments go to `gpusolve solve`; with none, it solves the example.
#
#   sbatch one-gpu.sbatch A.npy B.npy -o X.npy
#
#SBATCH --job-name=gpusolve
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

(($#)) || set -- "$GPUSOLVE_EXAMPLES/bridge.mtx" "$GPUSOLVE_EXAMPLES/bridge-source.csv"

# With exec, the solver gets the signal that comes two minutes before the time limit, and its exit
# status is the job's.
exec gpusolve solve --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
