#!/bin/sh
# Slurm's TaskProlog, optional. It runs as the user, and slurmstepd acts on what it prints.
# The user's PATH finds squeue where Slurm has a prefix of its own.
PATH=/usr/bin:/bin${PATH:+:$PATH}
self=$(readlink -f "$0")

"${self%/*}/../../bin/gpusolve-mps" task-prolog
# A failure would cancel the step.
exit 0
