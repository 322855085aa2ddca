#!/bin/sh
# Slurm's TaskProlog, optional. It runs as the user, and slurmstepd acts on what it prints.
PATH=/usr/bin:/bin
self=$(readlink -f "$0")

"${self%/*}/../../bin/gpusolve-mps" task-prolog
# A failure would cancel the step.
exit 0
