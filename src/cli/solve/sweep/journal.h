/* The record of a list's finished lines, for --resume.
 *
 * The journal is a folder. Each process appends to a file of its own there, so it needs no locks
 * and suits any number of ranks. A line is recorded after its X is in place, under a key made of
 * the options and the versions of A, B and X. Whatever is lost or damaged is only solved again. */
#ifndef GPUSOLVE_CLI_SOLVE_SWEEP_JOURNAL_H
#define GPUSOLVE_CLI_SOLVE_SWEEP_JOURNAL_H

#include <dirent.h>
#include <stdio.h>

#include "cli/solve/problem.h"
#include "cli/solve/request.h"

struct journal {
    char *folder; /* NULL if none is kept */
    const struct request *request;
    uint64_t options;

    FILE *file; /* this process's, from its first line on */
    off_t record_start;
    uint64_t checksum;

    struct dirent **older; /* the files of earlier runs; NULL for one that is still needed */
    int older_count;
};

/* Makes nothing until there is something to record, unless the request depends on the journal. */
bool journal_open(struct journal *journal, const struct request *request,
                  const struct io_list *list, struct failure *failure);
void journal_close(struct journal *journal);

/* The path of a file in the folder, which it makes if `create`. False, with errno, on failure. */
bool journal_path(const struct journal *journal, const char *name, bool create,
                  char path[IO_PATH_SIZE]);

/* `inputs` is from problem_fingerprint. 0 for a line that cannot be known again. */
uint64_t journal_key(const struct journal *journal, uint64_t inputs, const char *x_path);

/* A line's blocks come in order. Those of a line that is not committed are dropped. */
bool journal_add(struct journal *journal, const struct problem *problem,
                 const struct result_block *block, struct failure *failure);
bool journal_commit(struct journal *journal, const struct problem *problem,
                    struct failure *failure);

struct journal_reader {
    void *user;
    /* The entry that still waits for the record with this key, or -1. */
    int64_t (*find)(void *user, uint64_t key);
    /* The record's results in order, and then its end. */
    bool (*add)(void *user, const struct result_block *block, struct failure *failure);
    bool (*commit)(void *user, int64_t entry, const char *notices, struct failure *failure);
};

/* Finds the files of earlier runs, before this one has any. With a reader, it goes through their
 * intact records. One rank calls it. */
bool journal_read(struct journal *journal, const struct journal_reader *reader,
                  struct failure *failure);

/* Once every line is done, removes the files from which journal_read took nothing. A part removes
 * only its own. */
void journal_prune(struct journal *journal);

#endif
