#include "cli/tally.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

void tally_init(struct tally *tally)
{
    memset(tally, 0, sizeof *tally);
    tally->worst_backward_error = NAN;
    tally->worst_rcond = NAN;
}

static bool comes_before(const struct flagged *a, const struct flagged *b)
{
    return a->entry != b->entry ? a->entry < b->entry : a->member < b->member;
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

static void keep_worst(struct tally *tally, double backward_error, double rcond)
{
    if (backward_error > tally->worst_backward_error || isnan(tally->worst_backward_error))
        tally->worst_backward_error = backward_error;
    if (rcond < tally->worst_rcond || isnan(tally->worst_rcond))
        tally->worst_rcond = rcond;
}

void tally_add(struct tally *tally, gpusolve_type type, int64_t entry, int64_t first, int64_t count,
               const gpusolve_result *results)
{
    tally->systems += count;
    tally->types |= 1U << type;
    for (int64_t i = 0; i < count; i++) {
        tally->counts[results[i].status]++;
        tally->refined += results[i].refinements > 0;
        keep_worst(tally, results[i].backward_error, results[i].rcond);
        if (results[i].status >= GPUSOLVE_ILL_CONDITIONED)
            list_flagged(tally, &(struct flagged){entry, first + i, results[i]});
    }
}

void tally_merge(struct tally *tally, const struct tally *other)
{
    tally->systems += other->systems;
    tally->refined += other->refined;
    tally->types |= other->types;
    for (int status = 0; status < STATUS_COUNT; status++)
        tally->counts[status] += other->counts[status];
    keep_worst(tally, other->worst_backward_error, other->worst_rcond);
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
