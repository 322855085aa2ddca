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
    gpusolve gen -n 256 --count 64 "$example-A.npy" "$example-B.npy"
    set -- "$example-A.npy" "$example-B.npy" -o "$example-X.npy"
fi

# launch.sh becomes srun, with the --mpi that gpusolve's MPI needs. With exec, srun passes on the
# signal that comes two minutes before the time limit, and the ranks stop between kernels. --start
# starts MPS unless the site has done so.
exec "$GPUSOLVE_JOBSCRIPTS/launch.sh" gpusolve-mps exec --start --map numa -- \
    gpusolve solve --backend cuda --report "gpusolve-$SLURM_JOB_ID.json" "$@"
