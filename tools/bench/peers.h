/* The vendor's own calls on the systems of a trial, with handles and workspaces made ahead. Those
 * that take a row fill in its peer. Call them only where the GPU has a vendor engine. */
#ifndef GPUSOLVE_BENCH_PEERS_H
#define GPUSOLVE_BENCH_PEERS_H

#include "bench/trial.h"

/* cuBLAS's getrfBatched and getrsBatched. */
void time_batched(struct trial *trial, struct bench_row *row);

/* The least time of a few of its products X -= A B, where the trial has one system and nrhs is n.
 */
double time_product(const struct trial *trial);

/* cuSOLVER's getrf and getrs by its two interfaces, directly or in a graph. The faster is the peer.
 */
void time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row);

/* A loop over them on one stream, which is the peer, and on several. */
void time_loops(struct trial *trial, struct bench_row *row);

#endif
