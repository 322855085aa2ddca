/* In place of bench_vendor.c in a slim build, where the suites skip their peers. */
#include "bench/peers.h"

#include "backend/cuda/linkage.h"

static gpusolve_error refuse(void)
{
    return linkage_refuse_vendor(gpusolve_get_build_info(), &(gpusolve_info){0});
}

gpusolve_error time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row)
{
    (void)trial, (void)in_graph, (void)row;
    return refuse();
}

gpusolve_error time_loops(struct trial *trial, struct bench_row *row)
{
    (void)trial, (void)row;
    return refuse();
}
