#include "backend/job.h"

bool job_is_single(const struct job *job)
{
    return job->type == GPUSOLVE_F32 || job->type == GPUSOLVE_C64;
}

bool job_keeps_factors(const struct job *job)
{
    return job->lu.data && !job->factored;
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
    job.a = job_operand(&job, system->a, system->lda, 0, job.n);
    if (job.nrhs > 0) {
        job.b = job_operand(&job, system->b, system->ldb, 0, job.nrhs);
        job.x = job_operand(&job, system->x, system->ldx, 0, job.nrhs);
    }
    return job;
}
