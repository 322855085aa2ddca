/* One call's work, as the back ends receive it: checked, and with every default filled in. */
#ifndef GPUSOLVE_BACKEND_JOB_H
#define GPUSOLVE_BACKEND_JOB_H

#include <stdbool.h>

#include <gpusolve.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One matrix a system; data is NULL where the call has none. */
struct operand {
    void *data;
    int64_t ld, stride;
};

struct job {
    gpusolve_type type;
    int64_t n, nrhs, count;
    struct operand a, b, x, lu;
    int32_t *pivots;
    gpusolve_result *results;
    gpusolve_engine engine;
    gpusolve_transpose transpose; /* only when factored */
    bool factored;                /* lu and pivots are inputs; otherwise outputs, if present */
    bool row_major, check, refine, equilibrate, overwrite;
    void *stream;
};

bool job_is_single(const struct job *job);
bool job_keeps_factors(const struct job *job);

/* Elements in a row (row-major) or a column of an n x `columns` matrix, and how many there are. */
int64_t job_line_length(const struct job *job, int64_t columns);
int64_t job_line_count(const struct job *job, int64_t columns);

/* The operand with a zero ld or stride replaced by the packed one. */
struct operand job_operand(const struct job *job, const void *data, int64_t ld, int64_t stride,
                           int64_t columns);

struct job job_slice(const struct job *job, int64_t first, int64_t count);

/* Member `index` of a mixed batch whose type, options and results are in `common`. */
struct job job_member(const struct job *common, const gpusolve_system *systems, int64_t index);

#ifdef __cplusplus
}
#endif

#endif
