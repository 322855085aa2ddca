#include "cli/solve/group.h"

#include <stdlib.h>
#include <string.h>

/* A piece with so many systems fills a GPU by itself. */
enum { AMPLE_SYSTEMS = 256 };
#define LARGEST_GROUPED (64 * MEBIBYTE)

/* A pipe might keep the rest of its group waiting for ever. */
bool group_takes(const struct problem *problem)
{
    const struct shapes *shapes = &problem->shapes;
    return problem->is_regular && shapes->piece_systems < AMPLE_SYSTEMS &&
           shapes_piece_layout(shapes).size <= LARGEST_GROUPED / shapes->pieces;
}

static bool solve_alone(struct worker *worker, const struct piece *piece, struct failure *failure)
{
    const struct shapes *shapes = &piece->problem->shapes;
    gpusolve_batch batch = {
        .size = sizeof batch,
        .type = shapes->type,
        .n = shapes->n,
        .nrhs = shapes->nrhs,
        .count = piece->count,
        .a = piece->a,
        .b = piece->b,
        .x = piece->x,
    };
    return worker_solve(worker, &batch, piece->results, piece->errors, failure);
}

static gpusolve_system member_of(const struct piece *piece, int64_t index)
{
    const struct shapes *shapes = &piece->problem->shapes;
    int64_t matrix_bytes = shapes->n * shapes->n * (int64_t)gpusolve_type_size(shapes->type);
    int64_t offset = shapes_x_bytes(shapes, index);
    return (gpusolve_system){.n = shapes->n,
                             .nrhs = shapes->nrhs,
                             .a = (char *)piece->a + index * matrix_bytes,
                             .b = (char *)piece->b + offset,
                             .x = (char *)piece->x + offset};
}

static bool solve_together(struct worker *worker, const struct piece *const *pieces, int count,
                           struct failure *failure)
{
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += pieces[i]->count;
    gpusolve_system *systems = calloc((size_t)larger(total, 1), sizeof *systems);
    gpusolve_result *results = calloc((size_t)larger(total, 1), sizeof *results);
    double *errors = calloc((size_t)larger(total, 1), sizeof *errors);
    bool solved = false;
    if (systems && results && errors) {
        gpusolve_system *system = systems;
        for (int i = 0; i < count; i++)
            for (int64_t member = 0; member < pieces[i]->count; member++)
                *system++ = member_of(pieces[i], member);
        solved = worker_solve_mixed(worker, pieces[0]->problem->shapes.type, total, systems,
                                    results, errors, failure);
    } else {
        fail_memory(failure);
    }
    for (int64_t i = 0, first = 0; solved && i < count; first += pieces[i++]->count) {
        memcpy(pieces[i]->results, results + first, (size_t)pieces[i]->count * sizeof *results);
        memcpy(pieces[i]->errors, errors + first, (size_t)pieces[i]->count * sizeof *errors);
    }
    free(errors);
    free(systems);
    free(results);
    return solved;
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
        if (found == 0 || (found == 1 ? solve_alone(worker, alike[0], failure)
                                      : solve_together(worker, alike, found, failure)))
            continue;
        bool has_others = alike[0]->problem != alike[found - 1]->problem;
        failure_prefix(failure, "%s%s", alike[0]->problem->paths[OPERAND_A],
                       has_others ? " and the lines solved with it" : "");
        return false;
    }
    return true;
}
