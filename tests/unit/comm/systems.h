/* Systems for the distributed solve's tests, which every rank holds whole. */
#ifndef TESTS_COMM_SYSTEMS_H
#define TESTS_COMM_SYSTEMS_H

#include "rig.h"

#include <complex.h>

struct system {
    gpusolve_type type;
    int64_t n, nrhs, block, gap;
    gpusolve_layout layout;
    uint64_t flags;
    bool is_on_device;
    void *a, *b, *x; /* whole, and packed */
    double estimate;
    int32_t info;
    int grid_rows; /* 0 for the native engine */
    gpusolve_method method;
    gpusolve_triangle triangle;
};

int64_t place(const struct system *s, int64_t ld, int64_t i, int64_t j);
int64_t ld_of(const struct system *s, int64_t columns);
double _Complex get(const struct system *s, const void *array, int64_t columns, int64_t i,
                    int64_t j);
void set_a(const struct system *s, int64_t i, int64_t j, double _Complex value);
void system_fill(struct system *s, uint64_t seed);
void system_free(struct system *s);

gpusolve_result solve(const struct rig *rig, struct system *s);
gpusolve_result solve_alone(const struct rig *rig, const struct system *s);
/* It frees the system. */
gpusolve_result check_like_one_rank(const struct rig *rig, struct system *s);
void check_nearly_singular(const struct rig *rig, gpusolve_type type, int grid_rows);

#endif
