/* The backward error, worked out on the host with none of the library's code. */
#ifndef GPUSOLVE_CLI_SELFTEST_RESIDUAL_H
#define GPUSOLVE_CLI_SELFTEST_RESIDUAL_H

#include <gpusolve.h>

enum { RESIDUAL_MOST_COLUMNS = 8 };

/* The worst |b - op(A) x|_i / (|op(A)_i|_1 |x|_inf + |b_i|) over all systems, rows and
 * columns; infinity if x is not finite. Every ld and stride must be given. It is meant for data of
 * moderate size: squares must not overflow. A triangle stands for a Hermitian A. Without b, X is an
 * inverse, of which the first and last columns and some between them are measured. */
double residual_worst(const gpusolve_batch *batch, gpusolve_layout layout,
                      gpusolve_transpose transpose, gpusolve_triangle triangle, int threads);

#endif
