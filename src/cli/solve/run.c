#include "cli/solve/run.h"

#include <stdlib.h>
#include <string.h>

#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"

bool run_open(struct run *run, struct failure *failure)
{
    const struct request *request = run->request;
    /* One more than the entries, so that it can be turned into their starts. */
    run->entry_systems = calloc((size_t)run->plan.count + 1, sizeof *run->entry_systems);
    if (!run->entry_systems)
        return fail_memory(failure);
    if (request->results)
        run->results = results_open(request, &run->plan.list, failure);
    return failure->status == 0 &&
           (!request->list || journal_open(&run->journal, request, &run->plan.list, failure));
}

void run_close(struct run *run)
{
    worker_stop(&run->worker);
    journal_close(&run->journal);
    results_close(run->results);
    plan_free(&run->plan);
    free(run->entry_systems);
}

static bool count_block(struct run *run, const struct result_block *block, int64_t systems,
                        struct failure *failure)
{
    if (block->first == 0)
        tally_init(&run->open_line);
    /* A batch that is stopped has no other lines to show, so it shows how far it came. */
    tally_add(run->request->list ? &run->open_line : &run->tally, block);
    return results_add(run->results, block, systems, failure);
}

static bool count_entry(struct run *run, int64_t entry, const char *notices,
                        struct failure *failure)
{
    tally_merge(&run->tally, &run->open_line);
    run->entry_systems[entry] =
        1 + (run->request->list ? run->open_line.systems : run->tally.systems);
    for (const char *text = notices; text && *text;) {
        size_t length = strcspn(text, "\n");
        diagnostics_add(&run->plan.diagnostics, entry, 0, text, length, failure);
        text += length + (text[length] != '\0');
    }
    return results_commit(run->results, entry, failure) && failure->status == 0;
}

bool run_add(struct run *run, const struct problem *problem, const struct result_block *block,
             struct failure *failure)
{
    return count_block(run, block, problem->shapes.count, failure) &&
           journal_add(&run->journal, problem, block, failure);
}

bool run_commit(struct run *run, const struct problem *problem, struct failure *failure)
{
    bool is_recorded = journal_commit(&run->journal, problem, failure);
    return count_entry(run, problem->entry, problem->notices, failure) && is_recorded;
}

struct keyed {
    int64_t key, entry;
};

struct resumption {
    struct run *run;
    struct keyed *lines; /* sorted by key */
};

static int by_key(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int64_t find_line(void *user, uint64_t key)
{
    const struct resumption *resumption = user;
    const struct run *run = resumption->run;
    struct keyed wanted = {.key = (int64_t)key};
    const struct keyed *line =
        bsearch(&wanted, resumption->lines, (size_t)run->plan.count, sizeof *line, by_key);
    return line && run->entry_systems[line->entry] == 0 ? line->entry : -1;
}

static bool add_resumed(void *user, const struct result_block *block, struct failure *failure)
{
    return count_block(((struct resumption *)user)->run, block, 0, failure);
}

static bool commit_resumed(void *user, int64_t entry, const char *notices, struct failure *failure)
{
    struct run *run = ((struct resumption *)user)->run;
    run->resumed++;
    return count_entry(run, entry, notices, failure);
}

static void find_my_keys(const struct run *run, struct keyed *lines, struct failure *failure)
{
    const struct plan *plan = &run->plan;
    for (int64_t i = ranks_self(); i < plan->count && signals_check(failure); i += ranks_count()) {
        const struct problem *problem = &plan->problems[i];
        progress_set("resuming", i, plan->count, "lines");
        lines[i].entry = i;
        if (plan->is_wanted[i] && problem->x_path)
            lines[i].key =
                (int64_t)journal_key(&run->journal, problem_fingerprint(problem), problem->x_path);
    }
}

bool run_resume(struct run *run, struct failure *failure)
{
    struct plan *plan = &run->plan;
    if (!run->request->resume) {
        if (ranks_self() == 0)
            journal_read(&run->journal, NULL, failure);
        return ranks_agree(failure);
    }
    struct keyed *lines = calloc((size_t)plan->count, sizeof *lines);
    int64_t *done = calloc((size_t)plan->count, sizeof *done);
    if (lines && done)
        find_my_keys(run, lines, failure);
    else
        fail_memory(failure);
    if (ranks_agree(failure) && lines && done) {
        ranks_sum(&lines->key, 2 * plan->count);
        if (ranks_self() == 0) {
            qsort(lines, (size_t)plan->count, sizeof *lines, by_key);
            struct journal_reader reader = {&(struct resumption){run, lines}, find_line,
                                            add_resumed, commit_resumed};
            journal_read(&run->journal, &reader, failure);
            memcpy(done, run->entry_systems, (size_t)plan->count * sizeof *done);
        }
        ranks_sum(done, plan->count);
        for (int64_t i = 0; i < plan->count; i++)
            plan->is_wanted[i] = plan->is_wanted[i] && done[i] == 0;
    }
    free(lines);
    free(done);
    return ranks_agree(failure);
}
