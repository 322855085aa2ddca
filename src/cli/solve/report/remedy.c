#include "cli/solve/report/remedy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/memory.h"
#include "common/element.h"
#include "common/integer.h"

/* These keep a trial to about a second. */
enum { MOST_COLUMNS = 2048 }; /* of A and B together */
#define LARGEST_FILE (64 * MEBIBYTE)

struct trial {
    const struct flagged *system;
    struct problem problem; /* never open */
    struct worker worker;
};

/* Other formats may have to be read whole to reach one member. */
static bool is_quick_to_read(const char *path)
{
    char file[IO_PATH_SIZE];
    io_path_split(path, file);
    const char *dot = strrchr(file, '.');
    struct stat status;
    return stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_size <= LARGEST_FILE || (dot && strcmp(dot, ".npy") == 0));
}

static bool solves_member(struct worker *worker, struct problem *problem, int64_t member)
{
    const struct shapes *shapes = &problem->shapes;
    struct failure ignored = {0};
    int64_t a_bytes = shapes->n * shapes->n * (int64_t)gpusolve_type_size(shapes->type);
    char *a = memory_allocate(a_bytes + shapes_x_bytes(shapes, 1), "a trial", &ignored);
    if (!a)
        return false;
    char *b = a + a_bytes;
    bool is_read = problem_read(problem, OPERAND_A, member, 1, a, &ignored);
    if (is_read && problem->paths[OPERAND_B])
        is_read = problem_read(problem, OPERAND_B, member, 1, b, &ignored);
    else if (is_read)
        sum_rows(shapes->type, shapes->n, shapes->n, a, b);
    gpusolve_batch batch = {.size = sizeof batch,
                            .type = shapes->type,
                            .n = shapes->n,
                            .nrhs = shapes->nrhs,
                            .count = 1,
                            .a = a,
                            .b = b,
                            .x = b};
    gpusolve_result result;
    bool is_solved = is_read && worker_start(worker, &ignored) &&
                     worker_solve(worker, &batch, &result, NULL, &ignored);
    free(a);
    return is_solved && result.status == GPUSOLVE_OK;
}

static bool ends_ok(struct trial *trial, gpusolve_type type, uint64_t flags)
{
    const struct flagged *system = trial->system;
    struct problem problem = trial->problem;
    struct failure ignored = {0};
    problem.type = type;
    trial->worker.options.flags = flags;
    bool is_ok = problem_open(&problem, &ignored) && system->member < problem.shapes.count &&
                 solves_member(&trial->worker, &problem, system->member);
    problem_free(&problem);
    return is_ok;
}

static bool has_double_input(const struct problem *problem)
{
    struct io_shape shape;
    struct io_error error;
    for (int i = 0; i < OPERANDS && problem->paths[i]; i++)
        if (io_probe(problem->paths[i], &problem->reading, &shape, &error) &&
            !type_is_single(shape.type))
            return true;
    return false;
}

static const char *try_remedies(struct trial *trial, const struct outcome *outcome)
{
    static const struct wider {
        gpusolve_type type;
        const char *alone, *equilibrated;
    } natural = {0, "without --type", "with --equilibrate and without --type"},
      f64 = {GPUSOLVE_F64, "with --type f64", "with --type f64 --equilibrate"},
      c128 = {GPUSOLVE_C128, "with --type c128", "with --type c128 --equilibrate"};
    const struct request *request = outcome->request;
    uint64_t flags = request->flags, equilibrated = flags | GPUSOLVE_EQUILIBRATE;
    if (flags != equilibrated && ends_ok(trial, request->type, equilibrated))
        return "with --equilibrate";
    if (!type_is_single(trial->system->type))
        return NULL;
    /* --type f64 would refuse a list's complex lines. */
    bool has_complex = outcome->tally->types & (1U << GPUSOLVE_C64 | 1U << GPUSOLVE_C128);
    const struct wider *wider = has_complex ? &c128 : &f64;
    if (has_double_input(&trial->problem))
        wider = &natural;
    if (ends_ok(trial, wider->type, flags))
        return wider->alone;
    return flags != equilibrated && ends_ok(trial, wider->type, equilibrated) ? wider->equilibrated
                                                                              : NULL;
}

const char *remedy_find(const struct outcome *outcome, const struct flagged *system)
{
    const struct request *request = outcome->request;
    const struct io_list_entry *line =
        request->list ? &outcome->plan->list.entries[system->entry] : NULL;
    const char *a = line ? line->a : request->a, *b = line ? line->b : request->b;
    if (outcome->failure || request->flags & GPUSOLVE_NO_CHECK ||
        system->n + system->nrhs > MOST_COLUMNS || !is_quick_to_read(a) ||
        (b && !is_quick_to_read(b)))
        return NULL;
    struct trial trial = {
        .system = system,
        .problem = {.paths = {a, b}, .reading = request->reading, .is_muted = true},
        .worker = *outcome->worker};
    const char *remedy = try_remedies(&trial, outcome);
    worker_stop(&trial.worker);
    return remedy;
}
