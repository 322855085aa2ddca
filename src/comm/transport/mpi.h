/* The MPI calls of one piece. None of them blocks. Each returns MPI's error code. */
#ifndef GPUSOLVE_COMM_TRANSPORT_MPI_H
#define GPUSOLVE_COMM_TRANSPORT_MPI_H

#include "comm/operation.h"

struct peers {
    MPI_Comm exchanges, collectives; /* apart, so that the caller's tags never meet ours */
    int rank, ranks;
    int next_tag;
};

/* The code for a message that is shorter than its receive, too. */
enum { TRANSFER_COUNTS_DIFFER = MPI_ERR_TRUNCATE };

int transfer_start(struct peers *peers, const operation *o, int64_t piece);
int transfer_test(const struct peers *peers, const operation *o, int64_t piece, bool *is_done);
/* MPI cannot take a collective or a send back, so it may still use the piece's memory. */
void transfer_abandon(const operation *o, int64_t piece);

#endif
