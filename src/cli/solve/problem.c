#include "cli/solve/problem.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/memory.h"
#include "cli/common/progress.h"
#include "cli/common/threads.h"
#include "cli/solve/narrowing.h"
#include "cli/solve/sweep/fingerprint.h"
#include "common/element.h"
#include "common/hash.h"
#include "common/integer.h"
#include "io/shape.h"

#define BLOCK_BYTES (32 * MEBIBYTE)

/* A line that was skipped is often why shapes do not fit, so it then goes into the failure. */
static void pass_on_notices(struct problem *problem, struct failure *misfit)
{
    char kept[MESSAGE_SIZE] = "";
    for (int i = 0; i < OPERANDS && problem->readers[i]; i++) {
        const char *notice = io_reader_notice(problem->readers[i]);
        size_t used = strlen(misfit->message);
        if (notice && misfit->status != 0)
            snprintf(misfit->message + used, sizeof misfit->message - used, ". %s", notice);
        if (!notice || misfit->status != 0 || problem->is_muted)
            continue;
        progress_print(notice);
        snprintf(kept + strlen(kept), sizeof kept - strlen(kept), "%s\n", notice);
    }
    problem->notices = *kept ? strdup(kept) : NULL;
    if (*kept && !problem->notices)
        fail_memory(misfit);
}

bool problem_file_is_regular(const char *path)
{
    char file[IO_PATH_SIZE];
    io_path_split(path, file);
    struct stat status;
    return stat(file, &status) == 0 && S_ISREG(status.st_mode);
}

bool problem_open(struct problem *problem, struct failure *failure)
{
    if (problem->readers[OPERAND_A])
        return true;
    if (problem->line > 0)
        problem->fingerprint = problem_fingerprint(problem);
    struct named_shape inputs[OPERANDS] = {{0}};
    for (int i = 0; i < OPERANDS && problem->paths[i]; i++) {
        struct io_error error;
        problem->readers[i] =
            i == OPERAND_A
                ? io_reader_open_matrix(problem->paths[i], &problem->reading, &error)
                : io_reader_open_rhs(problem->paths[i], problem->readers[OPERAND_A], &error);
        if (!problem->readers[i])
            return fail_io(failure, &error);
        problem->stamps[i] = io_reader_stamp(problem->readers[i]);
        inputs[i] = (struct named_shape){problem->paths[i], io_reader_shape(problem->readers[i])};
    }
    struct failure misfit = {0};
    shapes_find(inputs[OPERAND_A], inputs[OPERAND_B], problem->goal, &problem->shapes, &misfit);
    for (int i = 0; i < OPERANDS && problem->paths[i] && misfit.status == 0; i++)
        io_reader_fold(problem->readers[i], problem->shapes.members[i].axes);
    pass_on_notices(problem, &misfit);
    return misfit.status == 0 || fail(failure, misfit.status, "%s", misfit.message);
}

void problem_close(struct problem *problem)
{
    for (int i = 0; i < OPERANDS; i++) {
        io_reader_close(problem->readers[i]);
        problem->readers[i] = NULL;
        free(problem->held[i]);
        problem->held[i] = NULL;
    }
    free(problem->shared.a);
    problem->shared = (struct shared_matrix){0};
}

void problem_free(struct problem *problem)
{
    problem_close(problem);
    free(problem->notices);
    free(problem->fault);
    problem->notices = problem->fault = NULL;
}

uint64_t problem_fingerprint(const struct problem *problem)
{
    uint64_t hash = HASH_START;
    for (int i = 0; i < OPERANDS && problem->paths[i]; i++)
        hash = fingerprint_input(hash, problem->paths[i]);
    return hash;
}

bool problem_check_unchanged(const struct problem *problem, struct failure *failure)
{
    struct io_error error;
    for (int i = 0; i < OPERANDS && problem->paths[i]; i++)
        if (!io_stamp_check(problem->paths[i], &problem->stamps[i], &error))
            return fail_io(failure, &error);
    return true;
}

bool problem_read_slices(const struct problem *problem, enum operand operand, int64_t first,
                         int64_t slices, void *data, struct failure *failure)
{
    if (narrowing_is_needed(problem, operand))
        return narrowing_read(problem, operand, first, slices, data, failure);
    struct io_error error;
    return io_reader_read(problem->readers[operand], first, slices, problem->shapes.type, data,
                          &error) ||
           fail_io(failure, &error);
}

static bool read_members(const struct problem *problem, enum operand operand, int64_t first,
                         int64_t count, void *data, struct failure *failure)
{
    const struct io_shape *shape = io_reader_shape(problem->readers[operand]);
    int64_t slices = problem->shapes.members[operand].axes > 0 ? count : shape->size[0];
    return problem_read_slices(problem, operand, first, slices, data, failure);
}

static bool must_hold(const struct problem *problem, enum operand operand)
{
    const struct shapes *shapes = &problem->shapes;
    return shapes_repeats(shapes, operand) && !(operand == OPERAND_A && shapes->shares_a) &&
           !io_reader_is_random_access(problem->readers[operand]);
}

int64_t problem_held_bytes(const struct problem *problem)
{
    const struct shapes *shapes = &problem->shapes;
    int64_t bytes = shapes_shared_bytes(shapes);
    for (enum operand i = OPERAND_A; i < OPERANDS; i++)
        bytes += must_hold(problem, i) ? shapes_bytes(shapes, i, shapes->members[i].count) : 0;
    return bytes;
}

static bool hold(struct problem *problem, enum operand operand, struct failure *failure)
{
    int64_t count = problem->shapes.members[operand].count;
    if (problem->held[operand])
        return true;
    problem->held[operand] = memory_allocate(shapes_bytes(&problem->shapes, operand, count),
                                             problem->paths[operand], failure);
    return problem->held[operand] &&
           read_members(problem, operand, 0, count, problem->held[operand], failure);
}

/* Copies from a window of the operand's matrices. Systems go through those in order, and back only
 * where an axis ends, so a window as long as the piece is moved just a few times. */
static bool read_repeated(struct problem *problem, enum operand operand, int64_t first,
                          int64_t count, char *data, struct failure *failure)
{
    const struct shapes *shapes = &problem->shapes;
    int64_t members = shapes->members[operand].count, each = shapes_bytes(shapes, operand, 1);
    bool is_held = must_hold(problem, operand);
    if (is_held && !hold(problem, operand, failure))
        return false;
    int64_t length = is_held ? members : smaller(members, count);
    char *own = is_held ? NULL : memory_allocate(length * each, problem->paths[operand], failure);
    char *window = is_held ? problem->held[operand] : own;
    bool ok = window != NULL;
    for (int64_t i = 0, start = is_held ? 0 : members; ok && i < count; i++) {
        int64_t member = shapes_member(shapes, operand, first + i);
        if (member < start || member >= start + length) {
            start = smaller(member, members - length);
            ok = read_members(problem, operand, start, length, window, failure);
        }
        if (ok)
            memcpy(data + i * each, window + (member - start) * each, (size_t)each);
    }
    free(own);
    return ok;
}

bool problem_read(struct problem *problem, enum operand operand, int64_t first, int64_t count,
                  void *data, struct failure *failure)
{
    if (shapes_bytes(&problem->shapes, operand, count) == 0)
        return true;
    if (operand == OPERAND_A && problem->shapes.shares_a)
        return read_members(problem, operand, 0, 1, data, failure);
    return shapes_repeats(&problem->shapes, operand)
               ? read_repeated(problem, operand, first, count, data, failure)
               : read_members(problem, operand, first, count, data, failure);
}

struct matrix_read {
    struct problem *problem;
    char *data;
    int64_t row_bytes, block_rows;
    _Atomic int64_t *rows_read;
    atomic_bool failed;
    struct failure *failure;
};

static void read_block(void *argument, int64_t block)
{
    struct matrix_read *job = argument;
    const struct shapes *shapes = &job->problem->shapes;
    int64_t first = block * job->block_rows;
    int64_t rows = smaller(job->block_rows, shapes->n - first);
    struct failure own = {0};
    if (job->failed)
        return;
    if (problem_read_slices(job->problem, OPERAND_A, first, rows,
                            job->data + first * job->row_bytes, &own))
        *job->rows_read += rows;
    else if (!atomic_exchange(&job->failed, true))
        *job->failure = own;
}

bool problem_read_matrix(struct problem *problem, int threads, void *data,
                         _Atomic int64_t *rows_read, struct failure *failure)
{
    const struct shapes *shapes = &problem->shapes;
    if (!io_reader_is_random_access(problem->readers[OPERAND_A]) ||
        shapes->members[OPERAND_A].axes > 0 || shapes->n == 0)
        return problem_read(problem, OPERAND_A, 0, 1, data, failure);
    struct matrix_read job = {
        .problem = problem,
        .data = data,
        .row_bytes = shapes->n * (int64_t)gpusolve_type_size(shapes->type),
        .failure = failure,
    };
    job.rows_read = rows_read;
    job.block_rows = divide_up(BLOCK_BYTES, job.row_bytes);
    parallel_for(threads, divide_up(shapes->n, job.block_rows), read_block, &job);
    return !job.failed;
}

struct result_block problem_block(const struct problem *problem, int64_t first, int64_t count,
                                  const gpusolve_result *results, const double *errors,
                                  const int32_t *pivots)
{
    const struct shapes *shapes = &problem->shapes;
    return (struct result_block){.type = shapes->type,
                                 .n = shapes->n,
                                 .nrhs = shapes->nrhs,
                                 .entry = problem->entry,
                                 .first = first,
                                 .count = count,
                                 .results = results,
                                 .errors = errors,
                                 .pivots = pivots};
}

/* Of the Hermitian matrix that the triangle stands for. */
static struct element sum_hermitian_row(const struct shapes *shapes, const char *a, int64_t i)
{
    struct element sum = {element_load(a, shapes->type, i * shapes->n + i).re, 0};
    for (int64_t j = 0; j < shapes->n; j++) {
        if (j == i)
            continue;
        bool is_given = (j < i) == (shapes->goal.triangle == GPUSOLVE_LOWER);
        struct element value =
            element_load(a, shapes->type, is_given ? i * shapes->n + j : j * shapes->n + i);
        sum.re += value.re;
        sum.im += is_given ? value.im : -value.im;
    }
    return sum;
}

void problem_sum_rows(const struct problem *problem, int64_t count, const void *a, void *b)
{
    const struct shapes *shapes = &problem->shapes;
    if (shapes->goal.triangle == GPUSOLVE_WHOLE) {
        sum_rows(shapes->type, count * shapes->n, shapes->n, a, b);
        return;
    }
    for (int64_t row = 0; row < count * shapes->n; row++) {
        const char *matrix = (const char *)a + shapes_bytes(shapes, OPERAND_A, row / shapes->n);
        element_store(b, shapes->type, row, sum_hermitian_row(shapes, matrix, row % shapes->n));
    }
}

void sum_rows(gpusolve_type type, int64_t rows, int64_t n, const void *a, void *b)
{
    /* Four running sums keep the adder busy. For complex data they alternate between the parts. */
    enum { LANES = 4 };
    bool single = type_is_single(type);
    int64_t width = n * type_parts(type);
    for (int64_t row = 0; row < rows; row++) {
        double sums[LANES] = {0};
        int64_t i = 0;
        for (; i + LANES <= width; i += LANES)
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += real_load(a, single, row * width + i + lane);
        for (; i < width; i++)
            sums[i % LANES] += real_load(a, single, row * width + i);
        struct element sum = {sums[0] + sums[2], sums[1] + sums[3]};
        if (!type_is_complex(type))
            sum.re += sum.im;
        element_store(b, type, row, sum);
    }
}
