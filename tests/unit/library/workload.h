/* A strided or mixed call whose arrays stay in the target's memory from one run to the next. */
#ifndef TESTS_LIBRARY_WORKLOAD_H
#define TESTS_LIBRARY_WORKLOAD_H

#include "problem.h"

struct member_size {
    int64_t n, nrhs;
};

struct recipe {
    struct problem shape; /* of a mixed call, all but the sizes */
    gpusolve_task task;
    bool is_pinned; /* on a host target */
    /* Set for a mixed call. Its shape.count members take these sizes in turn. */
    const struct member_size *sizes;
    size_t size_count;
};

#define MIXED_SIZES(array) .sizes = (array), .size_count = COUNT_OF(array)

struct workload {
    struct recipe recipe;
    gpusolve_context *context;
    gpusolve_options options;
    struct problem *problems; /* one, or one a member */
    int64_t problem_count;

    /* Every array lies in `arena`. `image` is its copy, as last sent or fetched. */
    char *arena, *image;
    size_t bytes;
    gpusolve_batch batch;
    gpusolve_system *systems;
    gpusolve_result *results;
};

/* Random systems, sent. */
struct workload workload_make(struct recipe recipe);
void workload_free(struct workload *w);

/* Copies the problems' inputs to the arena, and blanks the outputs there. */
void workload_send(struct workload *w);
/* New random systems, sent. */
void workload_renew(struct workload *w);
/* Waits, and brings the outputs to the problems. Fails the test if anything else has changed. */
void workload_fetch(struct workload *w);
/* Fetches, and expects every system solved or factored. */
void workload_check(struct workload *w);
/* Fetches, and expects that nothing was written since the send. */
void workload_expect_untouched(struct workload *w);

gpusolve_error workload_call(const struct workload *w);
gpusolve_error workload_plan(const struct workload *w, gpusolve_plan **plan);
gpusolve_error workload_bind(const struct workload *w, gpusolve_plan *plan);

/* One call of each kind that has code of its own, up to recipe_count(). */
struct recipe recipe_at(size_t index);
size_t recipe_count(void);

#endif
