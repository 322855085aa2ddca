#include "cli/solve/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/common/path_conflicts.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "cli/solve/load_balance.h"
#include "common/hash.h"

static const struct shapes LEAST_SHAPES = {.type = GPUSOLVE_F64, .n = 1, .nrhs = 1, .count = 1};

static bool is_stream(const char *path)
{
    return access(path, F_OK) == 0 && !problem_file_is_regular(path);
}

static bool list_problems(const struct request *request, struct plan *plan, struct failure *failure)
{
    struct io_error error;
    enum io_list_form form = request->goal.task != TASK_SOLVE ? IO_LIST_WITHOUT_B
                             : request->rowsum                ? IO_LIST_EITHER
                                                              : IO_LIST_WITH_B;
    if (request->list && !io_list_read(request->list, form, &plan->list, &error))
        return ranks_self() > 0 && is_stream(request->list)
                   ? fail(failure, EXIT_USAGE,
                          "%s: the launcher gives this stream to one rank only; put the list in a "
                          "file",
                          request->list)
                   : fail_io(failure, &error);
    int64_t count = request->list ? plan->list.count : 1;
    plan->problems = calloc((size_t)count, sizeof *plan->problems);
    plan->is_wanted = malloc((size_t)count * sizeof *plan->is_wanted);
    plan->estimates = calloc((size_t)count, sizeof *plan->estimates);
    if (!plan->problems || !plan->is_wanted || !plan->estimates)
        return fail_memory(failure);
    plan->count = plan->lines = count;
    for (int64_t i = 0; i < count; i++)
        plan->is_wanted[i] = true;
    plan->problems[0] = (struct problem){.paths = {request->a, request->b},
                                         .x_path = request->x,
                                         .goal = request->goal,
                                         .reading = request->reading};
    for (int64_t i = 0; i < plan->list.count; i++) {
        const struct io_list_entry *entry = &plan->list.entries[i];
        plan->problems[i] = (struct problem){.paths = {entry->a, entry->b},
                                             .x_path = entry->x,
                                             .entry = i,
                                             .line = entry->line,
                                             .goal = request->goal,
                                             .reading = request->reading};
    }
    return true;
}

static bool check_conflicts(const struct request *request, const struct plan *plan,
                            struct failure *failure)
{
    size_t most = (size_t)plan->count * 3 + 4;
    for (int64_t i = 0; i < plan->list.count; i++)
        most += plan->list.entries[i].words ? IO_LIST_WORDS : 0;
    struct file_use *uses = calloc(most, sizeof *uses);
    if (!uses)
        return fail_memory(failure);
    struct file_use *use = uses;
    for (int64_t i = 0; i < plan->count; i++) {
        const struct problem *problem = &plan->problems[i];
        *use++ = (struct file_use){problem->paths[OPERAND_A], "A", problem->line, false};
        *use++ = (struct file_use){problem->paths[OPERAND_B], "B", problem->line, false};
        *use++ =
            (struct file_use){problem->x_path || request->list ? problem->x_path : "/dev/stdout",
                              "X", problem->line, true};
    }
    /* Any word of a malformed line may be an input. */
    for (int64_t i = 0; i < plan->list.count; i++) {
        const struct io_list_entry *entry = &plan->list.entries[i];
        for (int word = 0; entry->words && word < IO_LIST_WORDS; word++)
            *use++ = (struct file_use){entry->words[word], "a file", entry->line, false};
    }
    *use++ = (struct file_use){request->list, "the list", 0, false};
    *use++ = (struct file_use){request->logdets, "the log-determinants", 0, true};
    *use++ = (struct file_use){request->report, "the report", 0, true};
    *use++ = (struct file_use){request->results, "the results", 0, true};
    bool clear = path_conflicts_check(uses, use - uses, failure);
    free(uses);
    return clear;
}

static bool has_regular_inputs(const struct problem *problem)
{
    return problem_file_is_regular(problem->paths[OPERAND_A]) &&
           (!problem->paths[OPERAND_B] || problem_file_is_regular(problem->paths[OPERAND_B]));
}

/* One path can mean different files on different nodes. Their size and first bytes tell most. */
static uint64_t hash_file(uint64_t hash, const char *path)
{
    if (!path || !problem_file_is_regular(path))
        return hash;
    char name[IO_PATH_SIZE];
    io_path_split(path, name);
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return hash;
    char start[1024];
    ssize_t length = read(file, start, sizeof start);
    off_t size = lseek(file, 0, SEEK_END);
    close(file);
    return hash_bytes(hash_bytes(hash, &size, sizeof size), start, length > 0 ? (size_t)length : 0);
}

static bool check_same_inputs(const struct request *request, const struct plan *plan,
                              struct failure *failure)
{
    if (ranks_count() == 1)
        return true;
    uint64_t hash = hash_file(hash_file(HASH_START, request->a), request->b);
    for (int64_t i = 0; i < plan->list.count; i++) {
        const struct io_list_entry *entry = &plan->list.entries[i];
        hash = hash_text(hash_text(hash_text(hash, entry->a), entry->b), entry->x);
    }
    return ranks_same(hash) ||
           fail(failure, EXIT_USAGE,
                "the ranks do not all see the same input files under these names; put them on a "
                "shared file system, or add --mpi off if each task has files of its own");
}

/* A wrong guess at the shape of B may well broadcast. */
static bool fit_exactly(const struct problem *problem, struct named_shape a, struct named_shape b,
                        struct shapes *shapes)
{
    struct failure doubt = {0};
    return shapes_find(a, b, problem->goal, shapes, &doubt) &&
           shapes->members[OPERAND_A].axes == shapes->members[OPERAND_B].axes &&
           !shapes_repeats(shapes, OPERAND_A) && !shapes_repeats(shapes, OPERAND_B);
}

/* A probe only guesses the shape of text, so shapes that do not fit get a closer look: first at B,
 * which is small, then at both. */
static bool check_shapes(const struct problem *problem, struct named_shape a, struct named_shape b,
                         struct shapes *shapes, struct failure *failure)
{
    if (fit_exactly(problem, a, b, shapes))
        return true;
    struct io_error error;
    struct io_reader *reader = b.path ? io_reader_open(b.path, &problem->reading, &error) : NULL;
    b.shape = reader ? io_reader_shape(reader) : NULL;
    bool fits = reader && fit_exactly(problem, a, b, shapes);
    io_reader_close(reader);
    if (!fits) {
        struct problem trial = *problem;
        trial.is_muted = true;
        fits = problem_open(&trial, failure);
        *shapes = trial.shapes;
        problem_free(&trial);
    }
    return fits;
}

/* Whether there may be more systems than A has matrices. */
static bool may_repeat_a(const struct io_shape *a, const struct io_shape *b)
{
    return b && (b->axes > 2 || (a->axes == 3 && a->size[0] == 1));
}

static bool probe(const struct problem *problem, struct estimate *estimate, struct failure *failure)
{
    struct io_error error;
    struct io_shape headers[OPERANDS];
    struct named_shape inputs[OPERANDS] = {{0}};
    for (int i = 0; i < OPERANDS && problem->paths[i]; i++) {
        if (!io_probe(problem->paths[i], &problem->reading, &headers[i], &error))
            return fail_io(failure, &error);
        inputs[i] = (struct named_shape){problem->paths[i], &headers[i]};
    }
    if (problem->x_path && !io_writer_check(problem->x_path, &error))
        return fail_io(failure, &error);

    /* A lone problem is about to be opened anyway, and a pipe cannot be looked into. */
    bool is_repeatable = has_regular_inputs(problem);
    struct shapes shapes;
    struct failure later = {0};
    if (problem->line == 0 || !is_repeatable) {
        bool needs_b =
            is_repeatable && may_repeat_a(inputs[OPERAND_A].shape, inputs[OPERAND_B].shape);
        if (needs_b ? !check_shapes(problem, inputs[OPERAND_A], inputs[OPERAND_B], &shapes, &later)
                    : !shapes_find(inputs[OPERAND_A], (struct named_shape){0}, problem->goal,
                                   &shapes, &later))
            shapes = LEAST_SHAPES;
    } else if (!check_shapes(problem, inputs[OPERAND_A], inputs[OPERAND_B], &shapes, failure)) {
        return false;
    } else if (!io_writer_check_shape(problem->x_path, &shapes.x, &error)) {
        return fail_io(failure, &error);
    }
    *estimate = (struct estimate){
        .cost = (int64_t)fmin(shapes_cost(&shapes), 0x1p62),
        .systems = shapes.count,
        .pieces = shapes.pieces,
        .piece_bytes = shapes_piece_layout(&shapes).size + shapes_shared_bytes(&shapes),
        .matrix_bytes = shapes_bytes(&shapes, OPERAND_A, 1),
        .is_regular = is_repeatable,
    };
    return true;
}

bool plan_open(const struct request *request, struct plan *plan, struct failure *failure)
{
    *plan = (struct plan){.list_path = request->list};
    list_problems(request, plan, failure);
    if (!ranks_agree(failure) || !check_same_inputs(request, plan, failure))
        return false;
    struct io_error error;
    if (ranks_self() == 0 && check_conflicts(request, plan, failure) && request->logdets &&
        !io_writer_check(request->logdets, &error))
        fail_io(failure, &error);
    return ranks_agree(failure);
}

static void probe_entry(struct plan *plan, int64_t entry, struct estimate *estimate,
                        struct failure *failure)
{
    if (!plan->list_path) {
        probe(&plan->problems[entry], estimate, failure);
        return;
    }
    struct failure fault = {0};
    if (plan->list.entries[entry].fault)
        fail(&fault, EXIT_USAGE, "%s", plan->list.entries[entry].fault);
    else if (probe(&plan->problems[entry], estimate, &fault))
        return;
    *estimate = (struct estimate){.cost = (int64_t)shapes_cost(&LEAST_SHAPES), .is_bad = true};
    diagnostics_add(&plan->findings, entry, fault.status, fault.message, MESSAGE_SIZE, failure);
}

bool plan_probe(struct plan *plan, struct failure *failure)
{
    for (int64_t i = 0, turn = 0; i < plan->count && signals_check(failure); i++) {
        struct estimate *estimate = &plan->estimates[i];
        if (estimate->cost > 0 && ranks_self() != 0) {
            *estimate = (struct estimate){0}; /* it comes back with the sum */
        } else if (estimate->cost == 0 && plan->is_wanted[i] &&
                   turn++ % ranks_count() == ranks_self()) {
            progress_set("checking", i, plan->count, "entries");
            probe_entry(plan, i, estimate, failure);
        }
    }
    if (!ranks_agree(failure))
        return false;
    ranks_sum(&plan->estimates->cost,
              plan->count * (int64_t)(sizeof(struct estimate) / sizeof(int64_t)));
    return true;
}

bool plan_drop_line(struct plan *plan, int64_t entry, int status, const char *cause,
                    struct failure *failure)
{
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s:%" PRId64 ": %s", plan->list_path,
             plan->list.entries[entry].line, cause);
    progress_print(message);
    return diagnostics_add(&plan->diagnostics, entry, status, cause, MESSAGE_SIZE, failure);
}

/* Keeps the problems that this rank has a part in. */
static bool take_share(struct plan *plan, struct failure *failure)
{
    int64_t count = 0;
    struct load *shares = calloc((size_t)plan->count, sizeof *shares);
    struct problem *kept = calloc((size_t)plan->count, sizeof *kept);
    bool shared = shares && kept;
    for (int64_t i = 0; i < plan->count && shared; i++) {
        const struct estimate *estimate = &plan->estimates[i];
        if (!plan->is_wanted[i] || estimate->is_bad)
            continue;
        bool can_split = estimate->is_regular && estimate->systems > 1;
        shares[count] = (struct load){(double)estimate->cost, can_split, 0};
        plan->problems[i].is_regular = estimate->is_regular != 0;
        plan->problems[count++] = plan->problems[i];
        plan->systems += estimate->systems;
    }
    shared = shared && (count == 0 || load_balance(shares, count, ranks_count()));
    for (int64_t i = 0; i < count && shared; i++)
        if (shares[i].owner == OWNER_ALL)
            kept[plan->split_count++] = plan->problems[i];
    for (int64_t i = 0; i < count && shared; i++)
        if (shares[i].owner == ranks_self())
            kept[plan->split_count + plan->own_count++] = plan->problems[i];
    free(shares);
    free(plan->problems);
    plan->problems = kept;
    return shared || fail_memory(failure);
}

bool plan_share(struct plan *plan, struct failure *failure)
{
    if (!plan_probe(plan, failure))
        return false;
    diagnostics_gather(&plan->findings, failure);
    for (int64_t i = 0; ranks_self() == 0 && i < plan->findings.count; i++) {
        const struct diagnostic *finding = &plan->findings.items[i];
        if (plan->is_wanted[finding->entry])
            plan_drop_line(plan, finding->entry, finding->status, finding->text, failure);
    }
    take_share(plan, failure);
    return ranks_agree(failure);
}

void plan_free(struct plan *plan)
{
    for (int64_t i = 0; i < plan->split_count + plan->own_count; i++)
        problem_free(&plan->problems[i]);
    free(plan->problems);
    free(plan->is_wanted);
    free(plan->estimates);
    diagnostics_free(&plan->findings);
    diagnostics_free(&plan->diagnostics);
    io_list_free(&plan->list);
}
