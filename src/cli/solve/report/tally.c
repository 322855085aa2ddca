#include "cli/solve/report/tally.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/integer.h"

struct result_row result_row_of(const struct result_block *block, int64_t index)
{
    const gpusolve_result *result = &block->results[index];
    struct result_row row = {result->status,
                             {result->refinements},
                             result->backward_error,
                             result->rcond,
                             block->errors[index]};
    if (row.status == GPUSOLVE_NOT_POSITIVE_DEFINITE)
        row.pivot = block->pivots[index];
    return row;
}

gpusolve_result result_of_row(const struct result_row *row)
{
    int32_t refinements = row->status == GPUSOLVE_NOT_POSITIVE_DEFINITE ? 0 : row->refinements;
    return (gpusolve_result){row->status, refinements, row->backward_error, row->rcond};
}

void tally_init(struct tally *tally)
{
    memset(tally, 0, offsetof(struct tally, flagged));
    tally->worst_backward_error = tally->worst_rcond = tally->worst_error = NAN;
}

int flagged_compare(const void *left, const void *right)
{
    const struct flagged *a = left, *b = right;
    int64_t order = a->entry != b->entry ? a->entry - b->entry : a->member - b->member;
    return (order > 0) - (order < 0);
}

static int gravity(const struct flagged *system)
{
    return system->row.status == GPUSOLVE_NON_FINITE ? STATUS_COUNT : system->row.status;
}

static bool comes_before(const struct flagged *a, const struct flagged *b)
{
    return gravity(a) != gravity(b) ? gravity(a) > gravity(b) : flagged_compare(a, b) < 0;
}

static void list_flagged(struct tally *tally, const struct flagged *system)
{
    int place = tally->listed;
    while (place > 0 && comes_before(system, &tally->flagged[place - 1]))
        place--;
    if (place == FLAGGED_CAP)
        return;
    if (tally->listed < FLAGGED_CAP)
        tally->listed++;
    memmove(&tally->flagged[place + 1], &tally->flagged[place],
            (size_t)(tally->listed - 1 - place) * sizeof *system);
    tally->flagged[place] = *system;
}

/* fmax and fmin pass over NaN, which is what was not measured. */
static void keep_worst(struct tally *tally, double backward_error, double rcond, double error)
{
    tally->worst_backward_error = fmax(tally->worst_backward_error, backward_error);
    tally->worst_rcond = fmin(tally->worst_rcond, rcond);
    tally->worst_error = fmax(tally->worst_error, error);
}

/* Call it before the system is counted. */
static void keep_first(struct tally *tally, const struct flagged *system)
{
    int status = system->row.status;
    if (tally->counts[status] == 0 || flagged_compare(system, &tally->first[status]) < 0)
        tally->first[status] = *system;
}

/* Call it before the systems are counted. */
static void widen(struct tally *tally, struct range n, struct range nrhs, unsigned types)
{
    if (tally->systems > 0) {
        n = (struct range){smaller(n.least, tally->n.least), larger(n.most, tally->n.most)};
        nrhs = (struct range){smaller(nrhs.least, tally->nrhs.least),
                              larger(nrhs.most, tally->nrhs.most)};
    }
    tally->n = n;
    tally->nrhs = nrhs;
    tally->types |= types;
}

void tally_add(struct tally *tally, const struct result_block *block)
{
    if (block->count > 0)
        widen(tally, (struct range){block->n, block->n}, (struct range){block->nrhs, block->nrhs},
              1U << block->type);
    tally->systems += block->count;
    for (int64_t i = 0; i < block->count; i++) {
        const gpusolve_result *result = &block->results[i];
        if (result->status >= GPUSOLVE_ILL_CONDITIONED) {
            struct flagged system = {.entry = block->entry,
                                     .member = block->first + i,
                                     .n = block->n,
                                     .nrhs = block->nrhs,
                                     .type = block->type,
                                     .row = result_row_of(block, i)};
            keep_first(tally, &system);
            list_flagged(tally, &system);
        }
        tally->counts[result->status]++;
        tally->refined += result->refinements > 0;
        keep_worst(tally, result->backward_error, result->rcond, block->errors[i]);
    }
}

void tally_merge(struct tally *tally, const struct tally *other)
{
    if (other->systems > 0)
        widen(tally, other->n, other->nrhs, other->types);
    tally->systems += other->systems;
    tally->refined += other->refined;
    for (int status = 0; status < STATUS_COUNT; status++) {
        if (status >= GPUSOLVE_ILL_CONDITIONED && other->counts[status] > 0)
            keep_first(tally, &other->first[status]);
        tally->counts[status] += other->counts[status];
    }
    keep_worst(tally, other->worst_backward_error, other->worst_rcond, other->worst_error);
    for (int i = 0; i < other->listed; i++)
        list_flagged(tally, &other->flagged[i]);
}

int64_t tally_at_least(const struct tally *tally, gpusolve_status status)
{
    int64_t systems = 0;
    for (int worse = (int)status; worse < STATUS_COUNT; worse++)
        systems += tally->counts[worse];
    return systems;
}
