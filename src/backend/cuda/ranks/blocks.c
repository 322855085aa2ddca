/* The steps of the distributed solve, by the kernels of one large system. The context's GPU is
 * current from open to close. */
#include "backend/cuda/ranks/blocks.h"

#include <stdlib.h>

#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/ranks/kernels.h"
#include "backend/cuda/ranks/streams.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"
#include "common/integer.h"
#include "problem/message.h"

#define STARTING "starting the distributed solve's kernels"

struct blocks {
    struct cuda_state *state;
    struct device_visit visit;
    struct launcher launchers[2]; /* by lane */
    cudaEvent_t event, milestone;
    size_t element;
    int64_t n, width, own_rows;
    bool is_native, is_reserved;

    char *gemm; /* a workspace for each lane */
    void *copy, *triangles;
    int32_t *positions;
    unsigned *counters;
    struct row_survey *rows;
    double *row_factors, *divisors, *column_sums;
};

struct message {
    struct matrix square, below;
    int32_t *sources, *targets;
    size_t bytes;
};

static struct message open_message(const struct blocks *blocks, const struct panel_message *panel)
{
    struct layout layout = {panel->data, 0};
    size_t columns = (size_t)panel->columns, row = columns * blocks->element;
    struct message message = {.square.ld = panel->columns, .below = {NULL, panel->columns, true}};
    message.square.data = layout_take(&layout, columns * row);
    message.sources = layout_take(&layout, columns * sizeof(int32_t));
    message.targets = layout_take(&layout, columns * sizeof(int32_t));
    message.below.data = layout_take(&layout, (size_t)(panel->rows - panel->columns) * row);
    message.bytes = layout.size;
    return message;
}

static size_t message_bytes(void *blocks, const struct panel_message *panel)
{
    return open_message(blocks, panel).bytes;
}

static int64_t widest_panel(void *opaque, gpusolve_type type)
{
    const struct cuda_state *state = opaque;
    return panels_most_triangle(&state->card, gpusolve_type_size(type));
}

static void close_blocks(void *opaque)
{
    struct blocks *blocks = opaque;
    if (blocks->is_reserved) {
        (void)stream_await(blocks->launchers[LANE_PANEL].stream);
        (void)stream_await(blocks->launchers[LANE_UPDATE].stream);
    }
    if (blocks->event)
        (void)cudaEventDestroy(blocks->event);
    if (blocks->milestone)
        (void)cudaEventDestroy(blocks->milestone);
    device_leave(&blocks->visit);
    free(blocks);
}

static gpusolve_error open_blocks(void *opaque, const struct problem *problem, int64_t width,
                                  int64_t rows, void **opened)
{
    struct cuda_state *state = opaque;
    struct blocks *blocks = malloc(sizeof *blocks);
    if (!blocks)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a distributed solve");
    struct launcher lane = {.type = problem->type};
    *blocks = (struct blocks){.state = state,
                              .launchers = {lane, lane},
                              .element = gpusolve_type_size(problem->type),
                              .n = problem->n,
                              .width = width,
                              .own_rows = rows,
                              .is_native = problem->engine == GPUSOLVE_ENGINE_NATIVE};
    blocks->launchers[LANE_PANEL].stream = problem->stream;
    blocks->launchers[LANE_UPDATE].stream = state->lanes[0].stream;
    blocks->visit = device_enter(state->info.device);
    gpusolve_error error = blocks->visit.error;
    if (!error && !state->card.largest_cluster)
        error = cuda_check(launch_find_largest_cluster(&state->card), "measuring the GPU");
    cudaEvent_t *events[] = {&blocks->event, &blocks->milestone};
    for (int i = 0; !error && i < 2; i++)
        error = cuda_check(cudaEventCreateWithFlags(events[i], cudaEventDisableTiming), STARTING);
    state->info.native_systems += !error && blocks->is_native;
    state->info.vendor_systems += !error && !blocks->is_native;
    *opened = error ? NULL : blocks;
    if (error)
        close_blocks(blocks);
    return error;
}

static gpusolve_error adopt_thread(void *opaque)
{
    const struct blocks *blocks = opaque;
    return cuda_check(cudaSetDevice(blocks->state->info.device), "opening the GPU");
}

static gpusolve_error is_resident(void *opaque, const void *memory, bool *resident)
{
    const struct blocks *blocks = opaque;
    return stream_locate(blocks->state->info.device, memory, resident);
}

static size_t lay_out(struct blocks *blocks, void *base)
{
    struct layout layout = {base, 0};
    size_t rows = (size_t)tiling_padded(blocks->n), width = (size_t)blocks->width;
    size_t panel = blocks->is_native ? rows * width : 0;
    blocks->gemm = layout_take(&layout, 2 * (size_t)GEMM_WORKSPACE_BYTES);
    blocks->copy = layout_take(&layout, panel * blocks->element);
    blocks->triangles = layout_take(&layout, (width + WIDEST_TILE) * WIDEST_TILE * blocks->element);
    blocks->positions = layout_take(&layout, panel / NARROWEST_SHARED_TILE * sizeof(int32_t));
    blocks->counters = layout_take(&layout, (FEW_RHS + 1) * sizeof(unsigned));
    blocks->rows = layout_take(&layout, rows * sizeof *blocks->rows);
    blocks->row_factors = layout_take(&layout, rows * sizeof(double));
    blocks->divisors = layout_take(&layout, rows * sizeof(double));
    blocks->column_sums = layout_take(&layout, rows * sizeof(double));
    return layout.size;
}

/* The context's workspace. It need not be handed back, since `close` waits for its users. */
static gpusolve_error reserve(void *opaque, size_t bytes, void **memory)
{
    struct blocks *blocks = opaque;
    struct workspace workspace;
    size_t own = lay_out(blocks, NULL);
    gpusolve_error error = workspace_borrow(blocks->state, blocks->launchers[LANE_PANEL].stream,
                                            own + bytes, &workspace);
    if (error)
        return error;
    blocks->is_reserved = true;
    lay_out(blocks, workspace.memory);
    *memory = (char *)workspace.memory + own;
    return GPUSOLVE_SUCCESS;
}

/* A copy with pageable memory would spin until the stream is idle, so that is waited for first. */
static cudaError_t copy_now(const struct blocks *blocks, const struct line_copy *lines)
{
    cudaStream_t stream = blocks->launchers[LANE_PANEL].stream;
    cudaError_t status = stream_await(stream);
    if (!status)
        status = stream_copy(stream, lines);
    return status ? status : stream_await(stream);
}

static cudaError_t copy_bytes(const struct blocks *blocks, void *to, const void *from, size_t bytes)
{
    return copy_now(blocks,
                    &(struct line_copy){.to = to, .from = from, .bytes = bytes, .lines = 1});
}

static gpusolve_error copy(void *blocks, const struct line_copy *lines)
{
    return cuda_check(copy_now(blocks, lines), "copying a rank's arrays");
}

static gpusolve_error turn(void *opaque, struct matrix to, struct matrix from, int64_t columns)
{
    const struct blocks *blocks = opaque;
    return cuda_check(launch_turn(blocks->launchers, to, from, blocks->own_rows, columns),
                      STARTING);
}

static cudaError_t send_row_factors(const struct blocks *blocks, const double *factors)
{
    return copy_bytes(blocks, blocks->row_factors, factors,
                      (size_t)blocks->own_rows * sizeof *factors);
}

static gpusolve_error survey_rows(void *opaque, struct matrix a, int64_t columns, const void *first,
                                  const double *row_unit, const double *column_divisors,
                                  struct row_survey *rows)
{
    const struct blocks *blocks = opaque;
    cudaError_t status = send_row_factors(blocks, row_unit);
    if (!status && column_divisors)
        status =
            copy_bytes(blocks, blocks->divisors, column_divisors, (size_t)columns * sizeof(double));
    if (!status)
        status = launch_survey_rows(blocks->launchers, a, blocks->own_rows, columns, first,
                                    blocks->row_factors, column_divisors ? blocks->divisors : NULL,
                                    blocks->rows);
    if (!status)
        status = copy_bytes(blocks, rows, blocks->rows, (size_t)blocks->own_rows * sizeof *rows);
    return cuda_check(status, STARTING);
}

static gpusolve_error sum_columns(void *opaque, struct matrix a, int64_t columns,
                                  const double *row_unit, const double *row_divisors, double *sums)
{
    const struct blocks *blocks = opaque;
    cudaError_t status = send_row_factors(blocks, row_unit);
    if (!status)
        status = copy_bytes(blocks, blocks->divisors, row_divisors,
                            (size_t)blocks->own_rows * sizeof(double));
    if (!status)
        status = launch_sum_columns(blocks->launchers, a, blocks->own_rows, columns,
                                    blocks->row_factors, blocks->divisors, blocks->column_sums);
    if (!status)
        status = copy_bytes(blocks, sums, blocks->column_sums, (size_t)columns * sizeof *sums);
    return cuda_check(status, STARTING);
}

static gpusolve_error scale_rows(void *opaque, struct matrix a, int64_t columns,
                                 const double *scales)
{
    const struct blocks *blocks = opaque;
    cudaError_t status = send_row_factors(blocks, scales);
    return cuda_check(status ? status
                             : launch_scale_rows(blocks->launchers, a, blocks->own_rows, columns,
                                                 blocks->row_factors),
                      STARTING);
}

static gpusolve_error factor(void *opaque, const struct panel_message *sent, struct matrix a,
                             int32_t *pivots)
{
    const struct blocks *blocks = opaque;
    const struct card *card = &blocks->state->card;
    cudaStream_t stream = blocks->launchers[LANE_PANEL].stream;
    struct message message = open_message(blocks, sent);
    struct panel panel = {
        .tiling = panels_of(card, blocks->launchers->type, sent->rows, (int)sent->columns),
        .corner = (int)sent->corner,
        .rows = (int)sent->rows,
        .matrix = a,
        .copy = blocks->copy,
        .triangles = blocks->triangles,
        .square = message.square.data,
        .pivots = pivots,
        .sources = message.sources,
        .positions = blocks->positions,
        .counters = blocks->counters,
    };
    size_t row = (size_t)sent->columns * blocks->element;
    struct line_copy below = {message.below.data,
                              matrix_at(a, blocks->element, sent->columns, 0).data,
                              row,
                              (size_t)a.ld * blocks->element,
                              row,
                              (size_t)(sent->rows - sent->columns)};
    cudaError_t status =
        cudaMemsetAsync(panel.counters, 0, PANEL_COUNTERS * sizeof(unsigned), stream);
    if (!status)
        status = launch_panel(blocks->launchers, &panel);
    if (!status)
        status = cudaMemcpyAsync(message.targets, panel_positions(&panel),
                                 (size_t)sent->columns * sizeof(int32_t), cudaMemcpyDeviceToDevice,
                                 stream);
    return cuda_check(status ? status : stream_copy(stream, &below), STARTING);
}

static gpusolve_error subtract_in(const struct blocks *blocks, enum block_lane lane,
                                  struct matrix c, struct matrix a, struct matrix b, int64_t rows,
                                  int64_t columns, int64_t depth)
{
    struct gemm gemm = gemm_of(c, a, b, rows, columns, depth);
    gemm.workspace = blocks->gemm + (size_t)lane * GEMM_WORKSPACE_BYTES;
    return gemm_subtract(blocks->state->vendor, &blocks->state->card, &blocks->launchers[lane],
                         &gemm);
}

static gpusolve_error subtract(void *blocks, struct matrix c, struct matrix a, struct matrix b,
                               int64_t rows, int64_t columns, int64_t depth)
{
    return subtract_in(blocks, LANE_PANEL, c, a, b, rows, columns, depth);
}

static gpusolve_error subtract_precisely(void *opaque, const struct precise_product *product)
{
    const struct blocks *blocks = opaque;
    return cuda_check(launch_subtract_precisely(blocks->launchers, product), STARTING);
}

static gpusolve_error eliminate(void *opaque, enum block_lane lane,
                                const struct panel_message *panel, struct matrix a, int64_t columns,
                                bool is_to_the_right)
{
    const struct blocks *blocks = opaque;
    const struct launcher *launcher = &blocks->launchers[lane];
    struct message message = open_message(blocks, panel);
    int size = (int)panel->columns;
    cudaError_t status =
        launch_vet_moves(launcher, message.sources, message.targets, size, (int)panel->rows);
    if (!status && panel->rows == size)
        return cuda_check(launch_reorder(launcher, message.targets, size, a, a, columns), STARTING);
    struct block_row row =
        block_row_of(&blocks->state->card, launcher->type, size, a, columns, message.square);
    block_row_follow(&row, &blocks->state->card, launcher->type, message.sources, message.targets,
                     is_to_the_right);
    gpusolve_error error = cuda_check(status ? status : launch_block_row(launcher, &row), STARTING);
    if (error || !is_to_the_right)
        return error;
    return subtract_in(blocks, lane, matrix_at(a, blocks->element, size, 0), message.below, a,
                       panel->rows - size, columns, size);
}

static gpusolve_error order(void *opaque, enum block_lane waiting)
{
    const struct blocks *blocks = opaque;
    return cuda_check(stream_follow(blocks->launchers[waiting].stream,
                                    blocks->launchers[!waiting].stream, blocks->event),
                      STARTING);
}

static gpusolve_error keep_pace(void *opaque, enum block_lane lane)
{
    const struct blocks *blocks = opaque;
    cudaError_t status = stream_await_event(blocks->milestone);
    return cuda_check(status ? status
                             : cudaEventRecord(blocks->milestone, blocks->launchers[lane].stream),
                      "factoring a rank's columns");
}

static gpusolve_error solve(void *opaque, struct matrix square, int64_t size, bool transposed,
                            bool lower, struct matrix y, int64_t columns)
{
    const struct blocks *blocks = opaque;
    const struct launcher *launcher = &blocks->launchers[LANE_PANEL];
    gpusolve_transpose transpose = transposed ? GPUSOLVE_TRANSPOSE : GPUSOLVE_NO_TRANSPOSE;
    if (columns <= FEW_RHS)
        return cuda_check(launch_substitute_large(launcher, square, NULL, y, size, columns,
                                                  transpose, lower, blocks->counters),
                          STARTING);
    struct block_row row =
        block_row_of(&blocks->state->card, launcher->type, (int)size, y, columns, square);
    row.lower = lower;
    row.transpose = transpose;
    return cuda_check(launch_block_row(launcher, &row), STARTING);
}

const struct block_calls cuda_block_calls = {
    .widest_panel = widest_panel,
    .open = open_blocks,
    .close = close_blocks,
    .adopt_thread = adopt_thread,
    .is_resident = is_resident,
    .reserve = reserve,
    .copy = copy,
    .turn = turn,
    .survey_rows = survey_rows,
    .sum_columns = sum_columns,
    .scale_rows = scale_rows,
    .message_bytes = message_bytes,
    .factor = factor,
    .eliminate = eliminate,
    .order = order,
    .keep_pace = keep_pace,
    .solve = solve,
    .subtract = subtract,
    .subtract_precisely = subtract_precisely,
};
