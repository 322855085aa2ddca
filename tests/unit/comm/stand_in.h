/* What the stand-ins for CUDA and NCCL share. A stream of theirs is a queue. */
#ifndef TESTS_COMM_STAND_IN_H
#define TESTS_COMM_STAND_IN_H

#include "rig.h"

#include "backend/direct.h"

enum { STAND_IN_ARGUMENT_BYTES = 256 };

extern const struct direct_calls stand_in_direct;

/* Otherwise each rank has a GPU of its own. There is no MPS. */
extern bool stand_in_shares_a_gpu;
/* On this rank. */
extern enum defect { SOUND, HIDES_PEERS, READS_STALE_MEMORY } stand_in_ipc_defect;
extern bool stand_in_nccl_cannot_start;

/* In place of the library. */
void stand_in_load_nccl(void);

void *stand_in_third_queue(void *streams);
/* The queue calls it with a copy of the argument. */
void stand_in_call(void *stream, void (*call)(void *), const void *argument, size_t bytes);
gpusolve_error stand_in_record(void *streams, void *queue, void **event);
gpusolve_error stand_in_await(void *streams, void *queue, void *event);
gpusolve_error stand_in_synchronize(void *streams, void *queue);

/* MPI's names for a GPU's reduction, and the size of an element. */
MPI_Datatype stand_in_type(enum number number, size_t *bytes);
MPI_Op stand_in_op(struct reduction reduction);

#endif
