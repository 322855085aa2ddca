/* Other libraries' calls on the systems of a trial, with handles and workspaces made ahead. Those
 * that take a row add their peer to it. */
#ifndef GPUSOLVE_BENCH_PEERS_H
#define GPUSOLVE_BENCH_PEERS_H

#include "bench/trial.h"

/* A library's batched calls, which work in place on A and X. */
struct batched_peer {
    const char *name;
    const void *library; /* for the calls */
    bool has_own_stream;
    /* Without `factor`, `solve` does both. */
    void (*factor)(const struct batch *batch, const struct batched_peer *peer);
    void (*solve)(const struct batch *batch, const struct batched_peer *peer);
    /* On the device. time_batched_peer makes them. */
    void **a, **x;
    int32_t **pivot_pointers, *pivots, *info;
};

/* Of a route's calls: those that factor, those that solve, and both. */
struct route_names {
    const char *factor, *solve, *both;
};

const char *name_for_task(const struct trial *trial, struct route_names names);

/* Times those calls that do the settings' task. */
double time_batched_peer(struct trial *trial, struct batched_peer peer);

struct magma_queue *magma_open(const struct magma *magma, int device);
void magma_close(const struct magma *magma, struct magma_queue *queue);

/* Each route that the settings' MAGMA exports. With none, they say so. */
void time_magma_batched(struct trial *trial, struct bench_row *row);
void time_magma_mixed(struct trial *trial, struct bench_row *row);

/* Call the rest only where the GPU has a vendor engine. */

/* Each of the batched routes that cuBLAS and cuSOLVER have for the task. */
void time_batched(struct trial *trial, struct bench_row *row);

/* The least time of a few of its products X -= A B, where the trial has one system and nrhs is n.
 */
double time_product(const struct trial *trial);

/* cuSOLVER's getrf and getrs, or potrf and potrs, by its two interfaces, directly or in a graph.
 * The faster is the peer. For the inverse of a definite matrix, potri is another. */
void time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row);

/* The same with a stream for each system, for a batch of up to LOOP_MOST_STREAMS. */
enum { LOOP_MOST_STREAMS = 16 };
void time_side_by_side(struct trial *trial, struct bench_row *row);

/* A loop over them on one stream, which is the first peer, and on several. */
void time_loops(struct trial *trial, struct bench_row *row);

#endif
