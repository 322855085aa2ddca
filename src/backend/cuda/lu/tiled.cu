// Left-looking LU and solve for systems that do not fit on chip, of any size and in any number.
//
// A block holds one tile: up to 32 whole columns of A or of B. It applies each earlier panel to
// them as soon as that is done. A tile of A is then factored and becomes the next panel; a tile of
// B goes back up through U. So a batch and a lone system both spread over the card. Reading the
// panels bounds a batch, and the chain from panel to panel bounds a lone system.
//
// Blocks draw tickets in order and wait only for earlier tickets, which are running or done. So
// the grid need not be resident, and cannot deadlock on a small share of the card.
#include <algorithm>

#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/sweep.cuh"

namespace
{

struct Order {
    unsigned levels; // the most tiles that a system has
    unsigned wave;   // systems that go through their tiles together
};

// What a block needs at each step of its way through the panels.
template <class T>
struct Itinerary {
    View<T> factors;
    const row_move *moves;
    const int32_t *panels_done;
    int n, columns, panels, steps;
};

// With CROWDED the itinerary is in shared memory. That spares the updates some spilt registers,
// and lengthens the chain from panel to panel.
template <class T, bool SHARED, bool CROWDED>
__global__ void __launch_bounds__(TILED_MAX_THREADS, 1)
    tiled(const __grid_constant__ work w, const Order order)
{
    __shared__ StripScratch<T, TILED_MAX_THREADS / WARP> scratch;
    __shared__ int pivots[WIDEST_TILE];
    __shared__ unsigned ticket;
    __shared__ Itinerary<T> shared_way;
    // So that the other ways to hold a system take no registers.
    __builtin_assume(w.storage.home != HOME_IN_PLACE && !w.storage.is_row_major &&
                     !w.storage.is_copied && !w.storage.has_whole_a && !w.storage.has_counters);
    if (threadIdx.x == 0)
        ticket = atomicAdd(&w.control->next_ticket, 1u);
    __syncthreads();
    const unsigned wave_start = ticket / (order.wave * order.levels) * order.wave;
    const unsigned wave_size = min(order.wave, unsigned(w.batch.count) - wave_start);
    const unsigned in_wave = ticket - wave_start * order.levels;
    const unsigned system = wave_start + in_wave % wave_size;

    if (is_settled_already(w, system))
        return;

    const LuSystem<T> s(w, system);
    const int n = s.n, width = w.tiling.width, panels = (n + width - 1) / width;
    const bool factored = w.batch.factored, transposed = w.batch.transpose != GPUSOLVE_NO_TRANSPOSE;
    // Smaller systems start later, so that all end together.
    const int tiles = panels + int((unsigned(s.carried) + width - 1) / width);
    const int index = tiles - int(order.levels - in_wave / wave_size);
    if (index < (factored || w.batch.is_correction ? panels : 0))
        return;
    const bool is_b = index >= panels;
    const int left = (is_b ? index - panels : index) * width;
    const int columns = min(width, (is_b ? s.carried : n) - left);

    const int square_ld = tiling_square_ld(width);
    const Tile<T> triangle = {dynamic_shared<T>(), square_ld}, solved = triangle.at(0, width);
    T *const inverses = &solved(0, width);
    // A transposed solve ends with the rows out of order, so it cannot end where it works.
    const View<T> home = (!is_b ? s.factors : transposed ? s.residual : s.y).at(0, left);
    const Tile<T> tile = SHARED ? Tile<T>{inverses + width, int(tiling_shared_ld(n, sizeof(T)))}
                                : Tile<T>{home.data, int(home.column_step)};
    const View<T> input = (is_b ? s.sides : s.a).at(0, left);
    if (factored && !transposed) {
        for_each_element(n, columns, [&](int i, int j) { tile(s.positions[i], j) = input(i, j); });
        tile_pad(tile, n, columns);
    } else {
        tile_fetch<SHARED>(tile, input, n, columns);
    }
    const Itinerary<T> own_way = {s.factors.transposed_if(transposed),
                                  factored ? nullptr : s.moves,
                                  &s.record->panels_done,
                                  n,
                                  columns,
                                  panels,
                                  is_b ? 2 * panels : index};
    if (CROWDED && threadIdx.x == 0)
        shared_way = own_way;
    tile_await();
    if (s.record->is_scaled)
        tile_scale_rows(tile, n, columns, s.row_scale);

    const Itinerary<T> &way = CROWDED ? shared_way : own_way;
    auto sweep = [&] {
        return Sweep<T>{tile,
                        triangle,
                        solved,
                        inverses,
                        {way.factors, w.batch.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE},
                        way.moves,
                        !factored,
                        way.n,
                        way.columns,
                        width};
    };
    auto panel_of = [&](int step) { return step < way.panels ? step : 2 * way.panels - 1 - step; };
    // Each turn fetches for its step while it ends the step before, if that panel is done by then.
#pragma unroll 1
    for (int step = 0, updated = 0, ready = factored ? panels : 0; updated < way.steps;) {
        const bool is_ready = min(step, way.panels - 1) < ready;
        const bool goes_on = step < way.steps && (step == updated || is_ready);
        row_move move = {};
        if (goes_on && !is_ready)
            ready = await_panels(way.panels_done, step + 1);
        if (goes_on)
            move = sweep().fetch(panel_of(step), step < way.panels);
        if (updated < step) {
            sweep().update_rest(panel_of(updated), updated < way.panels);
            updated++;
        }
        if (goes_on) {
            const bool lower = step < way.panels;
            sweep().solve(panel_of(step), lower, lower == transposed, move);
            step++;
        }
    }

    if (!is_b)
        factor_tile<true>(tile.at(left, 0), {way.n - left, way.columns, way.columns, true}, pivots,
                          scratch);
    // Worked out again, so that its pointers take no registers in between.
    const LuSystem<T> out(w, opaque(system));
    if (transposed) {
        for_each_element(way.n, way.columns,
                         [&](int i, int j) { out.y(i, left + j) = tile(out.positions[i], j); });
    } else if (SHARED) {
        tile_store(tile, (is_b ? out.y : out.factors).at(0, left), way.n, way.columns);
    }
    if (is_b)
        return;
    if (threadIdx.x < way.columns) {
        const row_move move = move_of_swaps(threadIdx.x, pivots, 0, way.columns);
        out.moves[left + threadIdx.x] = {left + move.source, left + move.target};
        out.pivots[left + threadIdx.x] = left + pivots[threadIdx.x] + 1;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicExch(&out.record->panels_done, index + 1);
    }
}

} // namespace

cudaError_t launch_tiled(const struct work *work)
{
    const tiling &plan = work->tiling;
    const bool has_factors = work->batch.factored || work->batch.is_correction;
    const int64_t levels = (has_factors ? 0 : tiling_tiles(work->batch.n, plan.width)) +
                           tiling_tiles(work_carried(work), plan.width);
    const int64_t resident =
        work->card.multiprocessors *
        std::min(work->card.shared_bytes / plan.shared_bytes, TILED_MAX_THREADS / plan.threads);
    const Order order = {unsigned(levels),
                         unsigned(std::min(work->batch.count, resident * TILED_WAVE_SYSTEMS))};
    launch shape = grid_of(work->batch.count * levels, plan.threads);
    shape.shared_bytes = plan.shared_bytes;
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        constexpr bool SPILLS = std::is_same_v<T, double>;
        const auto kernel = plan.kind != TILING_SHARED         ? tiled<T, false, false>
                            : work->batch.count >= TILED_CROWD ? tiled<T, true, SPILLS>
                                                               : tiled<T, true, false>;
        return launch_kernel(kernel, work->launcher, shape, *work, order);
    });
}
