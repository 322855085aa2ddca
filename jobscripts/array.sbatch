#!/bin/bash
# A job array deals out the lines of a list, with a GPU for each of its tasks. Further arguments go
# to `gpusolve solve`; with no list, it solves the example eight times.
#
#   sbatch --array=0-9 array.sbatch systems.txt
#
#SBATCH --job-name=gpusolve
#SBATCH --array=0-3
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120

set -e
# sbatch passes on a module that was loaded when the job was submitted.
[[ -n $GPUSOLVE_ROOT ]] || module load gpusolve

if ((SLURM_ARRAY_TASK_MAX != SLURM_ARRAY_TASK_COUNT - 1)); then
    echo "array.sbatch: --array must count from 0 without gaps, or lines would be left out" >&2
    exit 2
fi
report=$PWD/gpusolve-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID.json

if (($#)); then
    list=$(<"$1")
    # The paths in a list are relative to its folder.
    cd -- "$(dirname -- "$1")"
    shift
else
    list=$(for i in {1..8}; do
        printf '%q ' "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv}
        echo "example-$SLURM_ARRAY_JOB_ID-X$i.txt"
    done)
fi

# Other tasks' lines are blanked, so messages and the report keep the list's line numbers.
share=$(awk -v task="$SLURM_ARRAY_TASK_ID" -v tasks="$SLURM_ARRAY_TASK_COUNT" \
    '{ print (!/^[ \t\r]*(#|$)/ && n++ % tasks == task ? $0 : "") }' <<<"$list")
[[ -n $share ]] || exit 0

# With exec, the solver gets the signal that comes two minutes before the time limit.
exec gpusolve solve --backend cuda --report "$report" --list <(echo "$share") "$@"
