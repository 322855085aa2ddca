#include "backend/cuda/reduced/refining.h"

#include "common/integer.h"
#include "common/type.h"

void refining_lay_out(struct refining *refining, const struct batch *batch, gpusolve_type type,
                      struct layout *layout)
{
    refining->rows = (int32_t)divide_up(batch->n, REFINING_TILE) * REFINING_TILE;
    refining->columns = (int32_t)tiling_padded(batch->nrhs + SCREEN_PROBES);
    size_t rows = (size_t)batch->count * (size_t)refining->rows;
    size_t vectors = rows * (size_t)refining->columns * (size_t)type_parts(type) * sizeof(double);
    refining->ticket = layout_take(layout, sizeof *refining->ticket);
    refining->records = layout_take(layout, (size_t)batch->count * sizeof *refining->records);
    refining->scales = layout_take(layout, rows * sizeof *refining->scales);
    refining->least_pivots = layout_take(layout, rows * sizeof *refining->least_pivots);
    refining->sources = layout_take(layout, rows * sizeof *refining->sources);
    refining->answers = layout_take(layout, vectors);
    refining->residuals = layout_take(layout, vectors);
    for (int i = 0; i < 2; i++)
        refining->relays[i] = layout_take(layout, vectors);
}

cudaError_t refining_finish(const struct work *work, const struct refining *refining)
{
    bool single = type_is_single(work->launcher.type);
    cudaError_t status = refining->pivots ? launch_find_sources(work, refining) : cudaSuccess;
    for (int solves = 0; !status && solves < reduced_most_solves(single); solves++) {
        status = launch_correction(work, refining);
        if (!status)
            status = launch_judgement(work, refining, false);
    }
    if (!status && single)
        status = launch_judgement(work, refining, true);
    return status ? status : launch_deliver_refined(work, refining);
}
