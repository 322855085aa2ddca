#include "backend/cuda/staging/device_copy.h"

#include "backend/cuda/runtime/trace.h"

static void take_results(struct mirror *mirror, struct layout *layout)
{
    struct job *job = &mirror->job;
    size_t count = (size_t)job->count;
    mirror->outputs[PART_RESULTS] = job->results =
        layout_take(layout, count * sizeof *job->results);
    if (job->errors)
        mirror->outputs[PART_ERRORS] = job->errors =
            layout_take(layout, count * sizeof *job->errors);
}

struct mirror mirror_strided(const struct job *shape, int64_t count, bool holds_a,
                             struct layout *layout)
{
    size_t systems = (size_t)count, matrices = systems * part_size(shape, PART_A);
    struct mirror mirror = {.job = *shape};
    struct job *job = &mirror.job;
    job->count = count;
    job->overwrite = !job->check && !shape->lu.data && holds_a;
    bool a_is_copied = shape->a.data && holds_a;
    if (a_is_copied) {
        job->a = job_operand(job, layout_take(layout, matrices), 0, 0, job->n);
        mirror.inputs[PART_A] = job->a.data;
    }
    if (shape->lu.data) {
        job->lu = a_is_copied && !job->factored
                      ? job->a
                      : job_operand(job, layout_take(layout, matrices), 0, 0, job->n);
        job->pivots = layout_take(layout, systems * part_size(shape, PART_PIVOTS));
        void **way = job->factored ? mirror.inputs : mirror.outputs;
        way[PART_LU] = job->lu.data;
        way[PART_PIVOTS] = job->pivots;
    }
    if (job->nrhs > 0) {
        void *columns = layout_take(layout, systems * part_size(shape, PART_B));
        job->b = job->x = job_operand(job, columns, 0, 0, job->nrhs);
        mirror.inputs[PART_B] = mirror.outputs[PART_X] = columns;
    }
    take_results(&mirror, layout);
    return mirror;
}

struct mirror mirror_mixed(const struct host_batch *batch, gpusolve_system *systems,
                           struct layout *layout)
{
    struct mirror mirror = {.job = batch->job};
    char *a = layout_take(layout, host_batch_size(batch, PART_A));
    char *b = layout_take(layout, host_batch_size(batch, PART_B));
    take_results(&mirror, layout);
    mirror.job.overwrite = !mirror.job.check;
    mirror.inputs[PART_A] = a;
    mirror.inputs[PART_B] = mirror.outputs[PART_X] = b;
    for (int64_t i = 0; i < batch->job.count; i++) {
        struct job member = host_batch_member(batch, i);
        systems[i] = (gpusolve_system){.n = member.n, .nrhs = member.nrhs, .a = a, .b = b, .x = b};
        if (layout->base) {
            a += part_size(&member, PART_A);
            b += part_size(&member, PART_B);
        }
    }
    return mirror;
}

static cudaError_t move_parts(struct cuda_state *state, cudaStream_t stream, void *const *parts,
                              const struct host_batch *batch, enum cudaMemcpyKind direction)
{
    cudaError_t status = cudaSuccess;
    trace_begin(direction == cudaMemcpyHostToDevice ? "gpusolve copy in" : "gpusolve copy out");
    for (enum part part = PART_A; !status && part < PARTS; part++) {
        if (parts[part])
            status = transfer(state, stream, batch, part, parts[part], direction);
    }
    trace_end();
    return status;
}

cudaError_t mirror_send(struct cuda_state *state, const struct mirror *mirror,
                        const struct host_batch *batch)
{
    return move_parts(state, mirror->job.stream, mirror->inputs, batch, cudaMemcpyHostToDevice);
}

cudaError_t mirror_fetch(struct cuda_state *state, const struct mirror *mirror,
                         const struct host_batch *batch)
{
    return move_parts(state, mirror->job.stream, mirror->outputs, batch, cudaMemcpyDeviceToHost);
}
