/* Shares the entries of a list among ranks by cost. Pure, so every rank finds the same answer. */
#ifndef GPUSOLVE_CLI_SOLVE_LOAD_BALANCE_H
#define GPUSOLVE_CLI_SOLVE_LOAD_BALANCE_H

#include <stdbool.h>
#include <stdint.h>

enum { OWNER_ALL = -1 };

struct load {
    double cost;
    bool can_split;
    int owner; /* the answer: a rank, or OWNER_ALL for an entry that outweighs a fair share */
};

/* False if memory ran out. */
bool load_balance(struct load *entries, int64_t count, int ranks);

#endif
