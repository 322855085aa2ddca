#include "backend/cuda/exec/host.h"

#include "backend/cuda/exec/course.h"
#include "backend/cuda/exec/execute.h"
#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/staging/device_copy.h"
#include "problem/message.h"

/* Left free for the vendors' handles and kernels. */
enum { DEVICE_HEADROOM = 256 << 20 };

struct host_plan {
    struct problem shape; /* of the first system, with the engine settled for all pieces */
    int64_t piece;        /* systems */
    int lanes;
    /* There is room for the factors but not for A beside them, so the kernels read A from the
     * host, again for each pass. */
    bool a_stays_on_host;
    bool has_room_for_same; /* factors in the precision of A */
};

static gpusolve_error measure(struct cuda_state *state, struct host_plan *plan, size_t *lane,
                              size_t *workspace)
{
    /* Any base will do that is not NULL: the sizes depend on which arrays are present. */
    struct layout layout = {(char *)state, 0};
    struct problem problem =
        device_copy_strided(&plan->shape, plan->piece, !plan->a_stays_on_host, &layout);
    struct course course;
    problem.stream = state->lanes[0].stream;
    gpusolve_error error = course_make(state, &problem, &course, workspace);
    *lane = layout.size;
    if (!course.tries_single)
        plan->shape.engine = course.route.engine;
    plan->has_room_for_same = !course.is_final;
    return error;
}

static int64_t piece_size(const struct cuda_state *state, const struct problem *shape,
                          int64_t count)
{
    size_t bytes = shape->n <= WARP_MAX_N ? PIECE_BYTES_SMALL_N : PIECE_BYTES_LARGE_N;
    bytes = bytes < state->memory_limit / 8 ? bytes : state->memory_limit / 8;
    /* A shared matrix is sent again with each piece, so it must not make them small. */
    const struct operand *matrix = problem_is_factored(shape) ? &shape->factors : &shape->a;
    size_t each = (matrix->lookup == LOOKUP_SHARED ? 0 : operand_bytes(matrix)) +
                  operand_bytes(&shape->x) + operand_bytes(&shape->results);
    int64_t most = (int64_t)(bytes / each) + 1;
    int64_t pieces = (count + most - 1) / most;
    return (count + pieces - 1) / pieces;
}

static gpusolve_error make_plan(struct cuda_state *state, const struct host_batch *batch,
                                struct host_plan *plan)
{
    *plan = (struct host_plan){.shape = host_batch_member(batch, 0)};
    plan->shape.count = plan->piece = piece_size(state, &plan->shape, batch->problem.count);
    plan->lanes = plan->piece < batch->problem.count ? LANES : 1;

    size_t lane = 0;
    size_t workspace = 0;
    gpusolve_error error = measure(state, plan, &lane, &workspace);
    if (error || (workspace <= state->workspace.size && lane <= state->lanes[0].buffer.size &&
                  lane <= state->lanes[plan->lanes - 1].buffer.size))
        return error;

    size_t headroom = state->memory_limit == SIZE_MAX ? DEVICE_HEADROOM : 0;
    size_t reach = memory_within_reach(state);
    size_t wanted = (size_t)plan->lanes * lane + workspace + headroom;
    /* Buffers that suited an earlier problem may be in the way of this one. */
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
                            plan->shape.a.data && workspace > 0;
    /* Each step of refinement would read A from the host. */
    if (plan->a_stays_on_host && plan->has_room_for_same &&
        plan->shape.factor_type == GPUSOLVE_FACTOR_AUTO)
        plan->shape.factor_type = GPUSOLVE_FACTOR_SAME;
    error = measure(state, plan, &lane, &workspace);
    if (!error)
        error = memory_reserve(state, &state->workspace, workspace);
    for (int i = 0; !error && i < plan->lanes; i++)
        error = memory_reserve(state, &state->lanes[i].buffer, lane);
    return error;
}

struct piece {
    struct host_batch host;
    struct problem device;
    void *registered; /* host memory that was pinned for this piece */
};

static cudaError_t map_host_matrix(struct piece *piece)
{
    struct problem system = host_batch_member(&piece->host, 0);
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
    cudaError_t status =
        device_copy_move(state, &piece->device, &piece->host, true, !plan->a_stays_on_host);
    /* Last, because CUDA refuses copies from arrays that share a page with a registered one. */
    if (!status && plan->a_stays_on_host)
        status = map_host_matrix(piece);
    return status ? cuda_check(status, "copying to the GPU") : execute(state, &piece->device);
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

static cudaError_t fetch_results(struct cuda_state *state, const struct piece *piece)
{
    cudaError_t status = transfer(state, piece->device.stream, &piece->host, ROLE_RESULTS,
                                  piece->device.results.data, cudaMemcpyDeviceToHost);
    return status ? status : cudaStreamSynchronize(piece->device.stream);
}

static gpusolve_error fetch_piece(struct cuda_state *state, struct piece *piece)
{
    const struct problem *host = &piece->host.problem;
    cudaError_t status = unmap_host_matrix(piece);
    if (!status && host->as_lapack) {
        status = fetch_results(state, piece);
        if (!status && problem_spares_arrays(host, problem_outputs(host).results->status))
            return GPUSOLVE_SUCCESS;
    }
    return cuda_check(status ? status
                             : device_copy_move(state, &piece->device, &piece->host, false, false),
                      "solving");
}

/* With two lanes, a piece is fetched only after the next has been sent. */
static gpusolve_error run_pieces(struct cuda_state *state, const struct host_batch *batch,
                                 const struct host_plan *plan)
{
    struct piece pieces[LANES] = {0};
    int64_t count = batch->problem.count;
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
            piece->device =
                device_copy_strided(&plan->shape, size, !plan->a_stays_on_host, &layout);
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

/* These would have been factored again. */
static gpusolve_error refuse_unsolved(const struct host_batch *batch)
{
    for (int64_t i = 0; i < batch->problem.count; i++) {
        struct problem member = host_batch_member(batch, i);
        int32_t status = problem_outputs(&member).results->status;
        if (status == GPUSOLVE_ILL_CONDITIONED || status == GPUSOLVE_INACCURATE)
            return message_set(
                GPUSOLVE_ERROR_MEMORY,
                "single-precision factors did not solve a system, and the GPU has no "
                "room for %.0f MiB of double-precision ones; free some, or use a "
                "larger GPU or the CPU back end",
                (double)operand_bytes(&member.a) / 0x1p20);
    }
    return GPUSOLVE_SUCCESS;
}

gpusolve_error host_solve_alike(struct cuda_state *state, const struct host_batch *batch)
{
    if (host_batch_member(batch, 0).n == 0) {
        for (int64_t i = 0; i < batch->problem.count; i++) {
            struct problem member = host_batch_member(batch, i);
            rule_report_empty(member.type, problem_outputs(&member), 0);
        }
        return GPUSOLVE_SUCCESS;
    }
    struct host_plan plan;
    gpusolve_error error = make_plan(state, batch, &plan);
    if (!error)
        error = run_pieces(state, batch, &plan);
    return error || plan.has_room_for_same ? error : refuse_unsolved(batch);
}
