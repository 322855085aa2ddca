/* One A, B and X: the command line's files, or a line of a list. */
#ifndef GPUSOLVE_CLI_SOLVE_PROBLEM_H
#define GPUSOLVE_CLI_SOLVE_PROBLEM_H

#include "cli/solve/report/tally.h"
#include "cli/solve/shapes.h"

/* An A that all systems of a problem have. The solving thread factors it for the first piece. */
struct shared_matrix {
    char *a; /* and after it the factors and the pivots */
    bool is_factored;
    gpusolve_result result;
    int32_t pivot;
    double logdet[4]; /* room for two numbers of any type */
};

struct problem {
    const char *paths[OPERANDS]; /* a solve without B takes the row sums of A */
    const char *x_path;          /* NULL: stdout */
    int64_t entry, line;         /* line is 0 without a list */
    struct goal goal;
    struct io_options reading;
    bool is_muted;   /* someone else passes on the readers' notices */
    bool is_regular; /* its inputs are files, not pipes */

    /* Set by problem_open. */
    struct io_reader *readers[OPERANDS];
    struct io_stamp stamps[OPERANDS];
    uint64_t fingerprint; /* of a line's inputs, from before they were opened */
    char *notices;        /* the readers', a line each; or NULL */
    struct shapes shapes;

    /* Freed by problem_close. */
    char *held[OPERANDS]; /* all of an operand that repeats and can be read only once */
    struct shared_matrix shared;

    /* The pipeline's. */
    int64_t bytes_charged;         /* beside those of its pieces */
    int64_t pieces_read[OPERANDS]; /* for readers that need turns */
    int64_t pieces_filled;
    int fault_status; /* of a line that has failed, or 0 */
    char *fault;
};

/* Only these can be read twice, or by several ranks. */
bool problem_file_is_regular(const char *path);

/* Does nothing if it is open already. */
bool problem_open(struct problem *problem, struct failure *failure);
/* Closes the readers and drops their data. The rest stays until problem_free. */
void problem_close(struct problem *problem);
void problem_free(struct problem *problem);

/* The present versions of the inputs; see fingerprint.h. */
uint64_t problem_fingerprint(const struct problem *problem);

/* Fails if an input is no longer the version that was opened. It may have been closed. */
bool problem_check_unchanged(const struct problem *problem, struct failure *failure);

/* Slices, which hold whole rows of A or whole columns of B. */
bool problem_read_slices(const struct problem *problem, enum operand operand, int64_t first,
                         int64_t slices, void *data, struct failure *failure);

/* What the open problem holds for as long as it has pieces, in bytes. */
int64_t problem_held_bytes(const struct problem *problem);

/* A or B of `count` systems; of a shared A, just one. */
bool problem_read(struct problem *problem, enum operand operand, int64_t first, int64_t count,
                  void *data, struct failure *failure);

/* The A of a problem that has just one, on several threads where the file allows. */
bool problem_read_matrix(struct problem *problem, int threads, void *data,
                         _Atomic int64_t *rows_read, struct failure *failure);

struct result_block problem_block(const struct problem *problem, int64_t first, int64_t count,
                                  const gpusolve_result *results, const double *errors,
                                  const int32_t *pivots);

/* The B of `count` systems that have no file for it. */
void problem_sum_rows(const struct problem *problem, int64_t count, const void *a, void *b);

/* b = A 1 for `rows` packed rows of n elements, summed in double precision. */
void sum_rows(gpusolve_type type, int64_t rows, int64_t n, const void *a, void *b);

#endif
