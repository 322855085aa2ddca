#include "cli/solve/group.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/solve/shared_matrix.h"

/* A piece with so many systems fills a GPU by itself. */
enum { AMPLE_SYSTEMS = 256 };
#define LARGEST_GROUPED (64 * MEBIBYTE)

/* A pipe might keep the rest of its group waiting for ever. */
bool group_takes(const struct problem *problem)
{
    const struct shapes *shapes = &problem->shapes;
    return problem->is_regular && !shapes->shares_a && shapes->piece_systems < AMPLE_SYSTEMS &&
           shapes_piece_layout(shapes).size <= LARGEST_GROUPED / shapes->pieces;
}

static gpusolve_task task_of(const struct shapes *shapes)
{
    return shapes->goal.task == TASK_INV ? GPUSOLVE_TASK_INVERT : GPUSOLVE_TASK_SOLVE;
}

bool piece_solve(struct worker *worker, const struct piece *piece, struct failure *failure)
{
    const struct shapes *shapes = &piece->problem->shapes;
    gpusolve_problem call = {.task = task_of(shapes),
                             .type = shapes->type,
                             .n = shapes->n,
                             .nrhs = shapes->nrhs,
                             .count = piece->count,
                             .a.data = piece->a,
                             .b.data = piece->b,
                             .x.data = piece->x,
                             .results = piece->results,
                             .error_estimates = piece->errors,
                             .info = piece->pivots,
                             .logdets = piece->logdets};
    return piece->a ? worker_run(worker, call, failure)
                    : shared_matrix_solve(worker, piece, failure);
}

static gpusolve_system member_of(const struct piece *piece, int64_t index)
{
    const struct shapes *shapes = &piece->problem->shapes;
    int64_t offset = shapes_x_bytes(shapes, index);
    return (gpusolve_system){.n = shapes->n,
                             .nrhs = shapes->nrhs,
                             .a = (char *)piece->a + shapes_bytes(shapes, OPERAND_A, index),
                             .b = piece->b ? (char *)piece->b + offset : NULL,
                             .x = piece->x ? (char *)piece->x + offset : NULL};
}

static void take_answers(const struct piece *piece, const gpusolve_problem *call, int64_t first)
{
    const struct shapes *shapes = &piece->problem->shapes;
    size_t count = (size_t)piece->count;
    memcpy(piece->results, call->results + first, count * sizeof *piece->results);
    memcpy(piece->errors, call->error_estimates + first, count * sizeof *piece->errors);
    if (call->info)
        memcpy(piece->pivots, call->info + first, count * sizeof *piece->pivots);
    if (call->logdets)
        memcpy(piece->logdets, (char *)call->logdets + shapes_logdet_bytes(shapes, first),
               (size_t)shapes_logdet_bytes(shapes, piece->count));
}

static bool solve_together(struct worker *worker, const struct piece *const *pieces, int count,
                           struct failure *failure)
{
    const struct shapes *shapes = &pieces[0]->problem->shapes;
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += pieces[i]->count;
    size_t room = (size_t)larger(total, 1);
    gpusolve_system *systems = calloc(room, sizeof *systems);
    gpusolve_result *results = calloc(room, sizeof *results);
    double *errors = calloc(room, sizeof *errors);
    int32_t *pivots = calloc(room, sizeof *pivots);
    void *logdets = calloc(room, (size_t)shapes_logdet_bytes(shapes, 1));
    gpusolve_problem call = {.task = task_of(shapes),
                             .type = shapes->type,
                             .count = total,
                             .systems = systems,
                             .results = results,
                             .error_estimates = errors,
                             .info = pieces[0]->pivots ? pivots : NULL,
                             .logdets = pieces[0]->logdets ? logdets : NULL};
    bool solved = false;
    if (systems && results && errors && pivots && logdets) {
        gpusolve_system *system = systems;
        for (int i = 0; i < count; i++)
            for (int64_t member = 0; member < pieces[i]->count; member++)
                *system++ = member_of(pieces[i], member);
        solved = worker_run(worker, call, failure);
    } else {
        fail_memory(failure);
    }
    for (int64_t i = 0, first = 0; solved && i < count; first += pieces[i++]->count)
        take_answers(pieces[i], &call, first);
    free(logdets);
    free(pivots);
    free(errors);
    free(systems);
    free(results);
    return solved;
}

/* The library's errors are those of an x without columns, and would pass for the determinant's. */
static void drop_errors_of_x(const struct piece *piece)
{
    for (int64_t i = 0; i < piece->count; i++) {
        piece->errors[i] = NAN;
        if (piece->results[i].backward_error == 0)
            piece->results[i].backward_error = NAN;
    }
}

bool group_solve(struct worker *worker, const struct piece *const *pieces, int count,
                 struct failure *failure)
{
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
        const struct piece *alike[GROUP_PIECES];
        int found = 0;
        for (int i = 0; i < count; i++)
            if (pieces[i]->problem->shapes.type == type)
                alike[found++] = pieces[i];
        if (found == 0 || (found == 1 ? piece_solve(worker, alike[0], failure)
                                      : solve_together(worker, alike, found, failure)))
            continue;
        bool has_others = alike[0]->problem != alike[found - 1]->problem;
        failure_prefix(failure, "%s%s", alike[0]->problem->paths[OPERAND_A],
                       has_others ? " and the lines solved with it" : "");
        return false;
    }
    for (int i = 0; i < count; i++)
        if (pieces[i]->problem->shapes.goal.task == TASK_LOGDET)
            drop_errors_of_x(pieces[i]);
    return true;
}
