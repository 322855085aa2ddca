#include "backend/cuda/host_solve.h"

#include <stdlib.h>

#include "backend/cuda/device.h"
#include "backend/cuda/engine.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/staged.h"
#include "backend/cuda/transfer.h"
#include "backend/cuda/tuning.h"
#include "backend/message.h"
#include "backend/rules.h"

/* Left free for the vendors' handles and kernels. */
enum { DEVICE_HEADROOM = 256 << 20 };

struct host_plan {
    struct job shape; /* of the first system, with the engine settled for all pieces */
    int64_t piece;    /* systems */
    int lanes;
    /* There is room for the factors but not for A beside them, so the kernels read A from the
     * host, again for each pass. */
    bool a_stays_on_host;
};

/* The job that solves `count` systems, packed in the layout. X replaces B there and, where A is
 * on the device, the factors replace A. */
static struct job device_job(const struct host_plan *plan, int64_t count, struct layout *layout)
{
    const struct job *shape = &plan->shape;
    size_t systems = (size_t)count;
    size_t matrices = systems * part_size(shape, PART_A);
    struct job job = *shape;
    job.count = count;
    job.overwrite = !job.check && !shape->lu.data && !plan->a_stays_on_host;
    bool a_is_copied = shape->a.data && !plan->a_stays_on_host;
    if (a_is_copied)
        job.a = job_operand(&job, layout_take(layout, matrices), 0, 0, job.n);
    if (shape->lu.data) {
        job.lu = a_is_copied && !job.factored
                     ? job.a
                     : job_operand(&job, layout_take(layout, matrices), 0, 0, job.n);
        job.pivots = layout_take(layout, systems * part_size(shape, PART_PIVOTS));
    }
    if (job.nrhs > 0) {
        void *columns = layout_take(layout, systems * part_size(shape, PART_B));
        job.b = job.x = job_operand(&job, columns, 0, 0, job.nrhs);
    }
    job.results = layout_take(layout, systems * part_size(shape, PART_RESULTS));
    return job;
}

static gpusolve_error measure(struct cuda_state *state, const struct host_plan *plan, size_t *lane,
                              size_t *workspace)
{
    /* Any base will do that is not NULL: the sizes depend on which arrays are present. */
    struct layout layout = {(char *)state, 0};
    struct job job = device_job(plan, plan->piece, &layout);
    job.stream = state->lanes[0].stream;
    *lane = layout.size;
    *workspace = 0;
    return job.engine == GPUSOLVE_ENGINE_VENDOR ? staged_workspace(state, &job, workspace)
                                                : GPUSOLVE_SUCCESS;
}

static int64_t piece_size(const struct cuda_state *state, const struct job *shape, int64_t count)
{
    size_t bytes = shape->n <= FUSED_MAX_N ? PIECE_BYTES_SMALL_N : PIECE_BYTES_LARGE_N;
    bytes = bytes < state->memory_limit / 8 ? bytes : state->memory_limit / 8;
    size_t each =
        part_size(shape, PART_A) + part_size(shape, PART_B) + part_size(shape, PART_RESULTS);
    int64_t most = (int64_t)(bytes / each) + 1;
    int64_t pieces = (count + most - 1) / most;
    return (count + pieces - 1) / pieces;
}

static gpusolve_error make_plan(struct cuda_state *state, const struct host_batch *batch,
                                struct host_plan *plan)
{
    *plan = (struct host_plan){.shape = host_batch_member(batch, 0)};
    plan->shape.count = plan->piece = piece_size(state, &plan->shape, batch->job.count);
    plan->shape.engine = engine_choose(&plan->shape);
    plan->lanes = plan->piece < batch->job.count ? LANES : 1;

    size_t lane = 0;
    size_t workspace = 0;
    gpusolve_error error = measure(state, plan, &lane, &workspace);
    if (error || (workspace <= state->workspace.size && lane <= state->lanes[0].buffer.size &&
                  lane <= state->lanes[plan->lanes - 1].buffer.size))
        return error;

    size_t headroom = state->memory_limit == SIZE_MAX ? DEVICE_HEADROOM : 0;
    size_t reach = memory_within_reach(state);
    size_t wanted = (size_t)plan->lanes * lane + workspace + headroom;
    /* Buffers that suited an earlier job may be in the way of this one. */
    if (wanted + memory_held(state) > reach)
        memory_release(state);
    while (!error && plan->piece > 1 && LANES * lane + workspace + headroom > reach) {
        plan->piece = (plan->piece + 1) / 2;
        error = measure(state, plan, &lane, &workspace);
    }
    if (error)
        return error;
    if (LANES * lane + workspace + headroom > reach)
        plan->lanes = 1;
    plan->a_stays_on_host = lane + workspace + headroom > reach && plan->piece == 1 &&
                            plan->shape.a.data && plan->shape.engine == GPUSOLVE_ENGINE_VENDOR;
    error = measure(state, plan, &lane, &workspace);
    if (!error)
        error = memory_reserve(state, &state->workspace, workspace);
    for (int i = 0; !error && i < plan->lanes; i++)
        error = memory_reserve(state, &state->lanes[i].buffer, lane);
    return error;
}

struct piece {
    struct host_batch host;
    struct job device;
    void *registered; /* host memory that was pinned for this piece */
};

static cudaError_t map_host_matrix(struct piece *piece)
{
    struct job system = host_batch_member(&piece->host, 0);
    struct cudaPointerAttributes where;
    cudaError_t status = cudaPointerGetAttributes(&where, system.a.data);
    if (!status && where.type == cudaMemoryTypeUnregistered) {
        size_t bytes =
            (size_t)((system.n - 1) * system.a.ld + system.n) * gpusolve_type_size(system.type);
        status = cudaHostRegister(system.a.data, bytes, cudaHostRegisterMapped);
        if (status)
            status = cudaHostRegister(system.a.data, bytes,
                                      cudaHostRegisterMapped | cudaHostRegisterReadOnly);
        piece->registered = status ? NULL : system.a.data;
    }
    piece->device.a = system.a;
    return status ? status : cudaHostGetDevicePointer(&piece->device.a.data, system.a.data, 0);
}

static gpusolve_error send_piece(struct cuda_state *state, const struct host_plan *plan,
                                 struct piece *piece)
{
    const struct job *job = &piece->device;
    const struct {
        bool needed;
        enum part part;
        void *device;
    } inputs[] = {
        {job->a.data && !plan->a_stays_on_host, PART_A, job->a.data},
        {true, PART_B, job->b.data},
        {job->factored, PART_LU, job->lu.data},
        {job->factored, PART_PIVOTS, job->pivots},
    };
    cudaError_t status = cudaSuccess;
    for (size_t i = 0; !status && i < sizeof inputs / sizeof inputs[0]; i++) {
        if (inputs[i].needed)
            status = transfer(state, job->stream, &piece->host, inputs[i].part, inputs[i].device,
                              cudaMemcpyHostToDevice);
    }
    /* Last, because CUDA refuses copies from arrays that share a page with a registered one. */
    if (!status && plan->a_stays_on_host)
        status = map_host_matrix(piece);
    return status ? cuda_check(status, "copying to the GPU") : engine_run(state, job);
}

static cudaError_t unmap_host_matrix(struct piece *piece)
{
    if (!piece->registered)
        return cudaSuccess;
    cudaError_t status = cudaStreamSynchronize(piece->device.stream);
    (void)cudaHostUnregister(piece->registered);
    piece->registered = NULL;
    return status;
}

static gpusolve_error fetch_piece(struct cuda_state *state, struct piece *piece)
{
    const struct job *job = &piece->device;
    const enum part parts[] = {PART_X, PART_RESULTS, PART_LU, PART_PIVOTS};
    void *const arrays[] = {job->x.data, job->results, job->lu.data, job->pivots};
    cudaError_t status = unmap_host_matrix(piece);
    for (int i = 0; !status && i < (job_keeps_factors(job) ? 4 : 2); i++)
        status =
            transfer(state, job->stream, &piece->host, parts[i], arrays[i], cudaMemcpyDeviceToHost);
    return cuda_check(status, "solving");
}

/* With two lanes, a piece is fetched only after the next has been sent. */
static gpusolve_error run_pieces(struct cuda_state *state, const struct host_batch *batch,
                                 const struct host_plan *plan)
{
    struct piece pieces[LANES] = {0};
    int64_t count = batch->job.count;
    int64_t piece_count = (count + plan->piece - 1) / plan->piece;
    int64_t lag = plan->lanes - 1;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < piece_count + lag; i++) {
        if (i < piece_count) {
            const struct lane *lane = &state->lanes[i % plan->lanes];
            struct piece *piece = &pieces[i % plan->lanes];
            struct layout layout = {lane->buffer.memory, 0};
            int64_t first = i * plan->piece;
            int64_t size = count - first < plan->piece ? count - first : plan->piece;
            piece->host = host_batch_slice(batch, first, size);
            piece->device = device_job(plan, size, &layout);
            piece->device.stream = lane->stream;
            error = send_piece(state, plan, piece);
        }
        if (!error && i >= lag)
            error = fetch_piece(state, &pieces[(i - lag) % plan->lanes]);
    }
    /* Also after a failure: no copy may touch the caller's memory once the call has returned. */
    for (int i = 0; i < plan->lanes; i++) {
        cudaError_t status = cudaStreamSynchronize(state->lanes[i].stream);
        (void)unmap_host_matrix(&pieces[i]);
        error = error ? error : cuda_check(status, "solving");
    }
    return error;
}

static gpusolve_error solve_batch(struct cuda_state *state, const struct host_batch *batch)
{
    if (host_batch_member(batch, 0).n == 0) {
        for (int64_t i = 0; i < batch->job.count; i++)
            *host_batch_member(batch, i).results = rule_empty_system();
        return GPUSOLVE_SUCCESS;
    }
    struct host_plan plan;
    gpusolve_error error = make_plan(state, batch, &plan);
    return error ? error : run_pieces(state, batch, &plan);
}

gpusolve_error host_solve(struct cuda_state *state, const struct job *job)
{
    return solve_batch(state, &(struct host_batch){.job = *job});
}

static int compare_shapes(const gpusolve_system *one, const gpusolve_system *other)
{
    if (one->n != other->n)
        return one->n > other->n ? -1 : 1;
    return (one->nrhs < other->nrhs) - (one->nrhs > other->nrhs);
}

/* The largest come first, so that the buffers grow once. */
static int compare_members(const void *left, const void *right, void *systems)
{
    int64_t one = *(const int64_t *)left;
    int64_t other = *(const int64_t *)right;
    const gpusolve_system *all = systems;
    int order = compare_shapes(&all[one], &all[other]);
    return order ? order : (one > other) - (one < other);
}

gpusolve_error host_solve_mixed(struct cuda_state *state, const struct job *common,
                                const gpusolve_system *systems)
{
    int64_t count = common->count;
    int64_t *members = calloc((size_t)count, sizeof *members);
    if (!members)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to sort the batch by size");
    for (int64_t i = 0; i < count; i++)
        members[i] = i;
    qsort_r(members, (size_t)count, sizeof *members, compare_members, (void *)systems);

    struct host_batch all = {*common, systems, members};
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0, end = 0; !error && first < count; first = end) {
        while (end < count && compare_shapes(&systems[members[first]], &systems[members[end]]) == 0)
            end++;
        struct host_batch alike = host_batch_slice(&all, first, end - first);
        error = solve_batch(state, &alike);
    }
    free(members);
    return error;
}
