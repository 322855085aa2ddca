/* The calls of cuSOLVER that only the benchmarks make: getrf and getrs on each system of a trial,
 * with handles and workspaces made ahead. Each fills in the row's peer. */
#ifndef GPUSOLVE_CLI_BENCH_VENDOR_H
#define GPUSOLVE_CLI_BENCH_VENDOR_H

#include "bench/trial.h"

/* Its two interfaces, directly or in a graph. The faster is the peer. */
gpusolve_error time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row);

/* A loop on one stream, which is the peer, and on several. */
gpusolve_error time_loops(struct trial *trial, struct bench_row *row);

#endif
