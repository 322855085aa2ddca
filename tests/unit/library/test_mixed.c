/* One call for systems of many sizes. */
#include "workload.h"

#include <stdlib.h>

/* Those of a small run come first. */
static const struct member_size assorted[] = {
    {3, 1},   {33, 2},  {0, 1},   {17, 9},  {1, 1},    {20, 0}, {49, 1},  {0, 0},   {32, 1},
    {16, 1},  {24, 2},  {25, 1},  {64, 40}, {65, 1},   {96, 1}, {100, 3}, {128, 1}, {129, 0},
    {7, 150}, {193, 9}, {256, 1}, {257, 2}, {300, 35}, {48, 1}, {130, 1}, {2, 1}};

static void call_and_check(struct recipe recipe)
{
    struct workload w = workload_make(recipe);
    assert_succeeds(workload_call(&w));
    workload_check(&w);
    workload_free(&w);
}

static void members_of_every_class_are_solved(void **state)
{
    (void)state;
    const uint64_t flags[] = {0, GPUSOLVE_NO_CHECK, GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE};
    random_seed(1);
    FOR_EACH_TYPE (type) {
        for (size_t i = 0; i < (small_run ? 2 : COUNT_OF(flags)); i++)
            call_and_check((struct recipe){.shape = {.type = type,
                                                     .count = small_run ? 8 : 40,
                                                     .flags = flags[i],
                                                     .layout = (type + i) % 2,
                                                     .gap = (int64_t)(type + i) % 3,
                                                     .x_in_b = (type + i) % 4 == 0},
                                           MIXED_SIZES(assorted)});
    }
}

/* Neighbours in size share launches, though not their number of tiles. */
static void one_member_of_each_size_is_solved(void **state)
{
    (void)state;
    struct member_size sizes[300];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] =
            (struct member_size){small_run ? 131 - 16 * (int64_t)i : 1 + (int64_t)i * 7 % 300, 1};
    random_seed(2);
    for (uint64_t flags = 0; flags <= GPUSOLVE_NO_CHECK; flags++)
        call_and_check((struct recipe){.shape = {.type = small_run ? GPUSOLVE_C128 : GPUSOLVE_F64,
                                                 .count = small_run ? 3 : 300,
                                                 .flags = flags},
                                       MIXED_SIZES(sizes)});
}

/* More than one launch carries to the device, with one shape common enough for a batch. */
static void thousands_of_members_are_solved(void **state)
{
    (void)state;
    struct member_size sizes[61];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = (struct member_size){i % 3 ? (int64_t)i % (small_run ? 4 : 41) : 2, 1};
    bool is_costly = small_run || target.engine == GPUSOLVE_ENGINE_VENDOR;
    random_seed(3);
    for (uint64_t flags = small_run; flags <= GPUSOLVE_NO_CHECK; flags++)
        call_and_check((struct recipe){
            .shape = {.type = GPUSOLVE_F64, .count = is_costly ? 450 : 3001, .flags = flags},
            MIXED_SIZES(sizes)});
}

static gpusolve_status spoil(const struct problem *p, int64_t way)
{
    if (way == 0) {
        for (int64_t j = 0; j < p->n; j++)
            set(p, &p->a, 0, p->n / 2, j, 0);
        return GPUSOLVE_SINGULAR;
    }
    set(p, way == 1 ? &p->a : &p->b, 0, p->n - 1, 0, way == 1 ? NAN : INFINITY);
    return GPUSOLVE_NON_FINITE;
}

/* Each size comes with a zero row, a NaN, an infinity, and whole. */
static void a_bad_member_spoils_no_other(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{4, 1}, {35, 2}, {100, 1}, {TILED_N, 1}};
    int64_t kinds = small_run ? 2 : COUNT_OF(sizes);
    random_seed(4);
    for (int form = 0; form < (small_run ? 2 : 8); form++) {
        struct workload w = workload_make((struct recipe){
            .shape = {.type = 1 + form / 2, .count = 4 * kinds, .flags = (uint64_t)form % 2},
            .sizes = sizes,
            .size_count = (size_t)kinds});
        gpusolve_status statuses[4 * COUNT_OF(sizes)] = {0};
        for (int64_t i = 0; i < 3 * kinds; i++)
            statuses[i] = spoil(&w.problems[i], i / kinds);
        workload_send(&w);
        assert_succeeds(workload_call(&w));
        workload_fetch(&w);
        for (int64_t i = 0; i < 4 * kinds; i++) {
            if (statuses[i])
                expect_unsolved(&w.problems[i], 0, statuses[i]);
            else
                expect_solved(&w.problems[i], 0);
        }
        workload_free(&w);
    }
}

static void empty_members_alone_are_ok(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{0, 1}, {0, 0}, {0, 40}};
    struct workload w = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F32, .count = 5}, MIXED_SIZES(sizes)});
    assert_succeeds(workload_call(&w));
    workload_fetch(&w);
    for (int64_t i = 0; i < w.problem_count; i++)
        expect(&w.problems[i], 0, w.problems[i].results[0].status == GPUSOLVE_OK);
    workload_free(&w);
}

/* The members take several times the limit. */
static void members_go_in_rounds_under_a_memory_limit(void **state)
{
    (void)state;
    if (target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    random_seed(5);
    gpusolve_context *context = context_with(small_run ? 96 << 10 : 3 << 20);
    call_and_check((struct recipe){
        .shape = {.type = GPUSOLVE_F64, .count = small_run ? 28 : 130, .context = context},
        .sizes = assorted,
        .size_count = small_run ? 7 : COUNT_OF(assorted)});
    gpusolve_destroy(context);
}

static void a_large_member_goes_alone(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{40, 1}, {LARGE_N, 1}, {5, 2}, {200, 1}};
    if (small_run || target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    random_seed(6);
    struct workload w = workload_make(
        (struct recipe){.shape = {.type = GPUSOLVE_F32, .count = 4}, MIXED_SIZES(sizes)});
    w.options.engine = GPUSOLVE_ENGINE_AUTO;
    gpusolve_info before = context_info(w.context);
    assert_succeeds(workload_call(&w));
    workload_check(&w);
    /* Without clusters, the vendor is faster. */
    int vendors =
        before.has_vendor_engine && (before.architecture < 90 || getenv("GPUSOLVE_AS_ARCH"));
    assert_int_equal(context_info(w.context).native_systems - before.native_systems, 4 - vendors);
    assert_int_equal(context_info(w.context).vendor_systems - before.vendor_systems, vendors);

    gpusolve_plan *plan = NULL;
    assert_succeeds(workload_plan(&w, &plan));
    workload_send(&w);
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    workload_check(&w);
    gpusolve_plan_destroy(plan);
    workload_free(&w);
}

int run_mixed_tests(void)
{
    const struct CMUnitTest mixed[] = {
        cmocka_unit_test(members_of_every_class_are_solved),
        cmocka_unit_test(one_member_of_each_size_is_solved),
        cmocka_unit_test(thousands_of_members_are_solved),
        cmocka_unit_test(a_bad_member_spoils_no_other),
        cmocka_unit_test(empty_members_alone_are_ok),
        cmocka_unit_test(members_go_in_rounds_under_a_memory_limit),
        cmocka_unit_test(a_large_member_goes_alone),
    };
    return cmocka_run_group_tests(mixed, NULL, NULL);
}
