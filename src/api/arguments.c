#include "api/arguments.h"

#include <inttypes.h>

#include "api/abi.h"
#include "problem/message.h"

#define REFUSE(...) message_set(GPUSOLVE_ERROR_ARGUMENT, __VA_ARGS__)

static const uint64_t known_flags = GPUSOLVE_NO_CHECK | GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE |
                                    GPUSOLVE_CONDITION | GPUSOLVE_OVERWRITE_A | GPUSOLVE_GRAPHS_ON |
                                    GPUSOLVE_GRAPHS_OFF;

gpusolve_error arguments_missing(const char *what)
{
    return REFUSE("%s is NULL", what);
}

gpusolve_error arguments_read_options(gpusolve_options *options, const gpusolve_options *given)
{
    gpusolve_error error = abi_read(options, sizeof *options, given, "gpusolve_options");
    if (error)
        return error;
    if ((unsigned)options->engine > GPUSOLVE_ENGINE_VENDOR)
        return REFUSE("unknown engine %d", (int)options->engine);
    if ((unsigned)options->layout > GPUSOLVE_ROW_MAJOR)
        return REFUSE("unknown layout %d", (int)options->layout);
    if ((unsigned)options->method > GPUSOLVE_CHOLESKY)
        return REFUSE("unknown method %d", (int)options->method);
    if ((unsigned)options->triangle > GPUSOLVE_UPPER)
        return REFUSE("unknown triangle %d", (int)options->triangle);
    if ((unsigned)options->factor_type > GPUSOLVE_FACTOR_SINGLE)
        return REFUSE("unknown factor type %d", (int)options->factor_type);
    if (options->reserved)
        return REFUSE("gpusolve_options.reserved must be 0");
    if (options->triangle != GPUSOLVE_WHOLE && options->method != GPUSOLVE_CHOLESKY)
        return REFUSE("only Cholesky takes one triangle of A");
    if (options->flags & ~known_flags)
        return REFUSE("unknown flags 0x%" PRIx64, options->flags & ~known_flags);
    if ((options->flags & GPUSOLVE_GRAPHS_ON) && (options->flags & GPUSOLVE_GRAPHS_OFF))
        return REFUSE("graphs cannot be both on and off");
    return GPUSOLVE_SUCCESS;
}

static bool needs_factors(gpusolve_task task)
{
    return task == GPUSOLVE_TASK_FACTOR || task == GPUSOLVE_TASK_SOLVE_FACTORED;
}

static gpusolve_error check_task(const gpusolve_problem *given)
{
    const gpusolve_operand *operands[] = {&given->a, &given->b, &given->x, &given->factors};
    if ((unsigned)given->task > GPUSOLVE_TASK_INVERT)
        return REFUSE("unknown task %d", (int)given->task);
    if ((unsigned)given->transpose > GPUSOLVE_CONJUGATE_TRANSPOSE)
        return REFUSE("unknown transpose %d", (int)given->transpose);
    if (given->transpose != GPUSOLVE_NO_TRANSPOSE && given->task != GPUSOLVE_TASK_SOLVE_FACTORED)
        return REFUSE("only a solve from kept factors takes a transpose");
    if (!gpusolve_type_size(given->type))
        return REFUSE("unknown type %d", (int)given->type);
    if (given->count < 0)
        return REFUSE("count is negative (%" PRId64 ")", given->count);
    if (given->count > 0 && !given->results)
        return arguments_missing("results");
    if (given->logdets && given->task == GPUSOLVE_TASK_SOLVE_FACTORED)
        return REFUSE("the log-determinant comes from the call that factors A");
    if (given->systems && (needs_factors(given->task) || given->factors.data || given->pivots))
        return REFUSE("systems of mixed sizes neither keep nor take factors");
    for (enum role role = 0; role < ROLE_PIVOTS; role++) {
        if ((unsigned)operands[role]->layout > GPUSOLVE_ROW_MAJOR)
            return REFUSE("%s has the unknown layout %d", role_name(role),
                          (int)operands[role]->layout);
        if ((unsigned)operands[role]->lookup > GPUSOLVE_POINTERS)
            return REFUSE("%s has the unknown lookup %d", role_name(role),
                          (int)operands[role]->lookup);
        if (given->systems && (operands[role]->data || operands[role]->lookup))
            return REFUSE("with systems of mixed sizes, %s gives only its layout", role_name(role));
    }
    return GPUSOLVE_SUCCESS;
}

/* Refinement mends x alone, and only the screen can vouch for such an answer: the examination takes
 * the condition from the factors. */
static bool may_factor_in_single(const struct problem *problem)
{
    return !type_is_single(problem->type) && problem->screens && !problem->factors.data &&
           !problem->logdets.data && (problem->nrhs > 0 || problem->systems);
}

static void fill(struct problem *problem, const gpusolve_problem *given,
                 const gpusolve_options *options)
{
    static const enum lookup lookups[] = {[GPUSOLVE_STRIDED] = LOOKUP_STRIDE,
                                          [GPUSOLVE_SHARED] = LOOKUP_SHARED,
                                          [GPUSOLVE_POINTERS] = LOOKUP_POINTER};
    uint64_t flags = options->flags;
    bool is_factored = given->task == GPUSOLVE_TASK_SOLVE_FACTORED;
    bool lacks_a = is_factored && (!given->a.data || given->a.data == given->factors.data);
    bool check = !(flags & GPUSOLVE_NO_CHECK) && !lacks_a;
    *problem = (struct problem){
        .n = given->systems ? 0 : given->n,
        .nrhs = given->systems || given->task == GPUSOLVE_TASK_FACTOR ? 0
                : given->task == GPUSOLVE_TASK_INVERT                 ? given->n
                                                                      : given->nrhs,
        .count = given->count,
        .type = given->type,
        .task = given->task,
        .method = (uint8_t)options->method,
        .engine = options->engine,
        .transpose = given->transpose,
        .check = check,
        .refine = flags & GPUSOLVE_REFINE,
        .equilibrate = flags & GPUSOLVE_EQUILIBRATE,
        .screens =
            check && !(flags & (GPUSOLVE_CONDITION | GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE)),
        .overwrite = !check && (flags & GPUSOLVE_OVERWRITE_A) && !given->factors.data &&
                     given->a.lookup != GPUSOLVE_SHARED,
        .graphs = flags & GPUSOLVE_GRAPHS_ON    ? GRAPHS_ON
                  : flags & GPUSOLVE_GRAPHS_OFF ? GRAPHS_OFF
                                                : GRAPHS_AUTO,
        .stream = options->stream,
        .systems = given->systems,
    };
    const gpusolve_operand operands[ROLES] = {
        [ROLE_A] = is_factored && !check ? (gpusolve_operand){0} : given->a,
        [ROLE_B] = given->b,
        [ROLE_X] = given->x,
        [ROLE_FACTORS] = given->factors,
        [ROLE_PIVOTS] = {problem_is_hermitian(problem) ? NULL : given->pivots,
                         .lookup = given->factors.lookup == GPUSOLVE_SHARED ? GPUSOLVE_SHARED
                                                                            : GPUSOLVE_STRIDED},
        [ROLE_RESULTS] = {.data = given->results},
        [ROLE_ERRORS] = {.data = given->error_estimates ? given->error_estimates
                                                        : options->error_estimates},
        [ROLE_INFO] = {.data = given->info},
        [ROLE_LOGDETS] = {.data = given->logdets},
        [ROLE_FACTORS_USED] = {.data = given->factors_used ? given->factors_used
                                                           : options->factors_used},
    };
    if (problem_is_hermitian(problem)) {
        gpusolve_triangle held = options->triangle ? options->triangle : GPUSOLVE_LOWER;
        problem->factors.triangle = (uint8_t)held;
        /* Only the checks look at the rest of a whole A. */
        problem->a.triangle = (uint8_t)(check ? options->triangle : held);
    }
    for (enum role role = 0; role < ROLES; role++) {
        problem->operands[role].is_row_major = operands[role].layout == GPUSOLVE_ROW_MAJOR;
        problem->operands[role].lookup = lookups[operands[role].lookup];
        problem_place(problem, role, operands[role].data, operands[role].ld, operands[role].stride);
    }
    problem->factor_type =
        (uint8_t)(may_factor_in_single(problem) ? options->factor_type : GPUSOLVE_FACTOR_SAME);
}

/* *end = first + (count - 1) * step, unless that overflows. */
static bool reach(int64_t first, int64_t count, int64_t step, int64_t *end)
{
    return !__builtin_mul_overflow(count - 1, step, end) &&
           !__builtin_add_overflow(first, *end, end);
}

static gpusolve_error check_operand(const struct problem *problem, enum role role)
{
    const struct operand *operand = &problem->operands[role];
    const char *name = role_name(role);
    bool is_written = role == ROLE_A ? problem->overwrite : !problem_reads(problem, role);
    int64_t length = operand_line_length(operand);
    if (!operand->data)
        return arguments_missing(name);
    if (operand->ld < length)
        return REFUSE("the ld of %s is %" PRId64 " but its %s have %" PRId64 " elements", name,
                      operand->ld, operand->is_row_major ? "rows" : "columns", length);
    if (operand->stride < 0)
        return REFUSE("the stride of %s is negative", name);
    if (is_written && operand->lookup == LOOKUP_SHARED)
        return REFUSE("the call writes %s, so the systems cannot share it", name);

    int64_t system_extent = 0;
    int64_t extent = 0;
    if (!reach(length, operand_line_count(operand), operand->ld, &system_extent) ||
        !reach(system_extent, problem->count, operand->stride, &extent) ||
        extent > INT64_MAX / operand->element_bytes)
        return REFUSE("%s would be larger than any memory", name);

    bool one_after_another = problem->count == 1 || operand->stride >= system_extent;
    bool side_by_side = operand->stride >= length && extent - system_extent + length <= operand->ld;
    if (is_written && operand->lookup == LOOKUP_STRIDE && !one_after_another && !side_by_side)
        return REFUSE("the stride of %s is %" PRId64 ", so systems of %" PRId64 " elements overlap",
                      name, operand->stride, system_extent);
    return GPUSOLVE_SUCCESS;
}

static bool same_place_other_shape(const struct problem *problem, const struct operand *one,
                                   const struct operand *other)
{
    return one->data && one->data == other->data &&
           (one->ld != other->ld || one->is_row_major != other->is_row_major ||
            one->lookup != other->lookup || (problem->count > 1 && one->stride != other->stride));
}

static gpusolve_error check_aliases(const struct problem *p)
{
    if (same_place_other_shape(p, &p->x, &p->b) || same_place_other_shape(p, &p->factors, &p->a))
        return REFUSE(
            "an array used in place must keep its ld and stride, its layout and its lookup");
    if (p->x.data && (p->x.data == p->a.data || p->x.data == p->factors.data))
        return REFUSE("x is the same array as a or the factors");
    if ((p->overwrite && p->b.data == p->a.data) ||
        (problem_keeps_factors(p) && p->b.data == p->factors.data))
        return REFUSE("b is an array that the call overwrites");
    return GPUSOLVE_SUCCESS;
}

static bool has_factors(const struct problem *problem)
{
    return needs_factors(problem->task) || problem->factors.data || problem->pivots.data;
}

static gpusolve_error check_sizes(const struct problem *problem)
{
    if (problem->n < 0 || problem->n > PROBLEM_LARGEST_N)
        return REFUSE("n is %" PRId64 ", outside 0 to %" PRId64, problem->n, PROBLEM_LARGEST_N);
    if (problem->nrhs < 0 || problem->nrhs > PROBLEM_LARGEST_NRHS)
        return REFUSE("nrhs is %" PRId64 ", outside 0 to %" PRId64, problem->nrhs,
                      PROBLEM_LARGEST_NRHS);
    if (problem_inverts(problem) && problem->nrhs != problem->n)
        return REFUSE("an inverse has n columns, but nrhs is %" PRId64, problem->nrhs);
    if (problem_is_hermitian(problem) && problem->transpose != GPUSOLVE_NO_TRANSPOSE)
        return REFUSE("a solve by Cholesky takes no transpose");
    if (problem->refine && !problem->check)
        return REFUSE("refinement needs the checks, and they need the original A");
    if (problem->equilibrate && has_factors(problem))
        return REFUSE("factors are those of A itself, so they cannot be equilibrated");
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error check_flags(const struct problem *problem, uint64_t flags)
{
    if (flags & GPUSOLVE_CONDITION && !problem->check)
        return REFUSE("the condition estimate needs the checks, and they need the original A");
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error check_systems(const struct problem *problem)
{
    gpusolve_error error = check_sizes(problem);
    if (error || problem->n == 0 || problem->count == 0)
        return error;
    const bool is_needed[] = {[ROLE_A] = !problem_is_factored(problem) || problem->a.data,
                              [ROLE_B] = problem->nrhs > 0 && !problem_inverts(problem),
                              [ROLE_X] = problem->nrhs > 0,
                              [ROLE_FACTORS] = has_factors(problem),
                              [ROLE_PIVOTS] =
                                  has_factors(problem) && !problem_is_hermitian(problem)};
    for (enum role role = 0; !error && role <= ROLE_PIVOTS; role++)
        error = is_needed[role] ? check_operand(problem, role) : GPUSOLVE_SUCCESS;
    return error ? error : check_aliases(problem);
}

gpusolve_error arguments_take(struct problem *problem, const gpusolve_problem *given,
                              const gpusolve_options *options)
{
    gpusolve_error error = check_task(given);
    if (error)
        return error;
    fill(problem, given, options);
    error = check_flags(problem, options->flags);
    if (error)
        return error;
    if (!problem->systems)
        return check_systems(problem);
    for (int64_t i = 0; i < problem->count; i++) {
        struct problem member = problem_member(problem, i);
        if (check_systems(&member))
            return REFUSE("system %" PRId64 ": %s", i, gpusolve_last_message());
    }
    return GPUSOLVE_SUCCESS;
}

gpusolve_error arguments_take_sizes(struct problem *problem, gpusolve_type type, int64_t n,
                                    int64_t nrhs, gpusolve_result *result,
                                    const gpusolve_options *options)
{
    gpusolve_options whole;
    gpusolve_error error = arguments_read_options(&whole, options);
    gpusolve_operand none = {.layout = whole.layout};
    gpusolve_problem given = {.type = type,
                              .n = n,
                              .nrhs = nrhs,
                              .count = 1,
                              .a = none,
                              .b = none,
                              .x = none,
                              .results = result};
    if (!error)
        error = check_task(&given);
    if (error)
        return error;
    whole.factor_type = GPUSOLVE_FACTOR_SAME;
    fill(problem, &given, &whole);
    error = check_flags(problem, whole.flags);
    return error ? error : check_sizes(problem);
}
