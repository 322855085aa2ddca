/* Results folded into a fixed size. It holds no pointers, so ranks send it as bytes. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_TALLY_H
#define GPUSOLVE_CLI_SOLVE_REPORT_TALLY_H

#include <gpusolve.h>

enum { FLAGGED_CAP = 1000, STATUS_COUNT = GPUSOLVE_NOT_POSITIVE_DEFINITE + 1 };

/* Results of members first, first + 1, ... of one entry of the list. */
struct result_block {
    gpusolve_type type;
    int64_t n, nrhs, entry, first, count;
    const gpusolve_result *results;
    const double *errors;
    const int32_t *pivots; /* read only for systems that are not positive definite */
};

/* One system's, as files and messages hold it. */
struct result_row {
    int32_t status;
    union {
        int32_t refinements;
        int32_t pivot; /* of a system that is not positive definite, and so was not refined */
    };
    double backward_error, rcond, error;
};

struct result_row result_row_of(const struct result_block *block, int64_t index);
gpusolve_result result_of_row(const struct result_row *row);

struct flagged {
    int64_t entry, member; /* in the list, and in that entry's batch */
    int64_t n, nrhs;
    gpusolve_type type;
    struct result_row row;
};

struct range {
    int64_t least, most; /* 0 until there is a system */
};

struct tally {
    int64_t systems, refined, counts[STATUS_COUNT];
    struct flagged first[STATUS_COUNT];                    /* of each flagged status */
    double worst_backward_error, worst_rcond, worst_error; /* NaN until one is measured */
    struct range n, nrhs;
    unsigned types; /* bit 1 << type for each that was used */
    int listed;
    struct flagged flagged[FLAGGED_CAP]; /* the gravest first, and then in order */
};

void tally_init(struct tally *tally);
void tally_add(struct tally *tally, const struct result_block *block);

/* By entry and member, for qsort. */
int flagged_compare(const void *left, const void *right);

void tally_merge(struct tally *tally, const struct tally *other);

/* Systems with this status or one of a higher number. */
int64_t tally_at_least(const struct tally *tally, gpusolve_status status);

#endif
