#!/bin/bash
# A job array shares the lines of a list by cost, with a GPU for each of its tasks. Further arguments
# go to `gpusolve solve`, with the task's number for %a. With no list, it solves the example.
#
#   sbatch --array=1-10 array.sbatch systems.txt --results results-%a.csv
#   sbatch --array=7 array.sbatch systems.txt        task 7 again, for the lines that it has not done
#
#SBATCH --job-name=gpusolve
#SBATCH --array=1-4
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

# A whole range counts from 1, or from 0 for the last part. Other tasks repeat an earlier array's.
task=$SLURM_ARRAY_TASK_ID tasks=$SLURM_ARRAY_TASK_COUNT part=$SLURM_ARRAY_TASK_ID
if ((SLURM_ARRAY_TASK_MIN <= 1 && SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 == tasks)); then
    part=$((task ? task : tasks))/$tasks
fi
solve=(gpusolve solve --backend cuda --report "gpusolve-$SLURM_ARRAY_JOB_ID-$task.json" --part "$part")

if (($# == 0)); then
    exec "${solve[@]}" --list <(for i in {1..8}; do
        printf '%q ' "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv}
        echo "example-$SLURM_ARRAY_JOB_ID-X$i.txt"
    done)
fi

options=("${@:2}")
if [[ ${options[*]} == *--results* && ${options[*]} != *%a* ]]; then
    echo "array.sbatch: the tasks would overwrite each other's --results; put %a in the name" >&2
    exit 2
fi
# The journal of finished lines lies beside the list, unless it is given a folder.
if [[ -w $(dirname -- "$1") || ${options[*]} == *--journal* ]]; then
    solve+=(--resume)
fi

# With exec, the solver gets the signal that comes two minutes before the time limit.
exec "${solve[@]}" --list "$1" "${options[@]//%a/$task}"
