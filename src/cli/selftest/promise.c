/* The trial of `gpusolve selftest` whose solution is known exactly. Its entries are small integers
 * times powers of two, so that b = A x has no rounding error. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/common/memory.h"
#include "cli/selftest/cases.h"
#include "common/element.h"

enum member { UNEVEN, NEARLY_SINGULAR, SINGULAR, MEMBERS };
enum { LEAST_N = 3, MOST_N = 257 };

static struct element solution(int64_t j)
{
    return (struct element){j % 3 ? 1 : -1, 0};
}

/* Of a matrix with one dominant entry in each row, beside the diagonal. */
static struct element plain_entry(const struct sweep *sweep, int64_t n, int64_t i, int64_t j)
{
    struct element random = element_load(sweep->pool, sweep->type, i * n + j);
    double dominant = j == (i + 1) % n ? 2 * (double)n : 0;
    return (struct element){round(1.4 * random.re) + dominant, round(1.4 * random.im)};
}

static struct element entry(const struct sweep *sweep, enum member member, int64_t n, int64_t i,
                            int64_t j)
{
    struct element own = plain_entry(sweep, n, i, j);
    if (i == 0 && member != UNEVEN) {
        double share = member == SINGULAR ? 3 : type_is_single(sweep->type) ? 0x1p-11 : 0x1p-38;
        own = element_add_product(plain_entry(sweep, n, 1, j), (struct element){share, 0},
                                  member == SINGULAR ? plain_entry(sweep, n, 2, j) : own);
    }
    return element_scaled(own, ldexp(1, (int)(i * 37 % 61) - 30));
}

static void judge(struct sweep *sweep, enum member member, int64_t n, const void *x,
                  const gpusolve_result *result, double estimate)
{
    double error = 0;
    for (int64_t j = 0; j < n; j++) {
        struct element value = element_load(x, sweep->type, member * n + j);
        value.re -= solution(j).re;
        error = element_modulus(value) <= error ? error : element_modulus(value);
    }
    static const char *const names[] = {"a system with uneven rows", "a nearly singular system",
                                        "a singular system"};
    bool is_right = member == SINGULAR ? result->status >= GPUSOLVE_ILL_CONDITIONED
                                       : result->status == GPUSOLVE_OK && error <= estimate &&
                                             estimate <= gpusolve_tolerance(sweep->type);
    struct failure wrong = {0};
    if (!is_right)
        fail(&wrong, EXIT_FLAGGED,
             "%s engine, %s, n=%" PRId64 ": %s ended %s, with an error of %.1e estimated as %.1e",
             engine_name(sweep->engine), gpusolve_type_name(sweep->type), n, names[member],
             gpusolve_status_name(result->status), error, estimate);
    sweep_count(sweep, &wrong);
}

bool sweep_promise(struct sweep *sweep, int64_t n, struct failure *failure)
{
    if (n < LEAST_N || n > MOST_N)
        return true;
    int64_t element = (int64_t)gpusolve_type_size(sweep->type);
    char *a = memory_allocate(MEMBERS * n * (n + 1) * element, "the test", failure);
    if (!a)
        return false;
    char *x = a + MEMBERS * n * n * element;
    for (int64_t row = 0; row < MEMBERS * n; row++) {
        struct element b = {0, 0};
        for (int64_t j = 0; j < n; j++) {
            struct element value = entry(sweep, (enum member)(row / n), n, row % n, j);
            element_store(a, sweep->type, row * n + j, value);
            b = element_add_product(b, value, solution(j));
        }
        element_store(x, sweep->type, row, b);
    }
    gpusolve_result results[MEMBERS] = {{0}};
    double estimates[MEMBERS] = {0};
    gpusolve_batch batch = {.size = sizeof batch,
                            .type = sweep->type,
                            .n = n,
                            .nrhs = 1,
                            .count = MEMBERS,
                            .a = a,
                            .b = x,
                            .x = x};
    gpusolve_options options = {.size = sizeof options,
                                .engine = sweep->engine,
                                .factor_type = sweep->factor_type,
                                .layout = GPUSOLVE_ROW_MAJOR,
                                .error_estimates = estimates};
    gpusolve_error error = gpusolve_solve_batch(sweep->context, &batch, results, &options);
    for (enum member member = UNEVEN; !error && member < MEMBERS; member++)
        judge(sweep, member, n, x, &results[member], estimates[member]);
    free(a);
    return !error || fail(failure, EXIT_MACHINE, "%s engine, %s, n=%" PRId64 ": %s",
                          engine_name(sweep->engine), gpusolve_type_name(sweep->type), n,
                          gpusolve_last_message());
}
