/* The calls of cuSOLVER and cuBLAS that only the benchmarks make. */
#ifndef GPUSOLVE_CLI_BENCH_VENDOR_H
#define GPUSOLVE_CLI_BENCH_VENDOR_H

#include "cli/bench_trial.h"

enum { LOOP_MOST_STREAMS = 16 };

/* cuSOLVER's getrf and getrs on each system of a trial, with handles and workspaces made ahead. */
struct loop;

/* `is_generic` takes Xgetrf, not Dgetrf and its like. Destroy *loop whatever this returns. */
gpusolve_error loop_create(struct loop **loop, const struct trial *trial, int streams,
                           bool is_generic);
void loop_destroy(struct loop *loop);

/* A contender's `run`, whose `own` is the loop. The trial's stream waits for the loop's others. */
gpusolve_error loop_run(const struct trial *trial, void *own);

/* Times cuSOLVER's two interfaces, directly or in a graph. The faster becomes the row's peer. */
gpusolve_error time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row);

/* The least time of a few products X = A B, where the trial has one system and nrhs is n. */
gpusolve_error time_matrix_product(const struct trial *trial, double *ms);

#endif
