#!/bin/bash
# Runs copies of any CUDA program on one GPU under MPS. The arguments are the command; with none,
# each copy solves the example.
#
#   sbatch --ntasks=4 any-program.sbatch ./my_program input.dat
#
#SBATCH --job-name=mps
#SBATCH --nodes=1
#SBATCH --ntasks=8
#SBATCH --gres=gpu:1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

(($#)) || set -- gpusolve solve --backend cuda --mpi off \
    "$GPUSOLVE_EXAMPLES/bridge.mtx" "$GPUSOLVE_EXAMPLES/bridge-source.csv"

# With exec, srun passes on the USR1 that comes two minutes before the time limit. The program
# should catch it, wait for its kernels and exit; otherwise it dies there and then.
# --start starts MPS unless the site has done so. An MPI program may need srun --mpi=pmix.
exec srun gpusolve-mps exec --start -- "$@"
