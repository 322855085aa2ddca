#include "cli/solve/load_balance.h"

#include <stdlib.h>

struct ranked {
    double cost;
    int64_t entry;
};

static int dearest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

static int least_loaded(const double *loads, int ranks)
{
    int least = 0;
    for (int rank = 1; rank < ranks; rank++)
        if (loads[rank] < loads[least])
            least = rank;
    return least;
}

/* Longest processing time first, which comes within 4/3 of the best schedule. */
bool load_balance(struct load *entries, int64_t count, int ranks)
{
    struct ranked *order = calloc((size_t)count, sizeof *order);
    double *loads = calloc((size_t)ranks, sizeof *loads);
    bool allocated = order && loads;
    if (allocated) {
        double total = 0;
        for (int64_t i = 0; i < count; i++) {
            order[i] = (struct ranked){entries[i].cost, i};
            total += entries[i].cost;
        }
        qsort(order, (size_t)count, sizeof *order, dearest_first);
        for (int64_t i = 0; i < count; i++) {
            struct load *entry = &entries[order[i].entry];
            if (entry->can_split && entry->cost > total / ranks) {
                entry->owner = OWNER_ALL;
            } else {
                entry->owner = least_loaded(loads, ranks);
                loads[entry->owner] += entry->cost;
            }
        }
    }
    free(order);
    free(loads);
    return allocated;
}
