/* Runs a check over the sizes at which kernels change, as a test for each class of them. */
#ifndef TESTS_LIBRARY_TASKS_SWEEP_H
#define TESTS_LIBRARY_TASKS_SWEEP_H

#include "members.h"
#include "reference.h"

#define FOR_EACH_METHOD(method)                                                                    \
    for (gpusolve_method method = GPUSOLVE_LU; (method) <= GPUSOLVE_CHOLESKY; (method)++)

enum size_class { SMALL_SIZES, MEDIUM_SIZES, LARGE_SIZES };

struct sweep {
    void (*check)(gpusolve_type type, int64_t n);
    enum size_class sizes;
    int64_t turn; /* differs from one check to the next, as do the types that a size then gets */
};

void run_sweep(void **state);

#define SWEEP(name, check, sizes)                                                                  \
    ((struct CMUnitTest){name, run_sweep, NULL, NULL, &(struct sweep){check, sizes, __LINE__}})
#define SWEEPS(prefix, check)                                                                      \
    SWEEP(prefix "_small_" #check, check, SMALL_SIZES),                                            \
        SWEEP(prefix "_medium_" #check, check, MEDIUM_SIZES),                                      \
        SWEEP(prefix "_large_" #check, check, LARGE_SIZES)

/* The CPU has few paths, so it gets a sample of the cases unless the run is a full one. */
bool takes_every_case(void);

/* Checks that every task shares. */

/* Calls, graphs, plans and captures, of which all but a plan with new arrays give the same bits. */
void try_every_way(struct job shape);
/* One call with members of n and of smaller sizes, some of them spoilt. */
void try_mixed_sizes(struct job shape);
/* More systems than the GPU keeps track of without a list, some of them spoilt. */
void try_many_systems(struct job shape);

#endif
