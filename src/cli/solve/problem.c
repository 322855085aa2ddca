#include "cli/solve/problem.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/progress.h"
#include "cli/common/threads.h"
#include "cli/solve/narrowing.h"
#include "cli/solve/sweep/fingerprint.h"
#include "common/element.h"
#include "common/hash.h"
#include "common/integer.h"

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
    shapes_find(inputs[OPERAND_A], inputs[OPERAND_B], problem->type, &problem->shapes, &misfit);
    pass_on_notices(problem, &misfit);
    return misfit.status == 0 || fail(failure, misfit.status, "%s", misfit.message);
}

void problem_close(struct problem *problem)
{
    for (int i = 0; i < OPERANDS; i++) {
        io_reader_close(problem->readers[i]);
        problem->readers[i] = NULL;
    }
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

bool problem_read(struct problem *problem, enum operand operand, int64_t first, int64_t count,
                  void *data, struct failure *failure)
{
    struct io_reader *reader = problem->readers[operand];
    int64_t slices = problem->shapes.is_batch ? count : io_reader_shape(reader)->size[0];
    return problem_read_slices(problem, operand, first, slices, data, failure);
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
    if (!io_reader_is_random_access(problem->readers[OPERAND_A]))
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
                                  const gpusolve_result *results, const double *errors)
{
    const struct shapes *shapes = &problem->shapes;
    return (struct result_block){.type = shapes->type,
                                 .n = shapes->n,
                                 .nrhs = shapes->nrhs,
                                 .entry = problem->entry,
                                 .first = first,
                                 .count = count,
                                 .results = results,
                                 .errors = errors};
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
