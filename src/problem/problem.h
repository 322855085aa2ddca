/* One call's work, as the back ends receive it: checked, and with every default filled in. */
#ifndef GPUSOLVE_PROBLEM_PROBLEM_H
#define GPUSOLVE_PROBLEM_PROBLEM_H

#include <stdbool.h>

#include <gpusolve.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Pivots and the vendors' sizes are 32-bit; n is bounded so that sums of n * n terms fit 64. */
#define JOB_LARGEST_N (INT64_C(1) << 24)
#define JOB_LARGEST_NRHS INT64_C(2147483647)

/* One matrix a system; data is NULL where the call has none. */
struct operand {
    void *data;
    int64_t ld, stride;
};

enum graphs { GRAPHS_AUTO, GRAPHS_ON, GRAPHS_OFF };

struct job {
    gpusolve_type type;
    int64_t n, nrhs, count;
    struct operand a, b, x, lu;
    int32_t *pivots;
    gpusolve_result *results;
    double *errors; /* their estimates, or NULL */
    gpusolve_engine engine;
    gpusolve_transpose transpose; /* only when factored */
    bool factored;                /* lu and pivots are inputs; otherwise outputs, if present */
    bool row_major, check, refine, equilibrate, overwrite;
    bool is_planned;     /* its arrays may be exchanged later */
    bool lacks_clusters; /* of the GPU; its panels are then too slow for auto to choose */
    bool lacks_vendor;   /* this build has no cuSOLVER or cuBLAS for the GPU */
    enum graphs graphs;
    void *stream;
    struct recording *recording; /* the CUDA back end's, while it makes a graph */
};

bool job_is_single(const struct job *job);
bool job_keeps_factors(const struct job *job);
/* Whether the checks weigh the columns. Those of a transpose are the rows of A. */
bool job_balances_columns(const struct job *job);

/* Elements in a row (row-major) or a column of an n x `columns` matrix, and how many there are. */
int64_t job_line_length(const struct job *job, int64_t columns);
int64_t job_line_count(const struct job *job, int64_t columns);

/* The operand with a zero ld or stride replaced by the packed one. */
struct operand job_operand(const struct job *job, const void *data, int64_t ld, int64_t stride,
                           int64_t columns);

/* The type, the options and which arrays there are, as one number. */
int64_t job_options(const struct job *job);

/* Whether two calls differ only in where their arrays are. The systems are NULL if strided. */
bool job_same_shape(const struct job *one, const gpusolve_system *ones, const struct job *other,
                    const gpusolve_system *others);
bool job_same_arrays(const struct job *one, const struct job *other);
bool operand_is_same(const struct operand *one, const struct operand *other);

struct job job_slice(const struct job *job, int64_t first, int64_t count);

/* Member `index` of a mixed batch whose type, options and results are in `common`. */
struct job job_member(const struct job *common, const gpusolve_system *systems, int64_t index);

#ifdef __cplusplus
}
#endif

#endif
