/* One call's work, as the back ends receive it: checked, and with every default filled in. */
#ifndef GPUSOLVE_PROBLEM_PROBLEM_H
#define GPUSOLVE_PROBLEM_PROBLEM_H

#include <gpusolve.h>

#include "common/type.h"
#include "problem/operand.h"
#include "problem/rules.h"

/* Pivots and the vendors' sizes are 32-bit; n is bounded so that sums of n * n terms fit 64. */
#define PROBLEM_LARGEST_N (INT64_C(1) << 24)
#define PROBLEM_LARGEST_NRHS INT64_C(2147483647)

enum graphs { GRAPHS_AUTO, GRAPHS_ON, GRAPHS_OFF };

/* From ROLE_RESULTS on they tell how each system ended. */
enum role {
    ROLE_A,
    ROLE_B,
    ROLE_X,
    ROLE_FACTORS,
    ROLE_PIVOTS,
    ROLE_RESULTS,
    ROLE_ERRORS,
    ROLE_INFO,
    ROLE_LOGDETS,
    ROLE_FACTORS_USED,
    ROLES
};

struct problem {
    /* These say what is done. They are compared and hashed as bytes, so they leave no gap. */
    int64_t n, nrhs, count;
    gpusolve_type type;
    gpusolve_task task;
    gpusolve_engine engine;
    gpusolve_transpose transpose;
    uint8_t method; /* a gpusolve_method */
    bool check, refine, equilibrate, overwrite;
    bool screens;   /* a system that passes the screen is not examined */
    bool as_lapack; /* for the drop-in; see api/as_lapack.h */
    /* A gpusolve_factor_type. Unless it is SAME, the problem is in double precision, is screened,
     * and gives only x. Of mixed sizes, a member without right-hand sides is SAME. */
    uint8_t factor_type;

    bool is_planned;  /* its arrays may be exchanged later */
    bool is_captured; /* its kernels become nodes of the caller's graph */
    bool is_private;  /* its factors' array is ours, both triangles of it, and holds A */
    enum graphs graphs;
    void *stream;
    union {
        struct {
            struct operand a, b, x, factors, pivots, results, errors, info, logdets, factors_used;
        };
        struct operand operands[ROLES];
    };
    /* Of mixed sizes, or else NULL. It replaces n and nrhs, and a, b and x but for their layouts.
     */
    const gpusolve_system *systems;
};

static inline bool problem_is_factored(const struct problem *problem)
{
    return problem->task == GPUSOLVE_TASK_SOLVE_FACTORED;
}

/* Then nrhs is n, and b has no array: it stands for the identity. */
static inline bool problem_inverts(const struct problem *problem)
{
    return problem->task == GPUSOLVE_TASK_INVERT;
}

/* Then the rows are never scaled, and the factors are one triangle with no pivots. */
static inline bool problem_is_hermitian(const struct problem *problem)
{
    return problem->method == GPUSOLVE_CHOLESKY;
}

static inline bool problem_keeps_factors(const struct problem *problem)
{
    return problem->factors.data && !problem_is_factored(problem);
}

/* Whether a system that ended so leaves the caller's arrays as they were. */
static inline bool problem_spares_arrays(const struct problem *problem, int32_t status)
{
    return problem->as_lapack && status >= GPUSOLVE_SINGULAR;
}

/* Whether the checks weigh the columns. Those of a transpose are the rows of A. */
static inline bool problem_balances_columns(const struct problem *problem)
{
    return problem->equilibrate || problem->transpose != GPUSOLVE_NO_TRANSPOSE;
}

static inline bool problem_reads(const struct problem *problem, enum role role)
{
    return role <= ROLE_B ||
           ((role == ROLE_FACTORS || role == ROLE_PIVOTS) && problem_is_factored(problem));
}

static inline struct outputs problem_outputs(const struct problem *problem)
{
    return (struct outputs){problem->results.data, problem->errors.data, problem->info.data,
                            problem->logdets.data, problem->factors_used.data};
}

/* As the public header spells it. */
const char *role_name(enum role role);

/* Gives an operand the shape of its role, and an array. Its layout, lookup and triangle stay. */
void problem_place(struct problem *problem, enum role role, const void *data, int64_t ld,
                   int64_t stride);

/* The caller's array in which a method may hold the factors while it works, or NULL. */
const struct operand *problem_workable(const struct problem *problem);

/* Of calls that differ only in where their arrays are. */
bool problem_same_shape(const struct problem *one, const struct problem *other);
uint64_t problem_shape_hash(const struct problem *problem);
bool problem_same_arrays(const struct problem *one, const struct problem *other);

/* Not for mixed sizes. */
struct problem problem_slice(const struct problem *problem, int64_t first, int64_t count);
struct problem problem_member(const struct problem *problem, int64_t index);

/* For a problem in host memory, where arrays of pointers can be followed. */
struct problem problem_host_member(const struct problem *problem, int64_t index);
gpusolve_error problem_check_host_pointers(const struct problem *problem);

/* One operand of that member, without the cost of the others. */
static inline struct matrix problem_host_matrix(const struct problem *problem, enum role role,
                                                int64_t index)
{
    if (problem->systems) {
        struct problem member = problem_member(problem, index);
        return operand_matrix(&member.operands[role]);
    }
    const struct operand *operand = &problem->operands[role];
    struct matrix matrix = operand_matrix(operand);
    matrix.data = operand->lookup == LOOKUP_POINTER
                      ? ((void **)operand->data)[index]
                      : (char *)operand->data + index * operand->stride * operand->element_bytes;
    return matrix;
}

#endif
