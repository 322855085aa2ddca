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

(($#)) || set -- gpusolve solve --backend cuda --mpi off \
    "$GPUSOLVE_EXAMPLES/bridge.mtx" "$GPUSOLVE_EXAMPLES/bridge-source.csv"

# With exec, srun passes on the USR1 that comes two minutes before the time limit. The program
# should catch it, wait for its kernels and exit; otherwise it dies there and then.
# --start starts MPS unless the site has done so. An MPI program may need srun's --mpi.
exec srun gpusolve-mps exec --start -- "$@"
