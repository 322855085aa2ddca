/* Test data and an error measure on the device. They share no code with the solver's checks. */
#ifndef GPUSOLVE_BENCH_KERNELS_H
#define GPUSOLVE_BENCH_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#include <cuda_runtime_api.h>
#include <gpusolve_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `count` real numbers, uniform in [-1, 1); the same seed gives the same numbers. */
cudaError_t launch_fill_uniform(cudaStream_t stream, void *data, bool is_single, int64_t count,
                                uint64_t seed);

/* Makes one row nearly repeat another in `chosen` of `count` packed matrices, scattered among them.
 * An element is `parts` doubles, and n is at least 2. */
cudaError_t launch_repeat_rows(cudaStream_t stream, double *a, int64_t parts, bool is_row_major,
                               int64_t n, int64_t count, int64_t chosen);

/* to = scale * from + shift, where a NULL `from` is zeros. */
cudaError_t launch_scale_and_shift(cudaStream_t stream, double *to, const double *from,
                                   int64_t count, double scale, double shift);

/* pointers[i] = data + i * stride bytes. */
cudaError_t launch_fill_pointers(cudaStream_t stream, void **pointers, int64_t count, void *data,
                                 int64_t stride);

/* One system with packed arrays, and the largest backward error that is right for its size. */
struct member {
    int64_t n;
    const void *a, *b, *x;
    double bound;
};

struct answers {
    bool is_single, is_complex, is_row_major;
    int64_t nrhs, count;
    struct member first;          /* the others follow it in each array */
    const struct member *members; /* or, for many sizes, these; first.n is then the largest */
    const int32_t *statuses;      /* optional, `status_step` apart */
    int32_t status_step, singular;
};

/* Mirrors the lower triangle of each column-major A. `is_definite` also gives it a diagonal that
 * outweighs entries in [-1, 1). */
cudaError_t launch_make_hermitian(cudaStream_t stream, const struct answers *systems,
                                  bool is_definite);

/* A dense Hermitian matrix whose singular values lie evenly, by their logarithms, from 1 down to
 * 1 / condition. Unless it is definite, its eigenvalues have random signs. An element is `parts`
 * doubles, and `scratch` holds 3 n doubles. */
cudaError_t launch_fill_conditioned(cudaStream_t stream, double *a, int64_t parts, int64_t n,
                                    double condition, bool is_definite, uint64_t seed,
                                    double *scratch);

/* `count` packed identities, whose elements are `parts` real numbers. */
cudaError_t launch_fill_identities(cudaStream_t stream, void *data, bool is_single, int64_t parts,
                                   int64_t n, int64_t count);

struct error_totals {
    double worst;
    unsigned singular;   /* systems with that status, which are not measured */
    unsigned inaccurate; /* 1 if a system misses its bound */
};

/* Raises totals->worst to the largest |b - Ax|_i / (|A_i|_1 |x|_inf + |b_i|) over rows and
 * columns. All arrays are in device memory. */
cudaError_t launch_measure_error(cudaStream_t stream, const struct answers *answers,
                                 struct error_totals *totals);

/* Sets totals->inaccurate where a system's sign and logarithm are further from those of its packed
 * factors than its rcond explains. Cholesky's factors have no pivots. */
cudaError_t launch_compare_logdets(cudaStream_t stream, const struct answers *systems,
                                   const void *logdets, const void *factors, const int32_t *pivots,
                                   const gpusolve_result *results, struct error_totals *totals);

#ifdef __cplusplus
}
#endif

#endif
