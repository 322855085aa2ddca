#include "cli/solve/sweep/parts.h"

#include <stdlib.h>

#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/solve/load_balance.h"
#include "common/hash.h"

static const char FILE_NAME[] = "gpusolve-parts";

/* In the file as in memory. */
struct split {
    int64_t list, parts; /* which list it is for, and 0 parts if there is no split */
    int64_t owners[];    /* by entry, from 0 */
};

static size_t split_size(const struct plan *plan)
{
    return sizeof(struct split) + (size_t)plan->count * sizeof(int64_t);
}

/* By its X names alone, so that mending the path of an input keeps the split. */
static int64_t identify_list(const struct io_list *list)
{
    uint64_t hash = HASH_START;
    for (int64_t i = 0; i < list->count; i++)
        hash = hash_text(hash, list->entries[i].x_as_written);
    return (int64_t)hash;
}

/* True if the stored split serves this request. `is_outdated` tells of one for another list. */
static bool load(const struct request *request, const struct plan *plan,
                 const struct journal *journal, struct split *split, bool *is_outdated)
{
    char path[IO_PATH_SIZE];
    FILE *file =
        journal->folder && journal_path(journal, FILE_NAME, false, path) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool serves = fread(split, 1, split_size(plan), file) == split_size(plan) &&
                  split->list == identify_list(&plan->list) && split->parts <= MOST_PARTS;
    fclose(file);
    for (int64_t i = 0; serves && i < plan->count; i++)
        serves = split->owners[i] >= 0 && split->owners[i] < split->parts;
    *is_outdated = !serves;
    return serves && (request->parts == 0 || request->parts == split->parts);
}

/* Where it cannot be stored, parts still agree as long as the inputs keep their shapes. */
static void store(const struct plan *plan, const struct journal *journal, const struct split *split)
{
    char path[IO_PATH_SIZE];
    struct io_error error;
    if (!journal->folder || !journal_path(journal, FILE_NAME, true, path))
        return;
    struct io_output *output = io_output_open(path, &error);
    if (output && io_output_write(output, split, split_size(plan), &error))
        io_output_commit(output, &error);
    io_output_close(output);
}

static bool split_anew(const struct request *request, const struct plan *plan,
                       const struct journal *journal, struct split *split, struct failure *failure)
{
    /* Another part may have been quicker. */
    bool is_outdated = false;
    if (load(request, plan, journal, split, &is_outdated))
        return true;
    struct load *shares = calloc((size_t)plan->count, sizeof *shares);
    for (int64_t i = 0; shares && i < plan->count; i++)
        shares[i].cost = (double)plan->estimates[i].cost;
    bool is_split = shares && load_balance(shares, plan->count, request->parts);
    for (int64_t i = 0; is_split && i < plan->count; i++)
        split->owners[i] = shares[i].owner;
    free(shares);
    if (!is_split)
        return fail_memory(failure);
    *split = (struct split){.list = identify_list(&plan->list), .parts = request->parts};
    store(plan, journal, split);
    if (is_outdated)
        progress_print(
            "warning: the list has changed, so its lines are split anew; run every part");
    return true;
}

static bool find_split(const struct request *request, struct plan *plan,
                       const struct journal *journal, struct split *split, struct failure *failure)
{
    bool is_outdated = false;
    int64_t is_stored = ranks_self() == 0 && load(request, plan, journal, split, &is_outdated);
    ranks_sum(&is_stored, 1);
    if (is_stored)
        return true;
    if (request->parts == 0)
        return fail(failure, EXIT_USAGE, "%s: --part %d repeats a part of an earlier run, but %s",
                    request->list, request->part,
                    is_outdated
                        ? "this list has changed since; run every part, as in --part 1/N"
                        : "no journal holds that run's split; give the number of parts too, "
                          "as in --part I/N");
    if (plan_probe(plan, failure) && ranks_self() == 0)
        split_anew(request, plan, journal, split, failure);
    return ranks_agree(failure);
}

bool parts_select(struct request *request, struct plan *plan, const struct journal *journal,
                  struct failure *failure)
{
    if (request->part == 0 || request->parts == 1)
        return true;
    struct split *split = calloc(1, split_size(plan));
    if (!split)
        fail_memory(failure);
    if (ranks_agree(failure) && split && find_split(request, plan, journal, split, failure)) {
        ranks_sum((int64_t *)split, (int64_t)(split_size(plan) / sizeof(int64_t)));
        request->parts = (int)split->parts;
        if (request->part > request->parts)
            fail(failure, EXIT_USAGE, "%s: there is no part %d: the list was split into %d",
                 request->list, request->part, request->parts);
        plan->lines = 0;
        for (int64_t i = 0; i < plan->count; i++) {
            plan->is_wanted[i] = split->owners[i] == request->part - 1;
            plan->lines += plan->is_wanted[i];
        }
    }
    free(split);
    return ranks_agree(failure);
}
