#include "cli/solve/report/remedy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/memory.h"
#include "cli/solve/group.h"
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
    struct shapes one = *shapes;
    one.piece_systems = 1;
    one.shares_a = false;
    struct piece_layout layout = shapes_piece_layout(&one);
    char *memory = memory_allocate(layout.size, "a trial", &ignored);
    if (!memory)
        return false;
    struct piece piece = {.problem = problem, .count = 1, .a = memory};
    piece_place_answers(&piece, &one, memory + layout.x);
    bool is_read = problem_read(problem, OPERAND_A, member, 1, piece.a, &ignored);
    if (is_read && shapes->goal.task == TASK_SOLVE) {
        piece.b = memory + layout.b;
        if (problem->paths[OPERAND_B])
            is_read = problem_read(problem, OPERAND_B, member, 1, piece.b, &ignored);
        else
            problem_sum_rows(problem, 1, piece.a, piece.b);
    }
    bool is_ok = is_read && worker_start(worker, &ignored) &&
                 piece_solve(worker, &piece, &ignored) && piece.results->status == GPUSOLVE_OK;
    free(memory);
    return is_ok;
}

static bool ends_ok(struct trial *trial, gpusolve_type type, uint64_t flags)
{
    const struct flagged *system = trial->system;
    struct problem problem = trial->problem;
    struct failure ignored = {0};
    problem.goal.type = type;
    trial->worker.options.method = problem.goal.method;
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
    /* It does not change Cholesky's pivots. */
    bool is_indefinite = trial->system->row.status == GPUSOLVE_NOT_POSITIVE_DEFINITE;
    uint64_t flags = request->flags,
             equilibrated = flags | (is_indefinite ? 0 : GPUSOLVE_EQUILIBRATE);
    if (flags != equilibrated && ends_ok(trial, request->goal.type, equilibrated))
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

/* LU would read the half of A that is not given. */
static const char *try_lu(struct trial *trial, const struct request *request)
{
    if (request->goal.method == GPUSOLVE_LU || request->goal.triangle != GPUSOLVE_WHOLE)
        return NULL;
    trial->problem.goal.method = GPUSOLVE_LU;
    return ends_ok(trial, request->goal.type, request->flags) ? "with --assume general" : NULL;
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
    struct trial trial = {.system = system,
                          .problem = {.paths = {a, b},
                                      .goal = request->goal,
                                      .reading = request->reading,
                                      .is_muted = true},
                          .worker = *outcome->worker};
    const char *remedy = try_remedies(&trial, outcome);
    if (!remedy)
        remedy = try_lu(&trial, request);
    worker_stop(&trial.worker);
    return remedy;
}
