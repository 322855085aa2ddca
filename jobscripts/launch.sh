#!/bin/bash
# Runs a command on each of the job's tasks, in a way that the loaded gpusolve's MPI can use.
# SLURM_MPI_TYPE overrides the choice.
#
#   launch.sh gpusolve solve A.npy B.npy -o X.npy

has_plugin() {
    srun --mpi=list 2>&1 | grep -qw "$1"
}

speaks_pmix() {
    [[ $(CUDA_VISIBLE_DEVICES='' gpusolve info) == *"Open MPI"* ]] ||
        ldd "$GPUSOLVE_ROOT/lib/libgpusolve_mpi.so" 2>/dev/null | grep -q libpmix
}

# Some releases of srun do not take this from the job.
options=(${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})

if [[ -n $SLURM_MPI_TYPE ]]; then
    :
elif speaks_pmix; then
    has_plugin pmix || exec mpirun -np "${SLURM_NTASKS:-1}" --bind-to none "$@"
    options+=(--mpi=pmix)
elif ! scontrol show config | grep -q '^MpiDefault.*cray'; then
    # MPICH and its relatives.
    options+=(--mpi=pmi2)
fi
exec srun "${options[@]}" "$@"
