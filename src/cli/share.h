/* Shares the entries of a list among ranks by cost. Pure, so every rank finds the same answer. */
#ifndef GPUSOLVE_CLI_SHARE_H
#define GPUSOLVE_CLI_SHARE_H

#include <stdbool.h>
#include <stdint.h>

enum { OWNER_ALL = -1 };

struct share {
    double cost;
    bool can_split;
    int owner; /* the answer: a rank, or OWNER_ALL for an entry that outweighs a fair share */
};

/* False if memory ran out. */
bool share_entries(struct share *entries, int64_t count, int ranks);

#endif
