#!/bin/sh
# Slurm's Epilog. Installed in PREFIX/libexec/gpusolve, and may be called through a link.
PATH=/usr/bin:/bin
self=$(readlink -f "$0")

"${self%/*}/../../bin/gpusolve-mps" stop
# A failure drains the node. Only status 1 asks for that; a mistake in the config must not.
[ $? -ne 1 ]
