#!/bin/bash
# Runs the size sweep of the loaded module on a GPU. Arguments go to `gpusolve selftest`. The job
# fails if the build does. Submit it once for each kind of GPU:
#
#   sbatch --gres=gpu:h100:1 verify.sbatch
#
#SBATCH --job-name=gpusolve-verify
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --time=01:00:00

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

echo "Verifying $GPUSOLVE_ROOT on $HOSTNAME"
"$GPUSOLVE_ROOT/bin/gpusolve" info
exec "$GPUSOLVE_ROOT/bin/gpusolve" selftest --backend cuda "$@"
