#include "problem/problem.h"

bool job_is_single(const struct job *job)
{
    return job->type == GPUSOLVE_F32 || job->type == GPUSOLVE_C64;
}

bool job_keeps_factors(const struct job *job)
{
    return job->lu.data && !job->factored;
}

bool job_balances_columns(const struct job *job)
{
    return job->equilibrate || job->transpose != GPUSOLVE_NO_TRANSPOSE;
}

int64_t job_line_length(const struct job *job, int64_t columns)
{
    return job->row_major ? columns : job->n;
}

int64_t job_line_count(const struct job *job, int64_t columns)
{
    return job->row_major ? job->n : columns;
}

struct operand job_operand(const struct job *job, const void *data, int64_t ld, int64_t stride,
                           int64_t columns)
{
    struct operand operand = {(void *)data, ld ? ld : job_line_length(job, columns), stride};
    /* An ld that overflows here is refused by the argument checks. */
    if (!stride &&
        __builtin_mul_overflow(operand.ld, job_line_count(job, columns), &operand.stride))
        operand.stride = INT64_MAX;
    return operand;
}

int64_t job_options(const struct job *job)
{
    const bool flags[] = {job->factored,       job->row_major,       job->check,
                          job->refine,         job->equilibrate,     job->overwrite,
                          job->a.data != NULL, job->lu.data != NULL, job->errors != NULL};
    int64_t options = (job->type * 4 + job->engine) * 4 + job->transpose;
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++)
        options = 2 * options + flags[i];
    return options;
}

bool job_same_shape(const struct job *one, const gpusolve_system *ones, const struct job *other,
                    const gpusolve_system *others)
{
    if (job_options(one) != job_options(other) || one->count != other->count ||
        one->n != other->n || one->nrhs != other->nrhs || !ones != !others)
        return false;
    for (int64_t i = 0; ones && others && i < one->count; i++) {
        if (ones[i].n != others[i].n || ones[i].nrhs != others[i].nrhs)
            return false;
    }
    return true;
}

bool operand_is_same(const struct operand *one, const struct operand *other)
{
    return one->data == other->data && one->ld == other->ld && one->stride == other->stride;
}

bool job_same_arrays(const struct job *one, const struct job *other)
{
    return operand_is_same(&one->a, &other->a) && operand_is_same(&one->b, &other->b) &&
           operand_is_same(&one->x, &other->x) && operand_is_same(&one->lu, &other->lu) &&
           one->pivots == other->pivots && one->results == other->results &&
           one->errors == other->errors;
}

struct job job_slice(const struct job *job, int64_t first, int64_t count)
{
    struct job slice = *job;
    struct operand *operands[] = {&slice.a, &slice.b, &slice.x, &slice.lu};
    int64_t element = (int64_t)gpusolve_type_size(job->type);
    for (size_t i = 0; i < sizeof operands / sizeof operands[0]; i++) {
        if (operands[i]->data)
            operands[i]->data = (char *)operands[i]->data + first * operands[i]->stride * element;
    }
    if (slice.pivots)
        slice.pivots += first * job->n;
    if (slice.errors)
        slice.errors += first;
    slice.results += first;
    slice.count = count;
    return slice;
}

struct job job_member(const struct job *common, const gpusolve_system *systems, int64_t index)
{
    const gpusolve_system *system = &systems[index];
    struct job job = *common;
    job.n = system->n;
    job.nrhs = system->nrhs;
    job.count = 1;
    job.results += index;
    if (job.errors)
        job.errors += index;
    job.a = job_operand(&job, system->a, system->lda, 0, job.n);
    if (job.nrhs > 0) {
        job.b = job_operand(&job, system->b, system->ldb, 0, job.nrhs);
        job.x = job_operand(&job, system->x, system->ldx, 0, job.nrhs);
    }
    return job;
}
