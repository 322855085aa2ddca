/* Results folded into a fixed size. It holds no pointers, so ranks send it as bytes. */
#ifndef GPUSOLVE_CLI_TALLY_H
#define GPUSOLVE_CLI_TALLY_H

#include <gpusolve.h>

enum { FLAGGED_CAP = 1000, STATUS_COUNT = GPUSOLVE_NON_FINITE + 1 };

struct flagged {
    int64_t entry, member; /* in the list, and in that entry's batch */
    gpusolve_result result;
};

struct tally {
    int64_t systems, refined, counts[STATUS_COUNT];
    double worst_backward_error, worst_rcond; /* NaN until one is measured */
    unsigned types;                           /* bit 1 << type for each that was used */
    int listed;
    struct flagged flagged[FLAGGED_CAP]; /* the earliest, in order */
};

void tally_init(struct tally *tally);

/* Results of members first, first + 1, ... of one entry. */
void tally_add(struct tally *tally, gpusolve_type type, int64_t entry, int64_t first, int64_t count,
               const gpusolve_result *results);
void tally_merge(struct tally *tally, const struct tally *other);

/* Systems with this status or one that outranks it. */
int64_t tally_at_least(const struct tally *tally, gpusolve_status status);

#endif
