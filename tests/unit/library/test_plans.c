/* Plans: replay, new arrays, refinement that depends on the data, and refusals. */
#include "workload.h"

#include <stdlib.h>
#include <string.h>

static bool has_graphs(void)
{
    return target.backend == GPUSOLVE_BACKEND_CUDA;
}

static gpusolve_plan *plan_of(const struct workload *w)
{
    gpusolve_plan *plan = NULL;
    assert_succeeds(workload_plan(w, &plan));
    return plan;
}

static void run_and_check(gpusolve_plan *plan, struct workload *w)
{
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    workload_check(w);
}

static void a_plan_is_built_once_and_replayed_on_new_data(void **state)
{
    (void)state;
    gpusolve_context *context = context_with(0);
    random_seed(1);
    for (size_t i = 0; i < recipe_count(); i++) {
        struct recipe recipe = recipe_at(i);
        recipe.shape.context = context;
        struct workload w = workload_make(recipe);
        gpusolve_info before = context_info(context);
        gpusolve_plan *plan = plan_of(&w);
        workload_expect_untouched(&w);
        int64_t allocations = context_info(context).allocations;
        run_and_check(plan, &w);
        workload_renew(&w);
        run_and_check(plan, &w);
        gpusolve_info after = context_info(context);
        assert_int_equal(after.graph_builds - before.graph_builds, has_graphs());
        assert_int_equal(after.graph_hits - before.graph_hits, 2 * has_graphs());
        assert_int_equal(after.graph_updates, 0);
        assert_int_equal(after.allocations, allocations);
        gpusolve_plan_destroy(plan);
        workload_free(&w);
    }
    gpusolve_destroy(context);
}

/* The arrays change their gaps, and on the host go between pageable and pinned memory. */
static void new_arrays_do_not_rebuild_a_plan(void **state)
{
    (void)state;
    random_seed(2);
    for (size_t i = 0; i < recipe_count(); i++) {
        struct recipe recipe = recipe_at(i);
        /* With no arrays to tell by, pinned results make a device call. */
        if (!target.on_device && !recipe.sizes && recipe.shape.n == 0)
            continue;
        struct workload first = workload_make(recipe);
        gpusolve_plan *plan = plan_of(&first);
        for (int form = small_run ? 2 : 0; form < 3; form++) {
            recipe.is_pinned = form != 1;
            recipe.shape.gap = form == 1 ? 5 : 0;
            struct workload other = workload_make(recipe);
            gpusolve_info before = context_info(other.context);
            assert_succeeds(workload_bind(&other, plan));
            run_and_check(plan, &other);
            gpusolve_info after = context_info(other.context);
            assert_int_equal(after.graph_builds, before.graph_builds);
            /* A host plan packs scattered arrays itself, and its graph then stays as it is. */
            if (target.on_device || (has_graphs() && !recipe.sizes))
                assert_int_equal(after.graph_updates, before.graph_updates + 1);
            workload_expect_untouched(&first);
            if (form == 2)
                assert_succeeds(recipe.sizes
                                    ? gpusolve_plan_set_mixed(plan, first.systems, first.results)
                                    : gpusolve_plan_set_batch(plan, &first.batch, first.results));
            workload_free(&other);
        }
        run_and_check(plan, &first);
        gpusolve_plan_destroy(plan);
        workload_free(&first);
    }
}

static void expect_image(struct workload *w, const char *image, const char *way)
{
    workload_fetch(w);
    expect_at(w->problems, 0, memcmp(image, w->image, w->bytes) == 0, way, __FILE__, __LINE__);
    workload_send(w);
}

/* The arena holds X, the factors and the results, so all are compared. */
static void expect_same_bits_every_way(struct workload *w)
{
    uint64_t flags = w->options.flags;
    w->options.flags = flags | GPUSOLVE_GRAPHS_OFF;
    assert_succeeds(workload_call(w));
    workload_check(w);
    char *image = memcpy(allocate(w->bytes), w->image, w->bytes);
    workload_send(w);

    w->options.flags = flags | GPUSOLVE_GRAPHS_ON;
    for (int call = 0; call < (small_run ? 1 : 2); call++) {
        assert_succeeds(workload_call(w));
        expect_image(w, image, "the same bits with graphs on");
    }
    for (int form = 0; form < (small_run ? 1 : 2); form++) {
        w->options.flags = flags | (form ? GPUSOLVE_GRAPHS_OFF : 0);
        gpusolve_plan *plan = plan_of(w);
        assert_succeeds(gpusolve_plan_run(plan, NULL));
        expect_image(w, image, "the same bits from a plan");
        gpusolve_plan_destroy(plan);
    }
    w->options.flags = flags;
    free(image);
}

static void graphs_change_no_bit(void **state)
{
    (void)state;
    random_seed(3);
    for (size_t i = 0; i < recipe_count(); i++) {
        struct workload w = workload_make(recipe_at(i));
        expect_same_bits_every_way(&w);
        workload_free(&w);
    }
}

/* Plans alone are compared, for a host call may send such members as a strided batch. */
static void a_mixed_plan_of_one_shape_changes_no_bit(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{20, 1}};
    random_seed(8);
    struct workload w = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F64, .count = 3}, MIXED_SIZES(sizes)});
    gpusolve_plan *plan = plan_of(&w);
    run_and_check(plan, &w);
    gpusolve_plan_destroy(plan);
    char *image = memcpy(allocate(w.bytes), w.image, w.bytes);
    workload_send(&w);

    gpusolve_info before = context_info(w.context);
    w.options.flags = GPUSOLVE_GRAPHS_OFF;
    plan = plan_of(&w);
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    expect_image(&w, image, "the same bits with graphs off");
    assert_int_equal(context_info(w.context).graph_builds, before.graph_builds);
    assert_int_equal(context_info(w.context).graph_hits, before.graph_hits);
    gpusolve_plan_destroy(plan);
    free(image);
    workload_free(&w);
}

/* The last system needs refinement in every other run, and no other ever does. */
static void alternate_growth(struct recipe recipe)
{
    struct workload w = workload_make(recipe);
    gpusolve_plan *plan = plan_of(&w);
    const struct problem *last = &w.problems[w.problem_count - 1];
    for (int run = small_run; run < 4 - small_run; run++) {
        workload_renew(&w);
        if (run % 2) {
            set_wilkinson(last, last->count - 1, last->n < 45 ? last->n : 45);
            workload_send(&w);
        }
        run_and_check(plan, &w);
        expect(last, last->count - 1, (last->results[last->count - 1].refinements > 0) == run % 2);
        if (recipe.shape.count > 1)
            expect(w.problems, 0, w.problems[0].results[0].refinements == 0);
        if (run == 3) {
            workload_send(&w);
            expect_same_bits_every_way(&w);
        }
    }
    gpusolve_plan_destroy(plan);
    workload_free(&w);
}

static void each_run_refines_only_what_needs_it(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{6, 1}, {40, 1}, {34, 2}};
    const struct recipe recipes[] = {
        {.shape = {.type = GPUSOLVE_F64, .n = ON_CHIP_N, .count = 2}},
        {.shape = {.type = GPUSOLVE_F64, .count = 3}, MIXED_SIZES(sizes)},
        {.shape = {.type = GPUSOLVE_F64, .n = 30, .count = 2}},
        {.shape = {.type = GPUSOLVE_C128, .n = TILED_N, .count = 3, .nrhs = 2}},
        {.shape = {.type = GPUSOLVE_F64, .n = 512}},
        {.shape = {.type = GPUSOLVE_F64, .n = 1100}},
    };
    random_seed(4);
    for (size_t i = 0; i < (small_run ? 2 : COUNT_OF(recipes) - !has_graphs()); i++)
        alternate_growth(recipes[i]);
}

/* The factors are a nearby matrix's, so each step gains only a few digits. */
static void refinement_takes_as_many_steps_as_it_needs(void **state)
{
    (void)state;
    random_seed(5);
    struct workload w = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F64, .n = affordable_size(100), .count = 3},
                        .task = GPUSOLVE_TASK_SOLVE_FACTORED});
    const struct problem *p = w.problems;
    const double distances[] = {0, 1e-9, 1e-6};
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t i = 0; i < p->n; i++)
            set(p, &p->a, system, i, i, get(p, &p->a, system, i, i) + distances[system]);
    }
    workload_send(&w);
    expect_same_bits_every_way(&w);
    gpusolve_plan *plan = plan_of(&w);
    run_and_check(plan, &w);
    expect(p, 0, p->results[0].refinements == 0);
    expect(p, 1, p->results[1].refinements > 0);
    expect(p, 2, p->results[2].refinements > p->results[1].refinements);
    gpusolve_plan_destroy(plan);
    workload_free(&w);
}

static void a_bad_run_leaves_nothing_behind(void **state)
{
    (void)state;
    random_seed(6);
    for (int form = 0; form < (small_run ? 2 : 4); form++) {
        struct workload w = workload_make((struct recipe){.shape = {.type = GPUSOLVE_F64,
                                                                    .n = form / 2 ? TILED_N : 33,
                                                                    .count = 2,
                                                                    .flags = (uint64_t)form % 2}});
        const struct problem *p = w.problems;
        gpusolve_plan *plan = plan_of(&w);
        for (int64_t i = 0; i < p->n; i++)
            set(p, &p->a, 0, i, 9, 0);
        set(p, &p->a, 1, 9, 9, NAN);
        workload_send(&w);
        assert_succeeds(gpusolve_plan_run(plan, NULL));
        workload_fetch(&w);
        expect_unsolved(p, 0, GPUSOLVE_SINGULAR);
        expect_unsolved(p, 1, GPUSOLVE_NON_FINITE);
        workload_renew(&w);
        run_and_check(plan, &w);
        gpusolve_plan_destroy(plan);
        workload_free(&w);
    }
}

static void bad_plans_are_named(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    struct workload w = workload_make(recipe_at(0));
    gpusolve_context *context = w.context;
    gpusolve_plan *plan = (void *)&w;
    assert_refused(gpusolve_plan_batch(NULL, &plan, 0, 0, &w.batch, w.results, NULL), bad,
                   "context");
    assert_null(plan);
    assert_refused(workload_plan(&w, NULL), bad, "plan");
    assert_refused(gpusolve_plan_batch(context, &plan, 0, 0, NULL, w.results, NULL), bad, "batch");
    assert_refused(gpusolve_plan_batch(context, &plan, 0, 0, &w.batch, NULL, NULL), bad, "results");
    assert_refused(gpusolve_plan_batch(context, &plan, 99, 0, &w.batch, w.results, NULL), bad,
                   "task");
    assert_refused(gpusolve_plan_batch(context, &plan, GPUSOLVE_TASK_SOLVE, GPUSOLVE_TRANSPOSE,
                                       &w.batch, w.results, NULL),
                   bad, "transpose");
    assert_refused(
        gpusolve_plan_batch(context, &plan, GPUSOLVE_TASK_FACTOR, 0, &w.batch, w.results, NULL),
        bad, "factors is NULL");
    assert_refused(gpusolve_plan_mixed(context, &plan, GPUSOLVE_F64, 1, NULL, w.results, NULL), bad,
                   "systems");
    w.systems[0].lda = 1;
    assert_refused(gpusolve_plan_mixed(context, &plan, GPUSOLVE_F64, 1, w.systems, w.results, NULL),
                   bad, "system 0: the ld of a");
    if (!has_graphs()) {
        w.options.engine = GPUSOLVE_ENGINE_NATIVE;
        assert_refused(workload_plan(&w, &plan), GPUSOLVE_ERROR_UNSUPPORTED, "vendor engine");
    }
    assert_null(plan);
    assert_refused(gpusolve_plan_run(NULL, NULL), bad, "plan");
    assert_refused(workload_bind(&w, NULL), bad, "plan");
    assert_refused(gpusolve_plan_set_mixed(NULL, w.systems, w.results), bad, "plan");
    gpusolve_plan_destroy(NULL);
    workload_free(&w);
}

#define REFUSED_AFTER(change, text)                                                                \
    do {                                                                                           \
        gpusolve_batch batch = strided.batch;                                                      \
        change;                                                                                    \
        assert_refused(gpusolve_plan_set_batch(plan, &batch, strided.results), bad, text);         \
    } while (0)

static void a_plan_refuses_other_shapes_and_keeps_its_arrays(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    const struct member_size sizes[] = {{6, 1}, {9, 2}};
    struct workload strided = workload_make(recipe_at(0));
    struct workload mixed = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F64, .count = 2}, MIXED_SIZES(sizes)});
    gpusolve_plan *plan = plan_of(&strided);
    REFUSED_AFTER(batch.n--, "another plan");
    REFUSED_AFTER(batch.count--, "another plan");
    REFUSED_AFTER(batch.nrhs = 0, "another plan");
    REFUSED_AFTER(batch.type = GPUSOLVE_F32, "another plan");
    REFUSED_AFTER(batch.x = NULL, "x is NULL");
    assert_refused(workload_bind(&mixed, plan), bad, "another plan");
    assert_refused(gpusolve_plan_set_mixed(plan, mixed.systems, mixed.results), bad,
                   "gpusolve_plan_set_batch");
    run_and_check(plan, &strided);
    gpusolve_plan_destroy(plan);

    plan = plan_of(&mixed);
    mixed.systems[1].n--;
    assert_refused(workload_bind(&mixed, plan), bad, "another plan");
    assert_refused(gpusolve_plan_set_batch(plan, &strided.batch, strided.results), bad,
                   "gpusolve_plan_set_mixed");
    run_and_check(plan, &mixed);
    gpusolve_plan_destroy(plan);
    workload_free(&strided);
    workload_free(&mixed);
}

static void an_empty_plan_runs(void **state)
{
    (void)state;
    gpusolve_plan *plan = NULL;
    gpusolve_batch batch = {.size = sizeof batch, .type = GPUSOLVE_F32, .n = 4, .nrhs = 1};
    assert_succeeds(gpusolve_plan_batch(target_context(), &plan, 0, 0, &batch, NULL, NULL));
    assert_succeeds(gpusolve_plan_set_batch(plan, &batch, NULL));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    gpusolve_plan_destroy(plan);
    assert_succeeds(gpusolve_plan_mixed(target_context(), &plan, batch.type, 0, NULL, NULL, NULL));
    assert_succeeds(gpusolve_plan_set_mixed(plan, NULL, NULL));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    gpusolve_plan_destroy(plan);
}

/* Each plan needs a copy of A, 0.45 MiB, at least. */
static void plans_count_against_the_memory_limit(void **state)
{
    (void)state;
    if (target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    random_seed(7);
    gpusolve_context *context = context_with(4 << 20);
    struct workload w = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F64, .n = TILED_N, .context = context}});
    gpusolve_plan *plans[10] = {NULL};
    size_t made = 0;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    while (made < COUNT_OF(plans) && !(error = workload_plan(&w, &plans[made])))
        made++;
    assert_refused(error, GPUSOLVE_ERROR_MEMORY, "MiB");
    assert_in_range(made, 2, 8);
    assert_null(plans[made]);
    gpusolve_plan_destroy(plans[0]);
    plans[0] = plan_of(&w);
    run_and_check(plans[0], &w);
    for (size_t i = 0; i < made; i++)
        gpusolve_plan_destroy(plans[i]);
    workload_free(&w);
    gpusolve_destroy(context);
}

int run_plan_tests(void)
{
    const struct CMUnitTest plans[] = {
        cmocka_unit_test(a_plan_is_built_once_and_replayed_on_new_data),
        cmocka_unit_test(new_arrays_do_not_rebuild_a_plan),
        cmocka_unit_test(graphs_change_no_bit),
        cmocka_unit_test(a_mixed_plan_of_one_shape_changes_no_bit),
        cmocka_unit_test(each_run_refines_only_what_needs_it),
        cmocka_unit_test(refinement_takes_as_many_steps_as_it_needs),
        cmocka_unit_test(a_bad_run_leaves_nothing_behind),
        cmocka_unit_test(bad_plans_are_named),
        cmocka_unit_test(a_plan_refuses_other_shapes_and_keeps_its_arrays),
        cmocka_unit_test(an_empty_plan_runs),
        cmocka_unit_test(plans_count_against_the_memory_limit),
    };
    return cmocka_run_group_tests(plans, NULL, NULL);
}
