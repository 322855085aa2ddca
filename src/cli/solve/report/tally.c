#include "cli/solve/report/tally.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/integer.h"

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

static bool comes_before(const struct flagged *a, const struct flagged *b)
{
    return a->result.status != b->result.status ? a->result.status > b->result.status
                                                : flagged_compare(a, b) < 0;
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
    int status = system->result.status;
    if (tally->counts[status] == 0 || flagged_compare(system, &tally->first[status]) < 0)
        tally->first[status] = *system;
}

static void widen(struct range *range, struct range other)
{
    if (range->most == 0)
        *range = other;
    else if (other.most > 0)
        *range =
            (struct range){smaller(range->least, other.least), larger(range->most, other.most)};
}

void tally_add(struct tally *tally, const struct result_block *block)
{
    tally->systems += block->count;
    tally->types |= 1U << block->type;
    widen(&tally->n, (struct range){block->n, block->n});
    widen(&tally->nrhs, (struct range){block->nrhs, block->nrhs});
    for (int64_t i = 0; i < block->count; i++) {
        const gpusolve_result *result = &block->results[i];
        if (result->status >= GPUSOLVE_ILL_CONDITIONED) {
            struct flagged system = {.entry = block->entry,
                                     .member = block->first + i,
                                     .n = block->n,
                                     .nrhs = block->nrhs,
                                     .type = block->type,
                                     .result = *result,
                                     .error = block->errors[i]};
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
    tally->systems += other->systems;
    tally->refined += other->refined;
    tally->types |= other->types;
    widen(&tally->n, other->n);
    widen(&tally->nrhs, other->nrhs);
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
