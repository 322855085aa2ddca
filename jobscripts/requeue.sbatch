#!/bin/bash
# A list that is longer than the time limit. The job stops in time, goes back into the queue, and
# resumes until the list is done. Further arguments go to `gpusolve solve`; with no list, it solves
# the example.
#
#   sbatch requeue.sbatch systems.txt --results results.csv
#
#SBATCH --job-name=gpusolve
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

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
    set -- "example-$SLURM_JOB_ID.list"
    printf '%q ' "$GPUSOLVE_EXAMPLES"/{bridge.mtx,bridge-source.csv} "example-$SLURM_JOB_ID-X.txt" >"$1"
fi

# A requeued job keeps its number, and each report covers the lines of the earlier rounds too.
report=gpusolve-$SLURM_JOB_ID.json
count_lines() {
    local counts='"lines": [^}]*"solved": ([0-9]+), "resumed": ([0-9]+)'
    solved=0 finished=0
    if [[ -f $report && $(<"$report") =~ $counts ]]; then
        solved=${BASH_REMATCH[1]} finished=$((BASH_REMATCH[1] + BASH_REMATCH[2]))
    fi
}
count_lines
finished_before=$finished

gpusolve solve --backend cuda --report "$report" --resume --list "$@" &
solver=$!

# Slurm signals this script two minutes before the time limit, which ends the first wait.
is_time_up=false status=0
trap 'trap "" USR1; is_time_up=true; kill -USR1 "$solver" || true' USR1
wait "$solver" || status=$?
if $is_time_up; then
    status=0
    wait "$solver" || status=$?
fi
((status == 128 + $(kill -l USR1))) || exit "$status"

# Lines that cannot be resumed are solved in every round, which is no progress.
count_lines
if ((solved > 0 && finished > finished_before)); then
    scontrol requeue "$SLURM_JOB_ID"
else
    echo "requeue.sbatch: this round got no further than the last; submit it with a longer --time" >&2
fi
exit "$status"
