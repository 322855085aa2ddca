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

(($#)) || set -- "$GPUSOLVE_EXAMPLES/bridge.mtx" "$GPUSOLVE_EXAMPLES/bridge-source.csv"

# With exec, the solver gets the signal that comes two minutes before the time limit, and its exit
# status is the job's.
exec gpusolve solve --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
