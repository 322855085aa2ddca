/* The public distributed solve: its arguments, its memory, and B and X. */
#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>

#include "api/abi.h"
#include "api/arguments.h"
#include "common/layout.h"
#include "dist/local_matrix.h"
#include "problem/message.h"
#include "problem/screen.h"

enum { WIDEST_PANEL = 512 };

static gpusolve_error check_array(const char *name, const struct operand *array)
{
    if (operand_bytes(array) == 0)
        return GPUSOLVE_SUCCESS;
    if (!array->data)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL", name);
    if (array->ld < operand_line_length(array) || array->ld > INT32_MAX)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "ld%s is %" PRId64 ", outside %" PRId64 " to 2^31 - 1", name, array->ld,
                           operand_line_length(array));
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error check_arrays(const struct local_matrix *s)
{
    gpusolve_error error = check_array("a", &s->problem.a);
    if (!error && s->comm->peers.rank == 0)
        error = check_array("b", &s->problem.b);
    return error ? error : check_array("x", &s->problem.x);
}

static gpusolve_error take_arguments(struct local_matrix *s, const gpusolve_distributed *given,
                                     gpusolve_result *result, const gpusolve_options *options)
{
    struct problem *problem = &s->problem;
    gpusolve_distributed system;
    gpusolve_error error = given ? abi_read(&system, sizeof system, given, "gpusolve_distributed")
                                 : message_set(GPUSOLVE_ERROR_ARGUMENT, "the system is NULL");
    if (error || !given)
        return error;
    error = arguments_take_sizes(problem, system.type, system.n, system.nrhs, result, options);
    s->n = system.n;
    problem->stream = s->comm->stream;
    if (!error)
        error = local_take_grid(s, &system);
    if (error)
        return error;
    problem->info.data = system.info;
    s->progress = system.progress;
    s->user = system.user;
    s->element = gpusolve_type_size(problem->type);
    problem->a.rows = s->rows.own;
    problem->a.columns = s->columns.own;
    operand_place(&problem->a, system.a, system.lda, 0);
    operand_place(&problem->b, system.b, system.ldb, 0);
    operand_place(&problem->x, system.x, system.ldx, 0);
    s->a = operand_matrix(&problem->a);
    s->width = s->calls->widest_panel(context_access(s->comm->context).state, problem->type);
    return check_arrays(s);
}

static void agree_on_shape(struct local_matrix *s)
{
    static const char *const names[] = {
        "back ends", "types",   "values of n", "values of nrhs", "blocks",
        "flags",     "layouts", "grids",       "engines",        "methods or triangles"};
    enum { SAME = sizeof names / sizeof *names, VALUES = SAME + 1 };
    const struct problem *problem = &s->problem;
    int64_t values[2 * VALUES + 1] = {0};
    if (!s->error)
        memcpy(values,
               (int64_t[VALUES]){s->comm->calls != NULL, problem->type, s->n, problem->nrhs,
                                 s->block,
                                 problem->check + 2 * problem->refine + 4 * problem->equilibrate +
                                     8 * problem->screens,
                                 problem->a.is_row_major, s->rows.places, problem->engine,
                                 4 * problem->method + problem->a.triangle, s->width},
               sizeof(int64_t[VALUES]));
    local_compare(s, values, VALUES);
    for (int i = 0; !s->error && i < SAME; i++) {
        if (values[i] != -values[VALUES + i])
            s->error =
                message_set(GPUSOLVE_ERROR_ARGUMENT, "the ranks have different %s", names[i]);
    }
    for (s->width = WIDEST_PANEL;
         !s->error && (s->block % s->width != 0 || s->width > -values[VALUES + SAME]);)
        s->width /= 2;
}

static size_t piece_bytes(const struct local_matrix *s)
{
    return s->vendor ? (size_t)(s->width * check_columns(&s->problem)) * s->element : 0;
}

static size_t lay_out_resident(struct local_matrix *s, void *base)
{
    struct layout layout = {base, 0};
    size_t n = (size_t)s->n, vectors = n * (size_t)check_columns(&s->problem) * s->element;
    int64_t order = local_padded_order(s);
    int64_t rows = axis_before(s, &s->rows, order), columns = axis_before(s, &s->columns, order);
    bool by_rows = !s->vendor;
    /* Whole cache lines, and not a power of two, whose lines would all fall in one set. */
    int64_t ld = (divide_up(by_rows ? columns : rows, 16) | 1) * 16;
    size_t factors = (size_t)(ld * (by_rows ? rows : columns)) * s->element;
    bool is_in_place = s->problem.overwrite && s->a_is_resident && s->a.is_row_major == by_rows &&
                       order == s->n && !problem_is_hermitian(&s->problem);
    s->lu = is_in_place ? s->a : (struct matrix){layout_take(&layout, factors), ld, by_rows};
    struct panel_message first = {0, s->n, local_panel_columns(s, 0), NULL};
    size_t message = s->vendor ? (size_t)(rows * first.columns) * s->element
                               : s->calls->message_bytes(s->blocks, &first);
    for (int i = 0; i < 2; i++)
        s->messages[i] = layout_take(&layout, message);
    s->own_piece = layout_take(&layout, piece_bytes(s));
    s->y = layout_take(&layout, vectors);
    s->residual = layout_take(&layout, n * (size_t)check_group(&s->problem) * s->element);
    s->own_sums = layout_take(&layout, check_sum_count(&s->problem) * sizeof *s->own_sums);
    s->own_units = layout_take(&layout, n * sizeof *s->own_units);
    s->own_pivots = layout_take(&layout, n * sizeof *s->own_pivots);
    return layout.size;
}

static size_t lay_out_host(struct local_matrix *s, void *base)
{
    struct layout layout = {base, 0};
    size_t n = (size_t)s->n, sums = check_sum_count(&s->problem);
    s->b = layout_take(&layout, n * (size_t)s->problem.nrhs * s->element);
    s->check = (struct check){
        .b = {s->b, operand_line_length(&s->problem.b), s->problem.b.is_row_major},
        .probes = SCREEN_PROBES,
        .owner = s,
        .solve = local_solve,
        .subtract = local_subtract,
        .sum_products = local_sum_products,
    };
    check_lay_out(&s->check, &s->problem, &layout);
    s->spare = layout_take(&layout, n * s->element);
    s->totals = layout_take(&layout, (sums > n ? sums : n) * sizeof *s->totals);
    s->picked = layout_take(&layout, 2 * n * sizeof *s->picked);
    s->piece = layout_take(&layout, piece_bytes(s));
    s->sums = layout_take(&layout, sums * sizeof *s->sums);
    s->positions = layout_take(&layout, n * sizeof *s->positions);
    return layout.size;
}

/* Returns the host memory. */
static void *allocate(struct local_matrix *s)
{
    void *resident = NULL, *host = calloc(1, lay_out_host(s, NULL));
    lay_out_host(s, host);
    s->error = host ? s->calls->open(context_access(s->comm->context).state, &s->problem, s->width,
                                     s->rows.own, &s->blocks)
                    : message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the right-hand sides");
    if (local_has_tiles(s))
        LOCAL_CALL(s, is_resident, s->a.data, &s->a_is_resident);
    LOCAL_CALL(s, reserve, lay_out_resident(s, NULL), &resident);
    if (!s->error)
        lay_out_resident(s, resident);
    if (!s->error && s->problem.a.triangle != GPUSOLVE_WHOLE) {
        size_t bytes = (size_t)(s->rows.own * s->columns.own) * s->element;
        s->whole = malloc(bytes + 1);
        if (!s->whole)
            s->error = message_set(GPUSOLVE_ERROR_MEMORY,
                                   "no host memory for both triangles of this rank's share");
    }
    int64_t failed = 0;
    local_compare(s, &failed, 0);
    return host;
}

/* Between the caller's B or X and our packed one. */
static void move_columns(struct local_matrix *s, const struct operand *theirs, char *ours,
                         bool is_input)
{
    size_t line = (size_t)operand_line_length(theirs) * s->element;
    size_t lines = (size_t)operand_line_count(theirs), pitch = (size_t)theirs->ld * s->element;
    struct line_copy in = {ours, theirs->data, line, pitch, line, lines},
                     out = {theirs->data, ours, pitch, line, line, lines};
    LOCAL_CALL(s, copy, is_input ? &in : &out);
}

static struct verdict solve(struct local_matrix *s)
{
    if (s->comm->peers.rank == 0)
        move_columns(s, &s->problem.b, s->b, true);
    local_bcast(s, s->b, local_bytes(s, s->problem.nrhs), 0);
    gpusolve_status status = local_load(s);
    struct diagonal diagonal = {.status = GPUSOLVE_NON_FINITE};
    /* Equal entries are singular, but Cholesky calls them not positive definite, at a pivot. */
    bool is_factored =
        status == GPUSOLVE_OK || (status == GPUSOLVE_SINGULAR && problem_is_hermitian(&s->problem));
    if (!s->error && is_factored && check_b_is_finite(&s->check))
        diagonal = s->vendor ? local_factor_by_vendor(s) : local_factor(s);
    struct verdict verdict =
        check_solve(&s->check, s->error ? GPUSOLVE_NON_FINITE : status, diagonal);
    struct matrix x = {s->check.x, s->n, false};
    for (int64_t j = 0; j < s->problem.nrhs; j++)
        for (int64_t i = 0; i < s->n; i++)
            memcpy(local_at(s, s->check.b, i, j).data, local_at(s, x, i, j).data, s->element);
    move_columns(s, &s->problem.x, s->b, false);
    return s->error ? rule_unmeasured(GPUSOLVE_NON_FINITE) : verdict;
}

gpusolve_error gpusolve_solve_distributed(gpusolve_comm *comm, const gpusolve_distributed *system,
                                          gpusolve_result *result, const gpusolve_options *options)
{
    bool is_captured = false;
    gpusolve_error error = gpusolve_comm_status(comm);
    if (!error && comm->calls)
        error = comm->calls->is_captured(comm->streams, &is_captured);
    if (error || is_captured)
        return error ? error
                     : message_set(
                           GPUSOLVE_ERROR_ARGUMENT,
                           "a distributed solve waits for its answer, so it cannot be captured");
    struct local_matrix s = {.comm = comm, .calls = context_access(comm->context).blocks};
    s.error = take_arguments(&s, system, result, options);
    agree_on_shape(&s);
    if (s.error)
        return s.error;
    rule_report_empty(s.problem.type, problem_outputs(&s.problem), 0);
    if (s.n == 0)
        return GPUSOLVE_SUCCESS;
    void *host = allocate(&s);
    bool has_begun = !s.error;
    /* As in the CPU back end: a caller's flush to zero would hide small numbers from the checks. */
    femode_t callers;
    (void)fegetmode(&callers);
    (void)fesetmode(FE_DFL_MODE);
    if (has_begun)
        rule_report(solve(&s), problem_outputs(&s.problem), 0);
    (void)fesetmode(&callers);
    /* The other ranks will then time out, and MPI may still use the arrays that it was given. */
    bool is_cut_short =
        has_begun && s.error && s.error != GPUSOLVE_ERROR_STOPPED && !s.has_agreed_on_error;
    if (is_cut_short)
        progress_fail(comm->progress, "%s", gpusolve_last_message());
    if (is_cut_short && s.calls->abandon)
        s.calls->abandon(s.blocks);
    if (s.blocks && !s.has_lost_thread)
        s.calls->close(s.blocks);
    if (!is_cut_short)
        free(host);
    free(s.whole);
    return s.error;
}
