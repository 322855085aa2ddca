/* Sizes above a warp, around each boundary between the native engine's methods. */
#include "problem.h"

#include <stdlib.h>
#include <string.h>

/* The other engines have none of these boundaries. */
static bool is_thorough(void)
{
    return !small_run && (full_run || target.engine == GPUSOLVE_ENGINE_NATIVE);
}

static void awkward_sizes_are_solved(void **state)
{
    (void)state;
    const int64_t sizes[] = {33, 65, 129, 63, 64, 100, 127, 128, 200, 257, 513, 1000, 1025};
    random_seed(1);
    for (size_t i = 0; i < (small_run ? 3 : COUNT_OF(sizes)); i++) {
        FOR_EACH_TYPE (type) {
            bool is_large = sizes[i] > 257 && !full_run;
            if (is_large && !is_thorough() && type != 1 + i % 4)
                continue;
            for (int form = 0; form < (is_large ? 1 : is_thorough() ? 8 : 2); form++)
                solve_and_check(
                    (struct problem){.type = type,
                                     .n = sizes[i],
                                     .flags = (form + type / 2 + i) % 2 ? GPUSOLVE_NO_CHECK : 0,
                                     .layout = (form / 2 + type + i) % 2,
                                     .count = form / 4 ? 3 : 1,
                                     .nrhs = 1 + random_below(2) * random_below(4),
                                     .gap = random_below(2) * random_below(4),
                                     .x_in_b = random_below(4) == 0});
        }
    }
}

/* Wherever tuning puts the end of the on-chip method, it is passed here. */
static void every_middle_size_is_solved(void **state)
{
    (void)state;
    random_seed(2);
    FOR_EACH_TYPE (type) {
        for (int64_t n = 33; n <= affordable_size(TILED_N); n += is_thorough() ? 1 : 11)
            solve_and_check((struct problem){
                .type = type, .n = n, .flags = random_below(3) ? GPUSOLVE_NO_CHECK : 0});
    }
}

/* The first is too tall only as an sm_75, where a small run can afford it. */
static void columns_too_tall_for_shared_memory_are_solved(void **state)
{
    (void)state;
    const struct problem shapes[] = {
        {.type = GPUSOLVE_C128, .n = 203},
        {.type = GPUSOLVE_C128, .n = 931, .count = 2, .nrhs = 3, .layout = GPUSOLVE_ROW_MAJOR},
        {.type = GPUSOLVE_F64, .n = 1803, .flags = GPUSOLVE_NO_CHECK, .keeps_factors = true},
        {.type = GPUSOLVE_C64, .n = 1803, .nrhs = 34},
        {.type = GPUSOLVE_F32, .n = 3701, .gap = 1},
    };
    random_seed(3);
    for (size_t i = 0; i < (!is_thorough() ? 1 : full_run ? COUNT_OF(shapes) : 3); i++) {
        struct problem p = problem_make(shapes[i]);
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        if (p.keeps_factors) {
            expect_factors(&p, 0);
            p.transpose = GPUSOLVE_TRANSPOSE;
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
        }
        problem_free(&p);
    }
}

static void any_number_of_right_sides_is_solved(void **state)
{
    (void)state;
    const int64_t sizes[] = {33, 20, 96, 100, TILED_N};
    const int64_t widths[] = {9, 33, 2, 8, 31, 32, 70, 301};
    random_seed(4);
    for (size_t i = 0; i < (small_run ? 2 : COUNT_OF(sizes)); i++) {
        for (size_t k = 0; k < (is_thorough() ? COUNT_OF(widths) : 2); k++) {
            FOR_EACH_TYPE (type)
                solve_and_check((struct problem){.type = type,
                                                 .n = sizes[i],
                                                 .nrhs = widths[k] + (sizes[i] <= 32 ? 40 : 0),
                                                 .count = 1 + random_below(2),
                                                 .flags = (type + k) % 2 ? GPUSOLVE_NO_CHECK : 0,
                                                 .layout = (gpusolve_layout)random_below(2),
                                                 .gap = random_below(2),
                                                 .x_in_b = random_below(3) == 0});
        }
    }
}

/* More blocks than a card runs at once. */
static void a_crowded_card_gives_the_same_bits_each_time(void **state)
{
    (void)state;
    const struct problem shapes[] = {
        {.type = GPUSOLVE_F64, .n = 33, .count = 4000},
        {.type = GPUSOLVE_C64, .n = 64, .count = 1100, .flags = GPUSOLVE_NO_CHECK},
        {.type = GPUSOLVE_F64, .n = 128, .count = 300, .flags = GPUSOLVE_NO_CHECK},
        {.type = GPUSOLVE_C128, .n = 129, .count = 150, .nrhs = 2},
        {.type = GPUSOLVE_F32, .n = TILED_N, .count = 140},
        {.type = GPUSOLVE_F64, .n = 300, .count = 70, .flags = GPUSOLVE_NO_CHECK},
        {.type = GPUSOLVE_F64, .n = 700, .count = 2, .nrhs = 2},
    };
    if (small_run)
        skip();
    random_seed(5);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct problem shape = shapes[i];
        if (!is_thorough())
            shape.count = 2 + shape.count / 30;
        struct problem p = problem_make(shape);
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        size_t result_bytes = (size_t)p.count * sizeof *p.results;
        char *first = allocate(p.x.bytes + result_bytes);
        memcpy(first, p.x.data, p.x.bytes);
        memcpy(first + p.x.bytes, p.results, result_bytes);
        for (int repeat = 0; repeat < 2; repeat++) {
            problem_run(&p, CALL_SOLVE);
            expect(&p, 0, memcmp(first, p.x.data, p.x.bytes) == 0);
            expect(&p, 0, memcmp(first + p.x.bytes, (char *)p.results, result_bytes) == 0);
        }
        free(first);
        problem_free(&p);
    }
}

static void blocked_factors_serve_every_transposition(void **state)
{
    (void)state;
    const int64_t sizes[] = {33, 65, 129, 257};
    random_seed(6);
    for (size_t i = 0; i < (small_run ? 1 : COUNT_OF(sizes)); i++) {
        for (int form = 0; form < 8; form++) {
            struct problem p = problem_make((struct problem){.type = 1 + form % 4,
                                                             .n = sizes[i],
                                                             .nrhs = (form + i) % 3 ? 1 : 35,
                                                             .count = 1 + random_below(2),
                                                             .layout = form / 4,
                                                             .gap = random_below(3),
                                                             .lu_in_a = random_below(2),
                                                             .keeps_factors = true});
            p.flags = random_below(2) ? GPUSOLVE_NO_CHECK : 0;
            problem_run(&p, random_below(2) ? CALL_FACTOR : CALL_SOLVE);
            expect_factors(&p, p.count - 1);
            for (; p.transpose <= GPUSOLVE_CONJUGATE_TRANSPOSE; p.transpose++) {
                p.flags = (form + p.transpose) % 2 ? GPUSOLVE_NO_CHECK : 0;
                problem_run(&p, CALL_SOLVE_FACTORED);
                expect_all_solved(&p);
                /* Refinement would hide a wrong substitution, so only a high condition excuses it.
                 */
                expect(&p, 0,
                       p.results[0].refinements == 0 ||
                           p.results[0].rcond < 1e4 * type_epsilon(p.type));
            }
            problem_free(&p);
        }
    }
}

/* The systems take four times the limit. */
static void a_batch_goes_in_rounds_under_a_memory_limit(void **state)
{
    (void)state;
    if (small_run || target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    random_seed(7);
    gpusolve_context *context = context_with(2 << 20);
    solve_and_check(
        (struct problem){.type = GPUSOLVE_F64, .n = 50, .count = 419, .context = context});
    solve_and_check(
        (struct problem){.type = GPUSOLVE_F32, .n = TILED_N, .count = 37, .context = context});
    gpusolve_destroy(context);
}

int run_blocked_tests(void)
{
    const struct CMUnitTest blocked[] = {
        cmocka_unit_test(awkward_sizes_are_solved),
        cmocka_unit_test(every_middle_size_is_solved),
        cmocka_unit_test(columns_too_tall_for_shared_memory_are_solved),
        cmocka_unit_test(any_number_of_right_sides_is_solved),
        cmocka_unit_test(a_crowded_card_gives_the_same_bits_each_time),
        cmocka_unit_test(blocked_factors_serve_every_transposition),
        cmocka_unit_test(a_batch_goes_in_rounds_under_a_memory_limit),
    };
    return cmocka_run_group_tests(blocked, NULL, NULL);
}
