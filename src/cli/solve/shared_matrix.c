#include "cli/solve/shared_matrix.h"

#include <stdlib.h>
#include <string.h>

#include "common/element.h"

/* Above this, a pass over A for each system takes far longer than one for all their columns. */
enum { LARGEST_APART_N = 32 };

/* Factors are those of A itself, so the library cannot keep them for an equilibrated one. */
static bool keeps_factors(const struct worker *worker)
{
    return !(worker->options.flags & GPUSOLVE_EQUILIBRATE);
}

static gpusolve_problem call_on_a(const struct problem *problem)
{
    return (gpusolve_problem){.type = problem->shapes.type,
                              .n = problem->shapes.n,
                              .count = 1,
                              .a = {.data = problem->shared.a, .lookup = GPUSOLVE_SHARED}};
}

static gpusolve_problem call_on_factors(const struct worker *worker, const struct problem *problem,
                                        gpusolve_task task)
{
    gpusolve_problem call = call_on_a(problem);
    if (!keeps_factors(worker))
        return call;
    call.task = task;
    call.factors.data = problem->shared.a + shapes_bytes(&problem->shapes, OPERAND_A, 1);
    call.factors.lookup = task == GPUSOLVE_TASK_FACTOR ? GPUSOLVE_STRIDED : GPUSOLVE_SHARED;
    call.pivots = (void *)(problem->shared.a + shapes_bytes(&problem->shapes, OPERAND_A, 2));
    return call;
}

static bool factor(struct worker *worker, struct problem *problem, struct failure *failure)
{
    struct shared_matrix *shared = &problem->shared;
    gpusolve_problem call = call_on_factors(worker, problem, GPUSOLVE_TASK_FACTOR);
    call.results = &shared->result;
    call.info = &shared->pivot;
    call.logdets = problem->goal.adds_logdets ? shared->logdet : NULL;
    shared->is_factored = shared->is_factored || worker_run(worker, call, failure);
    return shared->is_factored;
}

static bool has_finite_b(const struct piece *piece, int64_t system)
{
    const struct shapes *shapes = &piece->problem->shapes;
    int64_t elements = shapes->n * shapes->nrhs;
    for (int64_t i = 0; i < elements; i++)
        if (!element_is_finite(element_load(piece->b, shapes->type, system * elements + i)))
            return false;
    return true;
}

static const gpusolve_result NON_FINITE = {GPUSOLVE_NON_FINITE, 0, NAN, NAN};

static void fail_system(const struct piece *piece, int64_t system, gpusolve_result result)
{
    const struct shapes *shapes = &piece->problem->shapes;
    int64_t elements = shapes->n * shapes->nrhs;
    for (int64_t i = 0; i < elements; i++)
        element_store(piece->x, shapes->type, system * elements + i, (struct element){NAN, NAN});
    piece->results[system] = result;
    piece->errors[system] = NAN;
    if (piece->pivots)
        piece->pivots[system] = piece->problem->shared.pivot;
}

static bool solve_range(struct worker *worker, gpusolve_problem call, const struct piece *piece,
                        int64_t first, int64_t count, struct failure *failure)
{
    const struct shapes *shapes = &piece->problem->shapes;
    call.nrhs = shapes->nrhs;
    call.count = count;
    call.b.data = (char *)piece->b + shapes_x_bytes(shapes, first);
    call.x.data = (char *)piece->x + shapes_x_bytes(shapes, first);
    call.results = piece->results + first;
    call.error_estimates = piece->errors + first;
    call.info = piece->pivots ? piece->pivots + first : NULL;
    return worker_run(worker, call, failure);
}

static bool solve_apart(struct worker *worker, const struct piece *piece, struct failure *failure)
{
    const struct problem *problem = piece->problem;
    bool solved =
        solve_range(worker, call_on_factors(worker, problem, GPUSOLVE_TASK_SOLVE_FACTORED), piece,
                    0, piece->count, failure);
    if (!keeps_factors(worker) || problem->shared.result.status != GPUSOLVE_OK)
        return solved;
    /* Kept factors cannot hold rows whose scales differ by more than the type's range. */
    for (int64_t i = 0; solved && i < piece->count; i++)
        if (piece->results[i].status != GPUSOLVE_OK && has_finite_b(piece, i))
            solved = solve_range(worker, call_on_a(problem), piece, i, 1, failure);
    return solved;
}

/* From rows x columns blocks of `bytes` each to columns x rows. */
static void transpose(const char *from, int64_t rows, int64_t columns, int64_t bytes, char *to)
{
    enum { BAND = 32 };
    for (int64_t top = 0; top < rows; top += BAND)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = top; i < rows && i < top + BAND; i++)
                memcpy(to + (j * rows + i) * bytes, from + (i * columns + j) * bytes,
                       (size_t)bytes);
}

/* The promise is about each column, so where all together are ok, every system is. A flag says
 * nothing of any one system, unless A alone has earned it. */
static bool holds_for_each(const struct piece *piece, gpusolve_status status)
{
    return status <= GPUSOLVE_UNCHECKED ||
           (status == GPUSOLVE_ILL_CONDITIONED &&
            piece->problem->shared.result.status == GPUSOLVE_ILL_CONDITIONED);
}

/* Solves all columns of the piece as one system, with zeros for those of a B that is not finite. */
static bool solve_jointly(struct worker *worker, const struct piece *piece, struct failure *failure)
{
    const struct shapes *shapes = &piece->problem->shapes;
    int64_t row_bytes = shapes->nrhs * (int64_t)gpusolve_type_size(shapes->type);
    char *columns = malloc((size_t)shapes_x_bytes(shapes, piece->count));
    if (!columns)
        return solve_apart(worker, piece, failure);
    transpose(piece->b, piece->count, shapes->n, row_bytes, columns);
    for (int64_t i = 0; i < piece->count; i++)
        for (int64_t row = has_finite_b(piece, i) ? shapes->n : 0; row < shapes->n; row++)
            memset(columns + (row * piece->count + i) * row_bytes, 0, (size_t)row_bytes);

    gpusolve_result result = {0};
    double error = NAN;
    gpusolve_problem call = call_on_factors(worker, piece->problem, GPUSOLVE_TASK_SOLVE_FACTORED);
    call.nrhs = piece->count * shapes->nrhs;
    call.b.data = call.x.data = columns;
    call.results = &result;
    call.error_estimates = &error;
    bool has_run = worker_run(worker, call, failure);
    bool is_done = has_run && holds_for_each(piece, (gpusolve_status)result.status);
    if (is_done)
        transpose(columns, shapes->n, piece->count, row_bytes, piece->x);
    free(columns);
    for (int64_t i = 0; is_done && i < piece->count; i++) {
        piece->results[i] = result;
        piece->errors[i] = error;
        if (!has_finite_b(piece, i))
            fail_system(piece, i, NON_FINITE);
    }
    return is_done || (has_run && solve_apart(worker, piece, failure));
}

/* No residual vouches for a determinant, so what the factorisation found against it counts. */
static void add_logdets(const struct piece *piece)
{
    const struct shared_matrix *shared = &piece->problem->shared;
    int64_t each = shapes_logdet_bytes(&piece->problem->shapes, 1);
    for (int64_t i = 0; i < piece->count; i++) {
        gpusolve_result *result = &piece->results[i];
        memcpy((char *)piece->logdets + i * each, shared->logdet, (size_t)each);
        if (shared->result.status == GPUSOLVE_INACCURATE && result->status <= GPUSOLVE_INACCURATE) {
            result->status = GPUSOLVE_INACCURATE;
            result->backward_error = fmax(result->backward_error, shared->result.backward_error);
        }
    }
}

bool shared_matrix_solve(struct worker *worker, const struct piece *piece, struct failure *failure)
{
    struct problem *problem = piece->problem;
    struct work_record before = worker_record(worker);
    bool solved = factor(worker, problem, failure);
    if (solved && problem->shared.result.status >= GPUSOLVE_SINGULAR)
        for (int64_t i = 0; i < piece->count; i++)
            fail_system(piece, i, has_finite_b(piece, i) ? problem->shared.result : NON_FINITE);
    else if (solved && problem->shapes.n > LARGEST_APART_N)
        solved = solve_jointly(worker, piece, failure);
    else if (solved)
        solved = solve_apart(worker, piece, failure);
    if (solved && piece->logdets)
        add_logdets(piece);
    worker_recount(worker, &before, solved ? piece->count : 0);
    return solved;
}
