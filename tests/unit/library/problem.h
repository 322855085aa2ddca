/* Test systems in host memory, and checks of their answers that share no code with the library. */
#ifndef TESTS_LIBRARY_PROBLEM_H
#define TESTS_LIBRARY_PROBLEM_H

#include <complex.h>
#include <math.h>

#include "common/type.h"
#include "target.h"

/* Wide enough that no check overflows on entries near the ends of double's range. */
typedef long double _Complex number;

/* Gaps between lines and between systems hold NaNs, which must be neither used nor changed. */
enum { GAP_BYTE = 0xff };
struct matrices {
    char *data;
    size_t bytes;
    int64_t columns, ld, stride;
};

struct problem {
    gpusolve_type type;
    int64_t n, nrhs, count;
    int64_t gap; /* elements after each line and each system */
    gpusolve_layout layout;
    uint64_t flags;
    gpusolve_transpose transpose;
    bool keeps_factors, x_in_b, lu_in_a, withholds_a;
    bool in_a_crowd;           /* solve it as the last of its own copies, where that matters */
    gpusolve_context *context; /* NULL for the target's */
    char note[128];            /* more for the message of a failure */

    struct matrices a, b, x, lu;
    int32_t *pivots;
    gpusolve_result *results;
    double *errors;
};

enum call { CALL_SOLVE, CALL_FACTOR, CALL_SOLVE_FACTORED };

/* Filled with GAP_BYTE. A test_malloc block that a failed test leaves would end the whole run. */
void *allocate(size_t bytes);

void random_seed(uint64_t seed);
int64_t random_below(int64_t limit);
/* Uniform in [-1, 1), in both parts. */
number random_number(void);

double type_epsilon(gpusolve_type type);

struct matrices make_matrices(const struct problem *p, int64_t columns, bool random);

/* Allocates the arrays of `shape`, and fills A and B at random. nrhs and count default to 1. */
struct problem problem_make(struct problem shape);
void problem_free(struct problem *p);

void *element(const struct problem *p, const struct matrices *m, int64_t system, int64_t i,
              int64_t j);
number get(const struct problem *p, const struct matrices *m, int64_t system, int64_t i, int64_t j);
void set(const struct problem *p, const struct matrices *m, int64_t system, int64_t i, int64_t j,
         number value);
/* `rows` lists a real matrix row by row. */
void set_rows(const struct problem *p, const struct matrices *m, int64_t system,
              const double *rows);
void set_random(const struct problem *p, const struct matrices *m);
/* The identity, with Wilkinson's growth matrix of this order in its last rows and columns. */
void set_wilkinson(const struct problem *p, int64_t system, int64_t order);

/* The public descriptions, of the host arrays. */
gpusolve_batch problem_batch(const struct problem *p);
gpusolve_options problem_options(const struct problem *p);

/* Calls the library on the target with copies of A and B, and fails the test if it changes what it
 * must not. The outputs end in x, lu, pivots, results and errors, also when they were made in
 * place. */
gpusolve_error problem_try(struct problem *p, enum call call);
void problem_run(struct problem *p, enum call call);

/* On a GPU, a batch of small systems that fills the card has other kernels than a short one. From
 * so many systems it does, or 0 where the length makes no difference to this problem. */
int64_t problem_crowd(const struct problem *p);

/* Copies the first of so many equal parts over the others. */
void repeat_first(const struct matrices *m, int64_t parts);

/* Of op(A). */
number operator_entry(const struct problem *p, int64_t system, int64_t i, int64_t j);
/* The modulus, or infinity for a NaN. */
long double size_of(number z);

double true_backward_error(const struct problem *p, int64_t system);
/* With balanced rows, and if asked columns, from LAPACK's inverse. */
double true_rcond(const struct problem *p, int64_t system, bool balances_columns);

/* Fails the test with the problem's description unless the condition holds. */
#define expect(p, system, condition) expect_at(p, system, condition, #condition, __FILE__, __LINE__)
void expect_at(const struct problem *p, int64_t system, bool holds, const char *text,
               const char *file, int line);

/* Each error estimate agrees with its status. */
void expect_estimates(const struct problem *p);
/* The answer is within the bound, and the result says so truthfully. */
void expect_solved(const struct problem *p, int64_t system);
void expect_all_solved(const struct problem *p);
/* The system has this status, and NaN for x. */
void expect_unsolved(const struct problem *p, int64_t system, gpusolve_status status);
/* P A = L U, with multipliers as small as partial pivoting makes them. */
void expect_factors(const struct problem *p, int64_t system);
void expect_gaps_untouched(const struct problem *p, const struct matrices *m);

/* Makes the problem, solves it and expects all solved. */
void solve_and_check(struct problem shape);

#endif
