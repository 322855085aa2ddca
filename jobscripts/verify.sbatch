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

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

echo "Verifying $GPUSOLVE_ROOT on $HOSTNAME"
"$GPUSOLVE_ROOT/bin/gpusolve" info
exec "$GPUSOLVE_ROOT/bin/gpusolve" selftest --backend cuda "$@"
