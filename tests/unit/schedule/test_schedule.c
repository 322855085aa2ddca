/* What must hold of every schedule, however the back end is tuned. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "backend/cuda/cholesky/select.h"
#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/lu/select.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A T4, an A100, an RTX 4090, an H100, and a seventh of an H100. */
static const struct card cards[] = {
    {75, 40, 64 << 10, 1, false, false, true},  {80, 108, 163 << 10, 1, false, true, true},
    {89, 128, 99 << 10, 1, false, false, true}, {90, 132, 227 << 10, 1, false, true, true},
    {90, 16, 227 << 10, 1, false, true, true},
};
static const struct card *const h100 = &cards[3];

static uint64_t seed, random_state;

#define expect(condition) expect_at(condition, #condition, __LINE__)
static void expect_at(bool holds, const char *text, int line)
{
    if (!holds)
        fail_msg("line %d, seed %" PRIu64 ": %s", line, seed, text);
}

static int64_t random_below(int64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((random_state >> 24) % (uint64_t)limit);
}

/* Below 2^bits, and as often small as large. */
static int64_t random_size(int bits)
{
    return random_below(INT64_C(2) << random_below(bits));
}

static struct problem random_options(void)
{
    struct problem problem = {.type = (gpusolve_type)(1 + random_below(4))};
    problem.engine = random_below(8) ? (gpusolve_engine)random_below(2) : GPUSOLVE_ENGINE_VENDOR;
    problem.check = random_below(2);
    problem.equilibrate = random_below(4) == 0;
    return problem;
}

static void expect_fit(const struct card *card, const struct problem *problem, struct tiling tiling)
{
    bool is_on_chip = tiling.kind == TILING_WHOLE;
    int64_t column_bytes = problem->n * (int64_t)gpusolve_type_size(problem->type);
    expect(tiling.threads >= 32 && tiling.threads % 32 == 0);
    expect(tiling.threads <= (is_on_chip ? BLOCK_MAX_THREADS : TILED_MAX_THREADS));
    expect(tiling.width > 0 && tiling.width % STRIP == 0 && tiling.width <= WIDEST_TILE);
    expect(tiling.shared_bytes > 0);
    expect(tiling.shared_bytes + DECLARED_SHARED_BYTES <= card->shared_bytes);
    if (is_on_chip)
        expect(tiling.shared_bytes >= column_bytes * (problem->n + problem->nrhs));
    if (tiling.kind == TILING_SHARED)
        expect(tiling.shared_bytes >= column_bytes * tiling.width);
}

static void a_tiling_fits_the_card_and_holds_the_system(void **state)
{
    (void)state;
    for (seed = 0; seed < 50000; seed++) {
        random_state = seed;
        struct problem problem = random_options();
        problem.n = 1 + (seed % 8 ? random_size(12) : random_below(PROBLEM_LARGEST_N));
        problem.nrhs = random_size(seed % 3 ? 7 : 31);
        problem.count = 1 + random_size(33);
        problem.task = random_below(5) ? GPUSOLVE_TASK_SOLVE : GPUSOLVE_TASK_SOLVE_FACTORED;
        const struct card *card = &cards[seed % COUNT_OF(cards)];
        expect_fit(card, &problem, lu_tiling(card, &problem));
    }
}

/* The library's tests count on these sizes to reach each method. */
static void each_method_has_its_sizes(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cards); i++) {
        for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
            struct problem problem = {.type = type, .n = 43, .nrhs = 1, .count = 5};
            assert_int_equal(lu_tiling(&cards[i], &problem).kind, TILING_WHOLE);
            problem.n = 243;
            assert_int_not_equal(lu_tiling(&cards[i], &problem).kind, TILING_WHOLE);
            problem.n = 10000;
            assert_int_equal(lu_tiling(&cards[i], &problem).kind, TILING_GLOBAL);
        }
    }
}

static struct route route_of(const struct card *card, struct problem problem)
{
    problem.type = problem.type ? problem.type : GPUSOLVE_F64;
    problem.count = problem.count ? problem.count : 1;
    return lu_selector.select(card, &problem, 1 << 30);
}

static void only_a_plain_solve_on_chip_needs_no_workspace(void **state)
{
    (void)state;
    double factors = 0;
    assert_int_equal(route_of(h100, (struct problem){.n = 40}).size_class, LU_BLOCK_PLAIN);
    assert_int_equal(route_of(h100, (struct problem){.n = 400}).size_class, LU_TILED);
    assert_int_equal(route_of(h100, (struct problem){.n = 40, .check = true}).size_class, LU_BLOCK);
    assert_int_equal(route_of(h100, (struct problem){.n = 40, .factors.data = &factors}).size_class,
                     LU_BLOCK);
}

static void only_a_screened_call_is_attempted(void **state)
{
    (void)state;
    static const struct {
        int64_t n;
        enum lu_attempt attempt, for_columns_from_factors;
    } sizes[] = {{4, LU_IN_THREAD, LU_NO_ATTEMPT},
                 {48, LU_IN_ROWS, LU_IN_SLABS},
                 {49, LU_IN_BLOCK, LU_IN_SLABS},
                 {128, LU_IN_HALVES, LU_NO_ATTEMPT},
                 {400, LU_NO_ATTEMPT, LU_NO_ATTEMPT}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct problem problem = {.n = sizes[i].n, .nrhs = 1, .count = 900, .check = true};
        assert_int_equal(route_of(h100, problem).attempt, LU_NO_ATTEMPT);
        problem.screens = true;
        struct route route = route_of(h100, problem);
        assert_int_equal(route.attempt, sizes[i].attempt);
        assert_int_equal(route.storage.probes, route.attempt ? 0 : SCREEN_PROBES);
        problem.task = GPUSOLVE_TASK_SOLVE_FACTORED;
        assert_int_equal(route_of(h100, problem).attempt, LU_FROM_FACTORS);
        problem.nrhs = 2;
        assert_int_equal(route_of(h100, problem).attempt, sizes[i].for_columns_from_factors);
    }
}

static void a_small_batch_is_one_launch(void **state)
{
    (void)state;
    static const struct {
        gpusolve_type type;
        int64_t n, count;
    } most[] = {{GPUSOLVE_F64, 5, 6336},  {GPUSOLVE_F32, 8, 6336},  {GPUSOLVE_F64, 9, 3168},
                {GPUSOLVE_C64, 16, 3168}, {GPUSOLVE_F64, 17, 1584}, {GPUSOLVE_C128, 32, 792}};
    for (size_t i = 0; i < COUNT_OF(most); i++) {
        struct problem problem = {.type = most[i].type,
                                  .n = most[i].n,
                                  .nrhs = 1,
                                  .count = most[i].count,
                                  .check = true,
                                  .screens = true};
        struct route route = route_of(h100, problem);
        assert_int_equal(route.size_class, LU_WARP_AT_ONCE);
        assert_true(!route.attempt && !route.lists_pending && route.round == problem.count);
        problem.count++;
        route = route_of(h100, problem);
        assert_int_equal(route.size_class, LU_WARP_PENDING);
        assert_int_equal(route.attempt, LU_IN_ROWS);
    }
    struct problem on_a_t4 = {
        .type = GPUSOLVE_F64, .n = 32, .nrhs = 1, .count = 41, .check = true, .screens = true};
    assert_int_equal(route_of(&cards[0], on_a_t4).size_class, LU_WARP_PENDING);
    on_a_t4.type = GPUSOLVE_F32;
    assert_int_equal(route_of(&cards[0], on_a_t4).size_class, LU_WARP_AT_ONCE);
    for (int64_t n = 4; n <= 33; n += 29) {
        struct problem problem = {.n = n, .nrhs = 1, .count = 1, .check = true, .screens = true};
        assert_int_not_equal(route_of(h100, problem).attempt, LU_NO_ATTEMPT);
    }
}

static void slabs_fit_the_card_beside_the_factors(void **state)
{
    (void)state;
    int seen[2] = {0};
    for (seed = 0; seed < 50000; seed++) {
        random_state = seed;
        struct problem problem = random_options();
        bool is_lu = random_below(2);
        problem.screens = problem.check;
        problem.n = 1 + random_size(9);
        problem.nrhs = random_size(10);
        problem.count = 1 + random_size(20);
        problem.task = random_below(2) ? GPUSOLVE_TASK_SOLVE : GPUSOLVE_TASK_SOLVE_FACTORED;
        const struct card *card = &cards[seed % COUNT_OF(cards)];
        struct route route =
            (is_lu ? lu_selector : cholesky_selector).select(card, &problem, 1 << 30);
        if (route.attempt != (is_lu ? (int)LU_IN_SLABS : (int)CHOLESKY_IN_BLOCK))
            continue;
        seen[is_lu]++;
        struct tiling tiling = route.attempt_tiling;
        int64_t factors = is_lu ? problem.n * problem.n : problem.n * (problem.n + 1) / 2;
        expect(tiling.threads >= 64 && tiling.threads <= SLAB_MAX_THREADS);
        expect(tiling.width * 32 <= tiling.threads &&
               (tiling.width > 0 || !(problem.nrhs || problem.check)));
        expect(tiling.shared_bytes >= (factors + problem.n * STRIP * tiling.width) *
                                          (int64_t)gpusolve_type_size(problem.type));
        expect(tiling.shared_bytes + DECLARED_SHARED_BYTES <= card->shared_bytes);
    }
    assert_true(seen[0] > 100 && seen[1] > 100);
}

static void a_product_for_the_residuals_takes_no_memory_for_a(void **state)
{
    (void)state;
    const struct selector *const selectors[] = {
        [GPUSOLVE_LU] = &lu_selector, [GPUSOLVE_CHOLESKY] = &cholesky_selector};
    struct problem problem = {
        .type = GPUSOLVE_F64, .n = 2000, .nrhs = 2000, .count = 1, .check = true, .screens = true};
    for (int method = GPUSOLVE_LU; method <= GPUSOLVE_CHOLESKY; method++) {
        problem.method = (gpusolve_method)method;
        struct route route = selectors[method]->select(h100, &problem, 1 << 20);
        assert_true(route.multiplies);
        /* The factors, X, its residuals and its steps. */
        assert_int_equal(
            parts_of_problem(&problem, &route.storage).size / sizeof(double[2000][2000]), 4);
    }
}

static void small_systems_take_no_workspace_in_a_capture(void **state)
{
    (void)state;
    struct problem problem = {.n = 8, .nrhs = 1, .count = 1000000, .check = true, .screens = true};
    assert_true(route_of(h100, problem).lists_pending);
    problem.is_captured = true;
    assert_false(route_of(h100, problem).lists_pending);
}

static void a_named_engine_is_kept_and_auto_chooses_one(void **state)
{
    (void)state;
    for (seed = 0; seed < 2000; seed++) {
        random_state = seed;
        struct problem problem = random_options();
        problem.n = 1 + random_size(24);
        problem.nrhs = random_size(12);
        problem.count = 1 + random_size(20);
        gpusolve_engine engine = route_of(h100, problem).engine;
        expect(engine == GPUSOLVE_ENGINE_NATIVE || engine == GPUSOLVE_ENGINE_VENDOR);
        expect(problem.engine == GPUSOLVE_ENGINE_AUTO || engine == problem.engine);
        expect(problem.n <= 32 || route_of(h100, problem).size_class > LU_WARP);
    }
}

struct trial {
    const struct card *card;
    struct problem common;
    gpusolve_system *systems;
    size_t budget;
    struct grouping schedule;
};

static struct grouping schedule_of(const struct trial *t)
{
    struct grouping schedule;
    struct problem problem = t->common;
    problem.systems = t->systems;
    assert_true(grouping_make(&lu_selector, t->card, &problem, t->budget, &schedule));
    return schedule;
}

static void for_random_batches(void (*check)(const struct trial *t))
{
    for (seed = 0; seed < (getenv("GPUSOLVE_TEST_FULL") ? 20000 : 500); seed++) {
        random_state = seed;
        struct trial t = {.card = &cards[seed % COUNT_OF(cards)], .common = random_options()};
        t.common.count = 1 + random_size(10);
        t.budget = random_below(3) ? (size_t)random_size(30) : SIZE_MAX;
        t.systems = test_calloc((size_t)t.common.count, sizeof *t.systems);
        int size_bits = 3 + (int)random_below(seed % 10 ? 10 : 20);
        int column_bits = seed % 2 ? 1 : 1 + (int)random_below(12);
        for (int64_t i = 0; i < t.common.count; i++) {
            t.systems[i].n = random_size(size_bits);
            t.systems[i].nrhs = random_size(column_bits);
        }
        t.schedule = schedule_of(&t);
        check(&t);
        grouping_free(&t.schedule);
        test_free(t.systems);
    }
}

static const gpusolve_system *system_at(const struct trial *t, int64_t place)
{
    return &t->systems[t->schedule.members[place].index];
}

static void check_each_once(const struct trial *t)
{
    bool *is_seen = test_calloc((size_t)t->common.count, sizeof *is_seen);
    for (int64_t i = 0; i < t->common.count; i++) {
        int64_t index = t->schedule.members[i].index;
        expect(index >= 0 && index < t->common.count && !is_seen[index]);
        is_seen[index] = true;
    }
    test_free(is_seen);
    int64_t next = 0;
    for (int64_t i = 0; i < t->schedule.group_count; i++) {
        expect(t->schedule.groups[i].first == next && t->schedule.groups[i].count > 0);
        next += t->schedule.groups[i].count;
    }
    expect(next == t->schedule.grouped_count);
    expect(next == 0 || t->schedule.groups[t->schedule.group_count - 1].ends_round);
}

static void each_member_is_placed_exactly_once(void **state)
{
    (void)state;
    for_random_batches(check_each_once);
}

static void check_engines(const struct trial *t)
{
    for (int64_t i = 0; i < t->common.count; i++) {
        bool is_grouped = i < t->schedule.grouped_count;
        int64_t n = system_at(t, i)->n;
        if (n <= 1000)
            expect(is_grouped == (n == 0 || t->common.engine != GPUSOLVE_ENGINE_VENDOR));
        else if (n > 20000)
            expect(!is_grouped);
    }
}

static void members_go_to_the_engine_that_was_asked_for(void **state)
{
    (void)state;
    for_random_batches(check_engines);
}

static size_t bytes_at(const struct trial *t, int64_t place)
{
    const gpusolve_system *system = system_at(t, place);
    struct problem member = grouping_resized(&t->common, system->n, system->nrhs, 1);
    return parts_of_problem(&member, &t->schedule.groups[0].route.storage).size;
}

static void check_round(const struct trial *t, int64_t first, int64_t end)
{
    const struct placed *members = t->schedule.members;
    size_t reach = 0;
    size_t largest = 0;
    for (int64_t i = first; i < end; i++) {
        size_t stop = members[i].offset + bytes_at(t, i);
        reach = stop > reach ? stop : reach;
        largest = bytes_at(t, i) > largest ? bytes_at(t, i) : largest;
        expect(members[i].offset % 16 == 0);
        expect(i == first || members[i].offset >= members[i - 1].offset + bytes_at(t, i - 1));
    }
    expect(reach <= t->schedule.bytes);
    expect(reach <= t->budget || reach == largest);
    /* A round ends only when the next member does not fit. */
    if (end < t->schedule.grouped_count)
        expect(reach + bytes_at(t, end) > t->budget);
}

static void check_rounds(const struct trial *t)
{
    int64_t first = 0;
    for (int64_t i = 0; i < t->schedule.group_count; i++) {
        const struct group *group = &t->schedule.groups[i];
        if (!group->ends_round)
            continue;
        check_round(t, first, group->first + group->count);
        first = group->first + group->count;
    }
}

static void a_round_keeps_the_budget_and_its_members_apart(void **state)
{
    (void)state;
    for_random_batches(check_rounds);
}

static void check_groups(const struct trial *t)
{
    for (int64_t i = 0; i < t->schedule.group_count; i++) {
        const struct group *group = &t->schedule.groups[i];
        for (int64_t place = group->first; place < group->first + group->count; place++) {
            const gpusolve_system *system = system_at(t, place);
            expect((system->n == 0) == (group->n == 0));
            if (system->n == 0)
                continue;
            expect(system->n <= group->n && system->nrhs <= group->nrhs);
            expect(group->n <= 32 || group->n <= 2 * system->n);
            expect(group->nrhs <= 32 || group->nrhs <= 8 * system->nrhs);
            struct problem member = t->common;
            member.n = system->n;
            member.nrhs = system->nrhs;
            expect_fit(t->card, &member, group->route.tiling);
        }
    }
}

static void a_group_holds_its_members_and_is_not_much_larger(void **state)
{
    (void)state;
    for_random_batches(check_groups);
}

static void check_purity(const struct trial *t)
{
    struct grouping again = schedule_of(t);
    expect(again.group_count == t->schedule.group_count && again.bytes == t->schedule.bytes);
    assert_memory_equal(again.members, t->schedule.members,
                        (size_t)t->common.count * sizeof *again.members);
    grouping_free(&again);
}

static void the_same_sizes_give_the_same_schedule(void **state)
{
    (void)state;
    for_random_batches(check_purity);
}

static void a_thousand_sizes_make_one_round_of_few_groups(void **state)
{
    (void)state;
    static gpusolve_system systems[1000];
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        systems[i] = (gpusolve_system){.n = 1 + (int64_t)i * 7 % 1000, .nrhs = 1};
    struct trial t = {h100, {.type = GPUSOLVE_F64, .count = 1000}, systems, .budget = SIZE_MAX};
    t.schedule = schedule_of(&t);
    assert_int_equal(t.schedule.grouped_count, 1000);
    assert_in_range(t.schedule.group_count, 4, 40);
    for (int64_t i = 0; i < t.schedule.group_count; i++)
        assert_int_equal(t.schedule.groups[i].ends_round, i == t.schedule.group_count - 1);
    /* The longest work starts first. */
    assert_int_equal(system_at(&t, 0)->n, 1000);
    /* Padding all to the largest would take 8 GB; the matrices themselves take 2.7. */
    assert_in_range(t.schedule.bytes, 2670000000U, 3000000000U);
    grouping_free(&t.schedule);
}

static void a_card_without_clusters_groups_the_same_members(void **state)
{
    (void)state;
    gpusolve_system systems[] = {
        {.n = 600, .nrhs = 1}, {.n = 1100, .nrhs = 1}, {.n = MIXED_MAX_N + 1, .nrhs = 1}};
    struct trial t = {&cards[1], {.type = GPUSOLVE_C128, .count = 3}, systems, .budget = SIZE_MAX};
    t.schedule = schedule_of(&t);
    assert_int_equal(t.schedule.grouped_count, 2);
    grouping_free(&t.schedule);
}

static void the_largest_sizes_allowed_have_a_class(void **state)
{
    (void)state;
    gpusolve_system systems[] = {{.n = 1, .nrhs = PROBLEM_LARGEST_NRHS},
                                 {.n = PROBLEM_LARGEST_N, .nrhs = PROBLEM_LARGEST_NRHS},
                                 {.n = PROBLEM_LARGEST_N},
                                 {.nrhs = PROBLEM_LARGEST_NRHS}};
    struct trial t = {h100,
                      {.type = GPUSOLVE_C128, .count = 4, .engine = GPUSOLVE_ENGINE_NATIVE},
                      systems,
                      .budget = 1 << 30};
    t.schedule = schedule_of(&t);
    assert_int_equal(t.schedule.group_count, 2);
    check_each_once(&t);
    check_rounds(&t);
    check_groups(&t);
    grouping_free(&t.schedule);
}

static void auto_leaves_to_the_vendor_what_it_would_lose(void **state)
{
    (void)state;
    struct card card = *h100;
    struct problem problem = {.type = GPUSOLVE_F64, .n = 20000, .nrhs = 1, .count = 1};
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    card = cards[1];
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_VENDOR);
    problem.n = 200;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    problem.task = GPUSOLVE_TASK_SOLVE_FACTORED;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    problem.nrhs = 2;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    problem = (struct problem){.type = GPUSOLVE_F64,
                               .n = 300,
                               .nrhs = 1,
                               .count = 1,
                               .task = GPUSOLVE_TASK_SOLVE_FACTORED};
    card = *h100;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    problem = (struct problem){.type = GPUSOLVE_C128, .n = 14000, .nrhs = 1, .count = 1};
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
    problem.check = true;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_VENDOR);
    problem.n = 8000;
    assert_int_equal(route_of(&card, problem).engine, GPUSOLVE_ENGINE_NATIVE);
}

static void auto_tries_single_precision_where_it_pays(void **state)
{
    (void)state;
    static const struct {
        int card;
        gpusolve_type type;
        gpusolve_method method;
        int64_t n, nrhs;
        bool tries;
    } cases[] = {
        {3, GPUSOLVE_F64, GPUSOLVE_LU, 20000, 1, true},
        {3, GPUSOLVE_F64, GPUSOLVE_LU, 8000, 1, false},
        {3, GPUSOLVE_C128, GPUSOLVE_LU, 8000, 1, true},
        {3, GPUSOLVE_F64, GPUSOLVE_LU, 20000, 1000, false},
        {3, GPUSOLVE_F64, GPUSOLVE_CHOLESKY, 32768, 1, true},
        {1, GPUSOLVE_F64, GPUSOLVE_LU, 32768, 1, false},
        {1, GPUSOLVE_F64, GPUSOLVE_CHOLESKY, 32768, 1, true},
        {2, GPUSOLVE_F64, GPUSOLVE_LU, 5000, 1, true},
        {2, GPUSOLVE_F64, GPUSOLVE_LU, 1000, 1, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct card *card = &cards[cases[i].card];
        struct problem problem = {.n = cases[i].n,
                                  .nrhs = cases[i].nrhs,
                                  .count = 1,
                                  .type = cases[i].type,
                                  .method = (uint8_t)cases[i].method};
        assert_int_equal(tries_single(card, &problem), cases[i].tries);
        problem.engine = GPUSOLVE_ENGINE_VENDOR;
        assert_false(tries_single(card, &problem));
        problem.factor_type = GPUSOLVE_FACTOR_SINGLE;
        assert_true(tries_single(card, &problem));
        problem.factor_type = GPUSOLVE_FACTOR_SAME;
        assert_false(tries_single(card, &problem));
    }
}

int main(void)
{
    const struct CMUnitTest schedule[] = {
        cmocka_unit_test(a_tiling_fits_the_card_and_holds_the_system),
        cmocka_unit_test(each_method_has_its_sizes),
        cmocka_unit_test(only_a_plain_solve_on_chip_needs_no_workspace),
        cmocka_unit_test(only_a_screened_call_is_attempted),
        cmocka_unit_test(a_small_batch_is_one_launch),
        cmocka_unit_test(slabs_fit_the_card_beside_the_factors),
        cmocka_unit_test(a_product_for_the_residuals_takes_no_memory_for_a),
        cmocka_unit_test(small_systems_take_no_workspace_in_a_capture),
        cmocka_unit_test(a_named_engine_is_kept_and_auto_chooses_one),
        cmocka_unit_test(each_member_is_placed_exactly_once),
        cmocka_unit_test(members_go_to_the_engine_that_was_asked_for),
        cmocka_unit_test(a_round_keeps_the_budget_and_its_members_apart),
        cmocka_unit_test(a_group_holds_its_members_and_is_not_much_larger),
        cmocka_unit_test(the_same_sizes_give_the_same_schedule),
        cmocka_unit_test(a_thousand_sizes_make_one_round_of_few_groups),
        cmocka_unit_test(auto_leaves_to_the_vendor_what_it_would_lose),
        cmocka_unit_test(auto_tries_single_precision_where_it_pays),
        cmocka_unit_test(a_card_without_clusters_groups_the_same_members),
        cmocka_unit_test(the_largest_sizes_allowed_have_a_class),
    };
    return cmocka_run_group_tests(schedule, NULL, NULL) != 0;
}
