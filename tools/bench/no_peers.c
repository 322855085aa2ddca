/* A slim build has no vendor engine, so it never asks for these. */
#include "bench/peers.h"

#include <stdlib.h>

void time_batched(struct trial *trial, struct bench_row *row)
{
    (void)trial, (void)row;
    abort();
}

double time_product(const struct trial *trial)
{
    (void)trial;
    abort();
}

void time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row)
{
    (void)trial, (void)in_graph, (void)row;
    abort();
}

void time_side_by_side(struct trial *trial, struct bench_row *row)
{
    (void)trial, (void)row;
    abort();
}

void time_loops(struct trial *trial, struct bench_row *row)
{
    (void)trial, (void)row;
    abort();
}
