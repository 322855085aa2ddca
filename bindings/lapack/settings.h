/* The drop-in's variables, which are read at the first call. */
#ifndef GPUSOLVE_LAPACK_SETTINGS_H
#define GPUSOLVE_LAPACK_SETTINGS_H

#include <stdbool.h>

#include <gpusolve.h>

struct settings {
    int64_t min_n;
    /* A solve from factors with fewer right-hand sides than min_nrhs needs this size instead. */
    int64_t min_n_for_few, min_nrhs;
    gpusolve_backend backend;
    bool reports;
};

const struct settings *settings_get(void);

#endif
