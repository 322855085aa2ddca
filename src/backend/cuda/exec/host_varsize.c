/* Shapes with enough members to keep the card busy go as strided batches. The rest are pooled, and
 * go as mixed batches. */
#include "backend/cuda/exec/host_varsize.h"

#include <stdlib.h>

#include "backend/cuda/exec/execute.h"
#include "backend/cuda/exec/host.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/route.h"
#include "backend/cuda/staging/device_copy.h"
#include "problem/message.h"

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

static size_t input_size(const struct problem *member)
{
    return operand_bytes(&member->a) + operand_bytes(&member->b);
}

static gpusolve_error solve_piece(struct cuda_state *state, const struct host_batch *piece,
                                  gpusolve_system *on_device)
{
    struct lane *lane = &state->lanes[0];
    struct layout layout = {0};
    device_copy_mixed(piece, on_device, &layout);
    gpusolve_error error = memory_reserve(state, &lane->buffer, layout.size);
    if (error)
        return error;
    layout = (struct layout){lane->buffer.memory, 0};
    struct problem copy = device_copy_mixed(piece, on_device, &layout);
    copy.stream = lane->stream;
    error = cuda_check(device_copy_move(state, &copy, piece, true, true), "copying to the GPU");
    if (!error)
        error = execute(state, &copy);
    if (!error)
        error = cuda_check(device_copy_move(state, &copy, piece, false, true), "solving");
    cudaError_t status = cudaStreamSynchronize(lane->stream);
    return error ? error : cuda_check(status, "solving");
}

static gpusolve_error solve_pool(struct cuda_state *state, const struct host_batch *pool,
                                 size_t piece_bytes)
{
    gpusolve_system *on_device = calloc((size_t)pool->problem.count, sizeof *on_device);
    if (!on_device)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to describe the batch");
    /* Buffers that suited the larger members may be in the way. */
    if (memory_held(state) + 4 * piece_bytes > memory_within_reach(state))
        memory_release(state);
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0, end = 0; !error && first < pool->problem.count; first = end) {
        for (size_t bytes = 0; end < pool->problem.count && bytes < piece_bytes; end++) {
            struct problem member = host_batch_member(pool, end);
            bytes += input_size(&member) + POOLED_OVERHEAD_BYTES;
        }
        struct host_batch piece = host_batch_slice(pool, first, end - first);
        error = solve_piece(state, &piece, on_device);
    }
    free(on_device);
    return error;
}

static bool goes_alone(const struct host_batch *alike, size_t piece_bytes)
{
    struct problem shape = host_batch_member(alike, 0);
    return shape.n == 0 || alike->problem.count >= POOLED_MOST_ALIKE ||
           input_size(&shape) > piece_bytes / 2 || !joins_group(&shape);
}

gpusolve_error host_solve_mixed(struct cuda_state *state, const struct problem *problem)
{
    const gpusolve_system *systems = problem->systems;
    int64_t count = problem->count, pooled = 0;
    int64_t *members = calloc((size_t)count, sizeof *members);
    if (!members)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to sort the batch by size");
    for (int64_t i = 0; i < count; i++)
        members[i] = i;
    qsort_r(members, (size_t)count, sizeof *members, compare_members, (void *)systems);

    size_t piece_bytes = memory_within_reach(state) / 8;
    piece_bytes = piece_bytes < PIECE_BYTES_LARGE_N ? piece_bytes : PIECE_BYTES_LARGE_N;
    struct host_batch all = {*problem, members};
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0, end = 0; !error && first < count; first = end) {
        while (end < count && compare_shapes(&systems[members[first]], &systems[members[end]]) == 0)
            end++;
        struct host_batch alike = host_batch_slice(&all, first, end - first);
        if (end - first == count || goes_alone(&alike, piece_bytes))
            error = host_solve_alike(state, &alike);
        else
            for (int64_t i = first; i < end; i++)
                members[pooled++] = members[i];
    }
    if (!error && pooled > 0) {
        struct host_batch pool = host_batch_slice(&all, 0, pooled);
        error = solve_pool(state, &pool, piece_bytes);
    }
    free(members);
    return error;
}
