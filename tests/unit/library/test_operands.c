/* gpusolve_problem: a layout for each operand, shared operands, arrays of pointers, and info. */
#include "problem.h"

#include <stdlib.h>
#include <string.h>

enum { A, B, X, FACTORS, MATRICES };

/* One of a problem's matrices in another form, on the target. */
struct variant {
    struct problem form; /* gives the layout */
    struct matrices held;
    gpusolve_lookup lookup;
    void *sent, **pointers, *sent_pointers;
};

/* Pointers lead to the members in reverse. */
static int64_t place_of(const struct variant *v, int64_t system)
{
    return v->lookup == GPUSOLVE_SHARED     ? 0
           : v->lookup == GPUSOLVE_POINTERS ? v->form.count - 1 - system
                                            : system;
}

static gpusolve_operand send(struct variant *v, const struct problem *p, const struct matrices *m)
{
    v->held = make_matrices(&v->form, m->columns, false);
    for (int64_t system = 0; system < p->count; system++)
        for (int64_t k = 0; k < p->n * m->columns; k++)
            set(&v->form, &v->held, place_of(v, system), k % p->n, k / p->n,
                get(p, m, system, k % p->n, k / p->n));
    v->sent = target_send(v->held.data, v->held.bytes);
    v->pointers = allocate((size_t)p->count * sizeof(void *));
    for (int64_t system = 0; system < p->count; system++)
        v->pointers[system] = (char *)v->sent + (size_t)(place_of(v, system) * v->held.stride) *
                                                    gpusolve_type_size(p->type);
    v->sent_pointers = target_send(v->pointers, (size_t)p->count * sizeof(void *));
    return (gpusolve_operand){v->lookup == GPUSOLVE_POINTERS ? v->sent_pointers : v->sent,
                              v->held.ld, v->held.stride, v->form.layout, v->lookup};
}

static void fetch(struct variant *v, const struct problem *p, const struct matrices *m,
                  bool is_output)
{
    target_fetch(v->held.data, v->sent, v->held.bytes);
    target_fetch(v->pointers, v->sent_pointers, 0);
    expect_gaps_untouched(&v->form, &v->held);
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t k = 0; k < p->n * m->columns; k++) {
            number value = get(&v->form, &v->held, place_of(v, system), k % p->n, k / p->n);
            if (is_output)
                set(p, m, system, k % p->n, k / p->n, value);
            else
                expect(p, system, value == get(p, m, system, k % p->n, k / p->n));
        }
    }
    free(v->held.data);
    free(v->pointers);
}

static gpusolve_error run_or_plan(const struct problem *p, const gpusolve_problem *problem,
                                  bool is_planned)
{
    gpusolve_options options = problem_options(p);
    options.layout = GPUSOLVE_COLUMN_MAJOR;
    if (!is_planned)
        return gpusolve_run(p->context, problem, &options);
    gpusolve_plan *plan = NULL;
    gpusolve_error error = gpusolve_plan_create(p->context, &plan, problem, &options);
    if (!error)
        error = gpusolve_plan_run(plan, NULL);
    gpusolve_plan_destroy(plan);
    return error;
}

/* Gives each matrix a random layout. `info` is on the host. */
static void run_in_forms(struct problem *p, gpusolve_task task, const gpusolve_lookup *lookups,
                         int32_t *info)
{
    const struct matrices *matrices[MATRICES] = {&p->a, &p->b, &p->x, &p->lu};
    struct variant variants[MATRICES];
    gpusolve_operand operands[MATRICES] = {{0}};
    int used = p->keeps_factors ? MATRICES : FACTORS;
    for (int i = 0; i < used; i++) {
        variants[i] = (struct variant){.form = *p, .lookup = lookups[i]};
        variants[i].form.layout = (gpusolve_layout)random_below(2);
        operands[i] = send(&variants[i], p, matrices[i]);
    }
    size_t count = (size_t)p->count;
    void *host[] = {p->pivots, p->results, p->errors, info}, *sent[COUNT_OF(host)];
    size_t bytes[] = {count * (size_t)p->n * sizeof *p->pivots, count * sizeof *p->results,
                      count * sizeof *p->errors, count * sizeof *info};
    for (size_t i = 0; i < COUNT_OF(host); i++)
        sent[i] = target_send(i > 0 ? memset(host[i], GAP_BYTE, bytes[i]) : host[i], bytes[i]);
    gpusolve_problem problem = {.size = sizeof problem,
                                .task = task,
                                .type = p->type,
                                .transpose = p->transpose,
                                .n = p->n,
                                .nrhs = p->nrhs,
                                .count = p->count,
                                .a = operands[A],
                                .b = operands[B],
                                .x = operands[X],
                                .factors = operands[FACTORS],
                                .pivots = sent[0],
                                .results = sent[1],
                                .error_estimates = sent[2],
                                .info = sent[3]};
    gpusolve_error error = run_or_plan(p, &problem, random_below(4) == 0);
    for (size_t i = 0; i < COUNT_OF(host); i++)
        target_fetch(host[i], sent[i], bytes[i]);
    assert_succeeds(error);
    for (int i = 0; i < used; i++)
        fetch(&variants[i], p, matrices[i],
              i == X || (i == FACTORS && task != GPUSOLVE_TASK_SOLVE_FACTORED));
    expect_estimates(p);
}

static gpusolve_lookup lookup_of_output(void)
{
    return random_below(2) ? GPUSOLVE_POINTERS : GPUSOLVE_STRIDED;
}

static void try_forms(struct problem shape)
{
    struct problem p = problem_make(shape);
    int32_t *info = allocate((size_t)p.count * sizeof *info);
    gpusolve_lookup lookups[] = {(gpusolve_lookup)random_below(3), (gpusolve_lookup)random_below(3),
                                 lookup_of_output(), lookup_of_output()};
    if (lookups[A] == GPUSOLVE_SHARED)
        repeat_first(&p.a, p.count);
    if (lookups[B] == GPUSOLVE_SHARED)
        repeat_first(&p.b, p.count);
    run_in_forms(&p, GPUSOLVE_TASK_SOLVE, lookups, info);
    for (int64_t system = 0; system < p.count; system++) {
        expect_solved(&p, system);
        expect(&p, system, info[system] == 0);
    }
    if (p.keeps_factors) {
        expect_factors(&p, p.count - 1);
        lookups[FACTORS] = lookups[A] == GPUSOLVE_SHARED ? GPUSOLVE_SHARED : lookup_of_output();
        if (lookups[A] == GPUSOLVE_SHARED) {
            repeat_first(&p.lu, p.count);
            memset(p.pivots + p.n, 0, (size_t)((p.count - 1) * p.n) * sizeof *p.pivots);
        }
        p.transpose = (gpusolve_transpose)random_below(3);
        run_in_forms(&p, GPUSOLVE_TASK_SOLVE_FACTORED, lookups, info);
        expect_all_solved(&p);
    }
    free(info);
    problem_free(&p);
}

static void each_operand_has_its_own_layout_and_lookup(void **state)
{
    (void)state;
    const int64_t sizes[] = {1, 3, 4, 8, 13, 16, 32, ON_CHIP_N};
    for (int seed = 0; seed < (small_run ? 24 : 260); seed++) {
        random_seed((uint64_t)seed);
        struct problem shape = {.type = 1 + random_below(4),
                                .n = seed % 29 == 28 ? TILED_N : sizes[seed % COUNT_OF(sizes)]};
        shape.nrhs = random_below(2) ? 1 : 2 + random_below(4);
        shape.count = 1 + random_below(shape.n > 32 ? 4 : 20);
        shape.gap = random_below(2) * random_below(4);
        shape.flags = random_below(2) ? GPUSOLVE_NO_CHECK : 0;
        shape.keeps_factors = random_below(2);
        try_forms(shape);
    }
    for (int64_t n = 6; !small_run && n <= 32; n += 2) {
        struct problem shape = {.type = n % 6 ? 1 + random_below(4) : GPUSOLVE_F64, .n = n};
        shape.count = problem_crowd(&shape);
        if (shape.count)
            try_forms(shape);
    }
    for (int form = 0; !small_run && target.backend == GPUSOLVE_BACKEND_CUDA && form < 6; form++)
        try_forms((struct problem){.type = GPUSOLVE_F64,
                                   .n = 1030,
                                   .count = 2,
                                   .keeps_factors = form > 1,
                                   .flags = form % 2 ? GPUSOLVE_NO_CHECK : 0});
}

static void info_is_the_first_zero_pivot(void **state)
{
    (void)state;
    const int64_t sizes[] = {2, 7, 32, ON_CHIP_N, TILED_N};
    const gpusolve_lookup strided[MATRICES] = {GPUSOLVE_STRIDED};
    random_seed(1);
    for (size_t i = 0; i < 3 * (small_run ? 4 : COUNT_OF(sizes)); i++) {
        struct problem p = problem_make((struct problem){.type = 1 + i % 4,
                                                         .n = sizes[i / 3],
                                                         .count = 4,
                                                         .flags = i % 3 ? GPUSOLVE_NO_CHECK : 0,
                                                         .keeps_factors = i % 3 == 2});
        int32_t info[4], middle = (int32_t)p.n / 2;
        for (int64_t row = 0; row < p.n; row++) {
            set(&p, &p.a, 1, row, middle - 1, 0);
            set(&p, &p.a, 1, row, p.n - 1, 0);
            set(&p, &p.a, 2, row, p.n - 1, 0);
        }
        run_in_forms(&p, GPUSOLVE_TASK_SOLVE, strided, info);
        assert_memory_equal(info, ((int32_t[]){0, middle, (int32_t)p.n, 0}), sizeof info);
        problem_free(&p);
    }
}

static void mixed_sizes_take_a_layout_for_each_operand(void **state)
{
    (void)state;
    /* Row-major A and X, and column-major B. The second system is singular. */
    struct arrays {
        double a[5], b[5], x[5];
        gpusolve_result results[2];
        int32_t info[2];
    } host = {.a = {1, 2, 0, 4, 0}, .b = {5, 8, 11, 16, 1}}, *sent = NULL;
    gpusolve_context *context = target_context();
    sent = target_send(&host, sizeof host);
    const gpusolve_system systems[] = {{2, 2, sent->a, 0, sent->b, 0, sent->x, 0},
                                       {1, 1, sent->a + 4, 0, sent->b + 4, 0, sent->x + 4, 0}};
    gpusolve_problem problem = {.size = sizeof problem,
                                .type = GPUSOLVE_F64,
                                .count = 2,
                                .a.layout = GPUSOLVE_ROW_MAJOR,
                                .x.layout = GPUSOLVE_ROW_MAJOR,
                                .systems = systems,
                                .results = sent->results,
                                .info = sent->info};
    gpusolve_error error = gpusolve_run(
        context, &problem,
        &(gpusolve_options){.size = sizeof(gpusolve_options), .engine = target.engine});
    target_fetch(&host, sent, sizeof host);
    assert_succeeds(error);
    assert_memory_equal(host.x, ((double[]){1, 3, 2, 4}), 4 * sizeof(double));
    assert_memory_equal(host.info, ((int32_t[]){0, 1}), sizeof host.info);
}

/* Two systems that are found by pointers, in reverse. Their answers are (1, 2) and (3, 4). */
struct pair {
    double a[2][4], b[2][2];
    void *pointers[4]; /* to each A, and then each B */
    int32_t pivots[4], info[2];
    gpusolve_result results[2];
};

/* As for cuBLAS, the factors replace A and X replaces B. */
static gpusolve_problem send_pair(struct pair *host, struct pair **on_target)
{
    *host = (struct pair){.a = {{4, 0, 0, 8}, {0, 2, 1, 0}}, .b = {{12, 32}, {2, 2}}};
    struct pair *sent = *on_target = target_send(host, sizeof *host);
    for (int i = 0; i < 2; i++) {
        host->pointers[i] = sent->a[1 - i];
        host->pointers[2 + i] = sent->b[1 - i];
    }
    void **pointers = target_send(host->pointers, sizeof host->pointers);
    gpusolve_operand a = {.data = pointers, .lookup = GPUSOLVE_POINTERS};
    gpusolve_operand b = {.data = pointers + 2, .lookup = GPUSOLVE_POINTERS};
    return (gpusolve_problem){.size = sizeof(gpusolve_problem),
                              .type = GPUSOLVE_F64,
                              .n = 2,
                              .nrhs = 1,
                              .count = 2,
                              .a = a,
                              .b = b,
                              .x = b,
                              .factors = a,
                              .pivots = sent->pivots,
                              .results = sent->results,
                              .info = sent->info};
}

static void expect_pair(struct pair *host, struct pair *sent, const gpusolve_problem *problem,
                        gpusolve_status status)
{
    target_fetch(host, sent, sizeof *host);
    target_fetch(host->pointers, (void *)problem->a.data, 0);
    assert_memory_equal(host->b, ((double[]){3, 4, 1, 2}), sizeof host->b);
    assert_memory_equal(host->a, ((double[]){4, 0, 0, 8, 2, 0, 0, 1}), sizeof host->a);
    assert_memory_equal(host->pivots, ((int32_t[]){2, 2, 1, 2}), sizeof host->pivots);
    assert_int_equal(host->results[0].status, status);
    assert_int_equal(host->results[1].status, status);
}

static void arrays_of_pointers_work_in_place(void **state)
{
    (void)state;
    gpusolve_context *context = target_context();
    const gpusolve_options options = {.size = sizeof options, .engine = target.engine};
    struct pair host, *sent = NULL;
    gpusolve_problem problem = send_pair(&host, &sent);
    problem.task = GPUSOLVE_TASK_FACTOR;
    assert_succeeds(gpusolve_run(context, &problem, &options));
    problem.task = GPUSOLVE_TASK_SOLVE_FACTORED;
    assert_succeeds(gpusolve_run(context, &problem, &options));
    expect_pair(&host, sent, &problem, GPUSOLVE_UNCHECKED);
}

static void a_plan_takes_other_pointers_but_no_other_form(void **state)
{
    (void)state;
    gpusolve_context *context = target_context();
    const gpusolve_options options = {.size = sizeof options, .engine = target.engine};
    struct pair hosts[2], *sent[2];
    const gpusolve_problem problems[] = {send_pair(&hosts[0], &sent[0]),
                                         send_pair(&hosts[1], &sent[1])};
    gpusolve_problem changed[] = {problems[1], problems[1], problems[1]};
    changed[0].info = NULL;
    changed[1].a.layout = changed[1].factors.layout = GPUSOLVE_ROW_MAJOR;
    changed[2].x = (gpusolve_operand){.data = sent[1]->b};
    gpusolve_plan *plan = NULL;
    assert_succeeds(gpusolve_plan_create(context, &plan, &problems[0], &options));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        assert_refused(gpusolve_plan_set(plan, &changed[i]), GPUSOLVE_ERROR_ARGUMENT,
                       "layouts and lookups cannot change, and no array can be added or left out");
    assert_succeeds(gpusolve_plan_set(plan, &problems[1]));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    for (int i = 0; i < 2; i++)
        expect_pair(&hosts[i], sent[i], &problems[i], GPUSOLVE_OK);
    gpusolve_plan_destroy(plan);
}

static void a_problem_may_be_newer_but_not_cut_short(void **state)
{
    (void)state;
    gpusolve_context *context = target_context();
    double a = 0, b = 1, x = 0;
    int32_t info = -1;
    gpusolve_result result;
    struct {
        gpusolve_problem known;
        int64_t added;
    } p = {.known = {.size = sizeof(gpusolve_options),
                     .type = GPUSOLVE_F64,
                     .n = 1,
                     .nrhs = 1,
                     .count = 1,
                     .a.data = &a,
                     .b.data = &b,
                     .x.data = &x,
                     .results = &result,
                     .info = &info}};
    assert_refused(gpusolve_run(context, &p.known, NULL), GPUSOLVE_ERROR_ARGUMENT,
                   "set it to sizeof(gpusolve_problem)");
    p.known.size = sizeof p;
    assert_succeeds(gpusolve_run(context, &p.known, NULL));
    assert_int_equal(info, 1);
    p.added = 1;
    assert_refused(gpusolve_run(context, &p.known, NULL), GPUSOLVE_ERROR_ARGUMENT,
                   "gpusolve_problem sets a field");
}

static void bad_operands_are_named(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    gpusolve_context *context = target_context();
    double a[2] = {1, 2}, x[2] = {0};
    const void *pointers[] = {a, NULL};
    gpusolve_result results[2];
    const gpusolve_problem good = {.size = sizeof good,
                                   .type = GPUSOLVE_F64,
                                   .n = 1,
                                   .nrhs = 1,
                                   .count = 2,
                                   .a.data = a,
                                   .b.data = a,
                                   .x.data = x,
                                   .results = results};
    gpusolve_problem p = good;
    assert_succeeds(gpusolve_run(context, &p, NULL));
    assert_refused(gpusolve_run(context, NULL, NULL), bad, "the problem is NULL");
    assert_refused(gpusolve_run(context, &p,
                                &(gpusolve_options){.size = sizeof(gpusolve_options),
                                                    .layout = GPUSOLVE_ROW_MAJOR}),
                   bad, "layouts from its operands");
    p.x.lookup = GPUSOLVE_SHARED;
    assert_refused(gpusolve_run(context, &p, NULL), bad,
                   "writes x, so the systems cannot share it");
    p.x.lookup = (gpusolve_lookup)3;
    assert_refused(gpusolve_run(context, &p, NULL), bad, "x has the unknown lookup 3");
    p.x = (gpusolve_operand){.data = a, .layout = GPUSOLVE_ROW_MAJOR};
    assert_refused(gpusolve_run(context, &p, NULL), bad, "used in place");
    p = good;
    p.a = (gpusolve_operand){.data = pointers, .lookup = GPUSOLVE_POINTERS};
    assert_refused(gpusolve_run(context, &p, NULL), bad, "pointer 1 of a is NULL");
    pointers[0] = pointers[1] = target_send(x, sizeof x);
    if (target.on_device)
        assert_refused(gpusolve_run(context, &p, NULL), bad, "their array must be there too");
    target_fetch(x, (void *)pointers[0], 0);
    p.systems = (gpusolve_system[2]){{0}};
    assert_refused(gpusolve_run(context, &p, NULL), bad, "a gives only its layout");
}

int run_operand_tests(void)
{
    const struct CMUnitTest operands[] = {
        cmocka_unit_test(each_operand_has_its_own_layout_and_lookup),
        cmocka_unit_test(info_is_the_first_zero_pivot),
        cmocka_unit_test(mixed_sizes_take_a_layout_for_each_operand),
        cmocka_unit_test(arrays_of_pointers_work_in_place),
        cmocka_unit_test(a_plan_takes_other_pointers_but_no_other_form),
        cmocka_unit_test(a_problem_may_be_newer_but_not_cut_short),
        cmocka_unit_test(bad_operands_are_named),
    };
    return cmocka_run_group_tests(operands, NULL, NULL);
}
