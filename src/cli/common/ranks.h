/* The MPI ranks of one run. Until ranks_join, and in a build without MPI, this process is
 * alone and no MPI call is made. Only the main thread may call these. All ranks must make the
 * collective calls in the same order. An MPI error ends the run with EXIT_MACHINE. */
#ifndef GPUSOLVE_CLI_COMMON_RANKS_H
#define GPUSOLVE_CLI_COMMON_RANKS_H

#include <stddef.h>

#include "cli/common/failure.h"
#include "common/launch.h"

/* "Open MPI v4.1.6" or the like; NULL in a build without MPI. */
const char *ranks_library(void);

/* Starts MPI and takes the node's ranks into `launch`. Fails where the tasks cannot meet.
 * `has_streams` prepares for gpusolve_mpi.h, and must come before CUDA starts. */
bool ranks_join(struct launch *launch, bool has_streams, struct failure *failure);
void ranks_leave(void);
bool ranks_have_joined(void);

/* Prints the failure and ends every rank, for when the others cannot be reached. */
_Noreturn void ranks_abort(const struct failure *failure);

/* `clean_up` is called first when that happens, and on an MPI error. */
void ranks_before_abort(void (*clean_up)(void));

int ranks_self(void);
int ranks_count(void);

/* Collective. True if no rank has failed. Otherwise every rank gets the lowest rank's failure. */
bool ranks_agree(struct failure *failure);

/* Collective. True if all ranks gave the same value. */
bool ranks_same(uint64_t value);

/* Collective. Replaces each value with its sum over the ranks. */
void ranks_sum(int64_t *values, int64_t count);

/* Collective. The sum over the ranks of this node. */
int64_t ranks_node_sum(int64_t value);

/* A sum over the ranks that nobody waits for. */
struct pulse {
    int64_t failed, busy, systems;
};

/* Starts a pulse with `mine` unless one is under way, and returns true with its `sum` once it has
 * come round. Every rank sees the same series of sums. Make no other collective call meanwhile. */
bool ranks_pulse(const struct pulse *mine, struct pulse *sum);

void ranks_send_to_first(const void *bytes, size_t size);
void ranks_receive(int rank, void *bytes, size_t size);

#endif
