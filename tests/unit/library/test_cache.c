/* The graphs that ordinary calls get. Each test has a new context, whose counters start at 0. */
#include "workload.h"

/* Any sensible threshold for building a graph lies below this. */
enum { OFTEN = 100 };

static struct workload checked_solve(gpusolve_context *context, int64_t n, int64_t count,
                                     uint64_t flags)
{
    return workload_make((struct recipe){
        .shape = {
            .type = GPUSOLVE_F64, .n = n, .count = count, .flags = flags, .context = context}});
}

static void call_on_new_data(struct workload *w)
{
    workload_renew(w);
    assert_succeeds(workload_call(w));
    workload_check(w);
}

static int64_t graphs_held(const gpusolve_context *context)
{
    gpusolve_info info = context_info(context);
    return info.graph_builds - info.graph_evictions;
}

static void a_shape_is_captured_once_it_has_repeated(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{4, 1}, {33, 1}};
    random_seed(1);
    for (int is_mixed = 0; is_mixed < (small_run ? 1 : 2); is_mixed++) {
        gpusolve_context *context = context_with(0);
        struct workload w = workload_make((struct recipe){
            .shape = {.type = GPUSOLVE_F64, .n = 33, .count = 1 + is_mixed, .context = context},
            .sizes = is_mixed ? sizes : NULL,
            .size_count = COUNT_OF(sizes)});
        int calls = 0;
        for (; calls < OFTEN && context_info(context).graph_builds == 0; calls++)
            call_on_new_data(&w);
        assert_in_range(calls, 3, OFTEN - 1);
        assert_int_equal(context_info(context).graph_hits, 0);
        for (int i = 0; i < 3; i++)
            call_on_new_data(&w);
        gpusolve_info info = context_info(context);
        assert_int_equal(info.graph_builds, 1);
        assert_int_equal(info.graph_hits, 3);
        assert_int_equal(info.graph_updates, 0);
        assert_int_equal(info.native_systems, (calls + 3) * (1 + is_mixed));
        workload_free(&w);
        gpusolve_destroy(context);
    }
}

static void graphs_off_builds_and_uses_none(void **state)
{
    (void)state;
    gpusolve_context *context = context_with(0);
    struct workload w = checked_solve(context, 33, 1, GPUSOLVE_GRAPHS_OFF);
    for (int i = 0; i < (small_run ? 2 : OFTEN); i++)
        assert_succeeds(workload_call(&w));
    assert_int_equal(context_info(context).graph_builds, 0);
    w.options.flags = GPUSOLVE_GRAPHS_ON;
    call_on_new_data(&w);
    assert_int_equal(context_info(context).graph_builds, 1);
    w.options.flags = GPUSOLVE_GRAPHS_OFF;
    call_on_new_data(&w);
    assert_int_equal(context_info(context).graph_hits, 0);
    workload_free(&w);
    gpusolve_destroy(context);
}

static void other_arrays_of_one_shape_share_a_graph(void **state)
{
    (void)state;
    random_seed(2);
    for (size_t i = 0; i < recipe_count(); i++) {
        struct recipe recipe = recipe_at(i);
        /* A host call goes as several batches, or as none, if it has empty systems. */
        if (!target.on_device && (recipe.sizes || recipe.shape.n == 0))
            continue;
        gpusolve_context *context = recipe.shape.context = context_with(0);
        recipe.shape.flags |= GPUSOLVE_GRAPHS_ON;
        struct workload one = workload_make(recipe);
        recipe.shape.gap++;
        struct workload other = workload_make(recipe);
        call_on_new_data(&one);
        call_on_new_data(&other);
        workload_expect_untouched(&one);
        gpusolve_info info = context_info(context);
        assert_int_equal(info.graph_builds, 1);
        assert_int_equal(info.graph_hits, 1);
        if (target.on_device)
            assert_int_equal(info.graph_updates, 1);
        workload_free(&one);
        workload_free(&other);
        gpusolve_destroy(context);
    }
}

static void other_stages_get_another_graph(void **state)
{
    (void)state;
    const struct problem shapes[] = {
        {.type = GPUSOLVE_F64},
        {.type = GPUSOLVE_C64},
        {.type = GPUSOLVE_F64, .nrhs = 2},
        {.type = GPUSOLVE_F64, .layout = GPUSOLVE_ROW_MAJOR},
        {.type = GPUSOLVE_F64, .keeps_factors = true},
        {.type = GPUSOLVE_F64, .flags = GPUSOLVE_NO_CHECK},
        {.type = GPUSOLVE_F64, .flags = GPUSOLVE_REFINE},
        {.type = GPUSOLVE_F64, .flags = GPUSOLVE_EQUILIBRATE},
    };
    gpusolve_context *context = context_with(0);
    random_seed(3);
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        struct problem shape = shapes[i % COUNT_OF(shapes)];
        shape.n = 33;
        shape.flags |= GPUSOLVE_GRAPHS_ON;
        shape.context = context;
        solve_and_check(shape);
    }
    assert_int_equal(context_info(context).graph_builds, COUNT_OF(shapes));
    assert_int_equal(context_info(context).graph_hits, COUNT_OF(shapes));
    gpusolve_destroy(context);
}

static void a_graph_is_right_after_the_workspace_has_grown(void **state)
{
    (void)state;
    random_seed(4);
    /* Under a limit, buffers are no larger than they need be. */
    gpusolve_context *context = context_with(64 << 20);
    struct workload small = checked_solve(context, 33, 1, GPUSOLVE_GRAPHS_ON);
    struct workload large = checked_solve(context, affordable_size(600), 3, GPUSOLVE_GRAPHS_ON);
    call_on_new_data(&small);
    int64_t allocations = context_info(context).allocations;
    call_on_new_data(&large);
    assert_true(context_info(context).allocations > allocations);
    call_on_new_data(&small);
    int64_t builds = context_info(context).graph_builds;
    call_on_new_data(&large);
    call_on_new_data(&small);
    assert_int_equal(context_info(context).graph_builds, builds);
    assert_int_equal(graphs_held(context), 2);
    workload_free(&small);
    workload_free(&large);
    gpusolve_destroy(context);
}

/* Shape `index` is the leading part of the workload's systems. */
enum { MOST_N = 72, SIZES = MOST_N - 32, MOST_COUNT = 15, SHAPES = SIZES * MOST_COUNT };

static void call_shape(struct workload *w, int64_t index)
{
    w->batch.n = MOST_N - index % SIZES;
    w->batch.count = MOST_COUNT - index / SIZES;
    assert_succeeds(workload_call(w));
}

static void shapes_that_never_repeat_build_nothing(void **state)
{
    (void)state;
    if (small_run)
        skip();
    gpusolve_context *context = context_with(0);
    struct workload w = checked_solve(context, MOST_N, MOST_COUNT, 0);
    for (int64_t i = SHAPES - 1; i >= 0; i--)
        call_shape(&w, i);
    workload_check(&w);
    assert_int_equal(context_info(context).graph_builds, 0);
    workload_free(&w);
    gpusolve_destroy(context);
}

static void a_full_cache_drops_what_was_used_least_lately(void **state)
{
    (void)state;
    if (small_run)
        skip();
    gpusolve_context *context = context_with(0);
    struct workload w = checked_solve(context, MOST_N, MOST_COUNT, GPUSOLVE_GRAPHS_ON);
    int64_t shapes = 0;
    for (; shapes < SHAPES / 2 && context_info(context).graph_evictions == 0; shapes++)
        call_shape(&w, shapes);
    int64_t capacity = graphs_held(context);
    assert_int_equal(capacity, shapes - 1);

    int64_t favourite = shapes - 1;
    for (int64_t i = 0; i < 2 * capacity; i++) {
        call_shape(&w, shapes++ % SHAPES);
        call_shape(&w, favourite);
    }
    assert_int_equal(graphs_held(context), capacity);
    assert_int_equal(context_info(context).graph_hits, 2 * capacity);
    workload_send(&w);
    call_shape(&w, 0);
    workload_check(&w);
    workload_free(&w);
    gpusolve_destroy(context);
}

/* Each shape stays long enough to be captured. */
static void changing_shapes_hold_memory_flat(void **state)
{
    (void)state;
    if (small_run)
        skip();
    gpusolve_context *context = context_with(0);
    struct workload w = checked_solve(context, MOST_N, MOST_COUNT, 0);
    call_shape(&w, 0);
    int64_t allocations = context_info(context).allocations;
    int64_t shapes = full_run ? 2000 : 100;
    for (int64_t call = 0; call < shapes * OFTEN / 2; call++)
        call_shape(&w, call / (OFTEN / 2) % SHAPES);
    assert_int_equal(context_info(context).allocations, allocations);
    assert_in_range(graphs_held(context), 1, 64);
    workload_send(&w);
    call_shape(&w, 0);
    workload_check(&w);
    workload_free(&w);
    gpusolve_destroy(context);
}

int run_cache_tests(void)
{
    const struct CMUnitTest cache[] = {
        cmocka_unit_test(a_shape_is_captured_once_it_has_repeated),
        cmocka_unit_test(graphs_off_builds_and_uses_none),
        cmocka_unit_test(other_arrays_of_one_shape_share_a_graph),
        cmocka_unit_test(other_stages_get_another_graph),
        cmocka_unit_test(a_graph_is_right_after_the_workspace_has_grown),
        cmocka_unit_test(shapes_that_never_repeat_build_nothing),
        cmocka_unit_test(a_full_cache_drops_what_was_used_least_lately),
        cmocka_unit_test(changing_shapes_hold_memory_flat),
    };
    return cmocka_run_group_tests(cache, NULL, NULL);
}
