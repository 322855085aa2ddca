// LU with partial pivoting of a tall panel of one large system.
//
// A cluster holds a tile of 32 columns, each block a run of its rows, and takes tiles by ticket as
// tiled.cu does. Rows never move: each notes its position, and a row that has been a pivot is left
// out of later updates. So blocks share only pivot rows: for each column every block sends its best
// row to all. That exchange bounds it. A tile too tall for the cluster stays in global memory.
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/lu/sweep.cuh"
#include "backend/cuda/runtime/cluster.cuh"

namespace
{

template <class T>
struct PanelScratch {
    StripScratch<T, TILED_MAX_THREADS / WARP> strip;
    Exchange<Post<T>, LARGEST_CLUSTER> exchange;
    int sources[WIDEST_TILE], swaps[WIDEST_TILE]; // of the tile whose pivot rows are in use
    unsigned ticket;
    T outbox[WIDEST_TILE][WIDEST_TILE];
};

// Rows that have not been a pivot before position `first`.
struct Waiting {
    const int32_t *positions;
    int first;

    DEVICE bool operator()(int row) const
    {
        return positions[row] >= first;
    }
};

// A thread holds ROWS rows of a strip in registers, or none if the tile is not on chip.
template <class T, int ROWS>
class PanelBlock
{
    static constexpr bool ON_CHIP = ROWS > 0;
    const panel &p;
    const Cluster cluster;
    PanelScratch<T> &scratch;
    const int width, top, rows, ld;
    const unsigned per_height; // 2^32 / height, rounded up
    const Tile<T> triangle, solved;
    Tile<T> tile, home;
    int32_t *positions; // negative for padding
    int left, columns;

    DEVICE Tile<T> copy_at(int column) const
    {
        return {static_cast<T *>(p.copy) + top + int64_t(column) * ld, ld};
    }

    DEVICE int32_t *positions_after(int index) const
    {
        return p.positions + int64_t(index) * ld + top;
    }

    DEVICE bool holds(int row) const
    {
        return unsigned(row - top) < unsigned(rows);
    }

    // A warp takes a row. Between blocks, whole rows travel much faster than single elements, so
    // each block first lays out those that it holds. Arrives for a wait that must follow.
    DEVICE void gather(const int *sources, int size, int first) const
    {
        constexpr int MOST_TURNS = WIDEST_TILE / (PANEL_FEWEST_THREADS / WARP);
        const int lane = lane_of_warp(), column = min(first + lane, columns - 1);
        const bool is_remote = ON_CHIP && cluster.size > 1;
        if (ON_CHIP)
            __syncthreads();
        else
            cluster.sync();
#pragma unroll 1
        for (int i = warp_of_block(); is_remote && i < size; i += warps_of_block()) {
            if (holds(sources[i]))
                scratch.outbox[i][lane] = tile(sources[i] - top, column);
        }
        if (is_remote)
            cluster.sync_shared();
        T values[MOST_TURNS];
#pragma unroll
        for (int turn = 0; turn < MOST_TURNS; turn++) {
            const int i = warp_of_block() + turn * warps_of_block();
            if (i < size && is_remote)
                values[turn] =
                    *cluster.in_block(&scratch.outbox[i][lane], __umulhi(sources[i], per_height));
            else if (i < size)
                values[turn] = tile(sources[i] - top, column);
        }
#pragma unroll
        for (int turn = 0; turn < MOST_TURNS; turn++) {
            const int i = warp_of_block() + turn * warps_of_block();
            if (i < size && first + lane < columns)
                solved(i, lane) = values[turn];
        }
        __syncwarp();
        cluster.arrive_after_reading();
    }

    DEVICE void prefetch_panel(Tile<T> l, int size) const
    {
        constexpr int LINE = 128 / sizeof(T);
#pragma unroll 1
        for (int j = warp_of_block(); j < size; j += warps_of_block()) {
#pragma unroll 1
            for (int row = lane_of_warp() * LINE; row < rows; row += WARP * LINE)
                prefetch(&l(row, j));
        }
    }

    // Takes `size` pivot rows, from tile column `first` on, into `solved`. With `own_triangle`
    // those columns start with their triangle. Then solves for their part of U, and updates the
    // rest.
    template <int DEPTH>
    DEVICE void eliminate(const int *sources, int size, int first, bool own_triangle, Tile<T> l,
                          Waiting waiting) const
    {
        const int lane = lane_of_warp(), warp = warp_of_block();
        const bool has_column = first + lane < columns;
        gather(sources, size, first);
        if (DEPTH > STRIP && ON_CHIP)
            prefetch_panel(l, size);
        tile_await();
        const int skipped = own_triangle ? size : 0, right = first + skipped;
        const Tile<T> u = solved.at(0, skipped);
        solve_triangle<T>(u, columns - right, own_triangle ? solved : triangle, size, true, false,
                          nullptr);
        __syncthreads();
        // In global memory, the others read the rows themselves, which the update writes again.
        if (!ON_CHIP)
            cluster.wait();
        update<DEPTH>(tile.at(0, right), l, u, rows, columns - right, size, waiting);
        __syncthreads();
#pragma unroll 1
        for (int i = warp; i < size && has_column && lane >= skipped; i += warps_of_block()) {
            if (holds(sources[i]))
                tile(sources[i] - top, first + lane) = solved(i, lane);
        }
        __syncwarp();
        if (ON_CHIP && cluster.size > 1)
            cluster.wait();
        __syncthreads();
    }

    DEVICE void apply(int index) const
    {
        const T *const square =
            static_cast<const T *>(p.triangles) + int64_t(index) * width * width;
        tile_fetch<true>(triangle, {const_cast<T *>(square), 1, width}, width, width);
        if (threadIdx.x < width)
            scratch.sources[threadIdx.x] = p.sources[index * width + threadIdx.x];
        const Waiting waiting = {positions_after(index), (index + 1) * width};
        if (std::is_same_v<T, double> && width < WIDEST_TILE)
            eliminate<NARROWEST_SHARED_TILE>(scratch.sources, width, 0, false,
                                             copy_at(index * width), waiting);
        else
            eliminate<WIDEST_TILE>(scratch.sources, width, 0, false, copy_at(index * width),
                                   waiting);
    }

    DEVICE void note_pivot(int column, const Post<T> &post, int base) const
    {
        scratch.sources[column] = post.origin;
        scratch.swaps[column] = base + post.position;
    }

    template <int K = 0>
    DEVICE void eliminate_held(HeldRows<T, ROWS> &held, int first, int warps) const
    {
        const Post<T> *post = &choose_in_block<K, false, true>(held, warps, scratch.strip);
        if (cluster.size > 1)
            post = &choose_among<K>(
                scratch.exchange.trade(cluster, *post, K, held.thread, warps * WARP), cluster.size,
                held.thread % WARP);
        if (held.thread == warps * WARP - 1)
            note_pivot(first + K, *post, left + first);
        follow_pivot<K>(held, *post);
        if constexpr (K + 1 < STRIP) {
            // Only the very last strip is narrow, so the rounds of the exchange stay in step.
            if (first + K + 1 < columns)
                eliminate_held<K + 1>(held, first, warps);
        }
    }

    DEVICE void factor_in_registers(int first) const
    {
        const int warps = unsigned(rows + ROWS * WARP - 1) / (ROWS * WARP), base = left + first;
        if (warp_of_block() >= warps)
            return sit_out(min(STRIP, columns - first));
        const int first_row = warp_of_block() * ROWS * WARP + lane_of_warp();
        const int last_row = padded(rows) - 1, last_column = columns - 1;
        HeldRows<T, ROWS> held;
        held.origin = top + first_row;
        held.thread = steady_thread();
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int row = first_row + r * WARP;
            held.positions[r] = (row <= last_row ? positions[row] : -1 - row) - base;
#pragma unroll
            for (int j = 0; j < STRIP; j++)
                held.at[r][j] = tile(min(row, last_row), min(first + j, last_column));
        }
        eliminate_held(held, first, warps);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int row = first_row + r * WARP;
            if (row > last_row)
                continue;
            positions[row] = held.positions[r] + base;
            // These columns are final, so they go out while the next are worked on.
#pragma unroll
            for (int j = 0; j < STRIP; j++) {
                if (first + j <= last_column)
                    home(row, first + j) = tile(row, first + j) = held.at[r][j];
            }
        }
    }

    DEVICE void factor_in_place(int first) const
    {
        const int size = min(STRIP, columns - first), base = left + first;
        const Tile<T> strip = tile.at(0, first);
        Claim best = {0, 0, -1};
        int best_row = 0;
        auto consider = [&](T value, int position, int row, int k) {
            const Claim claim = claim_of(value, position, position >= k);
            best_row = claim.beats(best) ? row : best_row;
            best = claim.beats(best) ? claim : best;
        };
#pragma unroll 2
        for (int row = threadIdx.x; row < rows; row += blockDim.x)
            consider(strip(row, 0), positions[row] - base, row, 0);
#pragma unroll 1
        for (int k = 0; k < size; k++) {
            Post<T> *const posts = scratch.strip.posts[k % 2];
            if (lane_of_warp() == winning_lane(best)) {
                Post<T> &own = posts[warp_of_block()];
#pragma unroll
                for (int j = 0; j < STRIP; j++)
                    own.row.at[j] = best.high && j < size ? strip(best_row, j) : T{};
                own.position = best.position;
                own.origin = top + best_row;
            }
            __syncthreads();
            const Post<T> *post = &posts[choose_warp_exactly(posts, warps_of_block(), k)];
            if (cluster.size > 1) {
                post = scratch.exchange.trade(cluster, *post, k, threadIdx.x, blockDim.x);
                post += choose_warp_exactly(post, cluster.size, k);
            }
            if (threadIdx.x == 0)
                note_pivot(first + k, *post, base);
            const T pivot = post->row.at[k], inverse = reciprocal(pivot);
            const int vacated = post->position;
            best = {0, 0, -1};
#pragma unroll 1
            for (int row = threadIdx.x; row < rows; row += blockDim.x) {
                T held[STRIP];
#pragma unroll
                for (int j = 0; j < STRIP; j++)
                    held[j] = k + j < size ? strip(row, k + j) : T{};
                const int before = positions[row] - base,
                          position = follow_swap(before, k, vacated);
                if (position != before)
                    positions[row] = position + base;
                if (position <= k)
                    continue;
                const T multiplier = is_zero(pivot) ? T{} : divide(held[0], pivot, inverse);
                strip(row, k) = multiplier;
#pragma unroll
                for (int j = 1; j < STRIP; j++) {
                    if (k + j < size)
                        strip(row, k + j) = held[j] =
                            subtract_product(held[j], multiplier, post->row.at[k + j]);
                }
                consider(held[1], position, row, k + 1);
            }
        }
    }

    DEVICE void publish(int index) const
    {
        __syncthreads();
        const int i = lane_of_warp() & (width - 1), source = scratch.sources[min(i, columns - 1)];
        T *const square = static_cast<T *>(p.triangles) + int64_t(index) * width * width;
#pragma unroll 1
        for (int j = threadIdx.x / width; i < columns && holds(source) && j < columns;
             j += blockDim.x / width)
            square[i + j * width] = tile(source - top, j);
#pragma unroll 1
        for (int row = threadIdx.x; ON_CHIP && row < padded(rows); row += blockDim.x)
            positions_after(index)[row] = positions[row];
        if (cluster.rank == 0 && threadIdx.x < columns) {
            p.sources[left + i] = source;
            p.pivots[left + i] = p.corner + scratch.swaps[i] + 1;
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(&p.counters[PANEL_BLOCKS_DONE], 1u);
        }
    }

    DEVICE void take_tile(int index)
    {
        left = index * width;
        columns = min(width, p.tiling.columns - left);
        home = copy_at(left);
        __builtin_assume(__isGlobal(home.data));
        tile = ON_CHIP
                   ? Tile<T>{&solved(0, width), int(tiling_shared_ld(p.tiling.height, sizeof(T)))}
                   : home;
        positions = ON_CHIP ? reinterpret_cast<int32_t *>(&tile(0, width)) : positions_after(index);
        View<T> source = make_view<T>(p.matrix);
        source.data = &source(top, left);
        tile_fetch<ON_CHIP>(tile, source, rows, columns);
        tile_await();
        const int32_t *const done = reinterpret_cast<int32_t *>(&p.counters[PANEL_BLOCKS_DONE]);
#pragma unroll 1
        for (int earlier = 0, blocks_done = 0; earlier < max(index, 1); earlier++) {
            if (index > 0 && blocks_done < (earlier + 1) * cluster.size)
                blocks_done = await_panels(done, (earlier + 1) * cluster.size);
#pragma unroll 1
            for (int row = threadIdx.x; earlier >= index - 1 && row < padded(rows);
                 row += blockDim.x)
                positions[row] = index > 0    ? positions_after(earlier)[row]
                                 : row < rows ? top + row
                                              : -1 - row;
            if (index > 0)
                apply(earlier);
        }
        __syncthreads();
#pragma unroll 1
        for (int first = 0; first < columns; first += STRIP) {
            if constexpr (ON_CHIP)
                factor_in_registers(first);
            else
                factor_in_place(first);
            if (first + STRIP < columns)
                eliminate<STRIP>(scratch.sources + first, STRIP, first, true, tile.at(0, first),
                                 {positions, left + first + STRIP});
        }
        publish(index);
    }

  public:
    DEVICE explicit PanelBlock(const panel &given)
        : p(given), cluster{p.tiling.cluster, int(blockIdx.x) & (p.tiling.cluster - 1)},
          scratch(*dynamic_shared<PanelScratch<T>>()), width(p.tiling.width),
          top(cluster.rank * p.tiling.height), rows(min(p.tiling.height, p.rows - top)),
          ld(padded(p.rows)),
          per_height(UINT32_MAX / p.tiling.height + 1), triangle{reinterpret_cast<T *>(&scratch +
                                                                                       1),
                                                                 tiling_square_ld(width)},
          solved(triangle.at(0, width))
    {
    }

    // An early return on `stop` would cost the chain its registers.
    DEVICE void run(const int32_t *stop)
    {
        if (threadIdx.x == 0 && cluster.size > 1)
            scratch.exchange.open();
#pragma unroll 1
        for (;;) {
            if (threadIdx.x == 0 && cluster.rank == 0)
                scratch.ticket = stop && *stop ? p.tiling.columns
                                               : atomicAdd(&p.counters[PANEL_NEXT_TICKET], 1u);
            cluster.sync();
            const unsigned index = *cluster.in_block(&scratch.ticket, 0);
            // No block may leave while another can still read its memory.
            cluster.sync();
            if (index * width >= p.tiling.columns)
                return;
            take_tile(index);
        }
    }
};

template <class T, int ROWS>
__global__ void __launch_bounds__(TILED_MAX_THREADS, 1)
    factor_panel(const __grid_constant__ panel p, const watch watched)
{
    static_assert(sizeof(PanelScratch<T>) <= 1624 * sizeof(T) + 1536, "see panel_scratch_bytes");
    PanelBlock<T, ROWS>(p).run(watched.stop);
}

template <class T>
auto kernel_for(const panel_tiling &plan)
{
    constexpr int TALL = IS_SINGLE<T> ? TALL_PANEL_ROWS_PER_THREAD : STRIP_ROWS_PER_THREAD;
    return plan.height > STRIP_ROWS_PER_THREAD * plan.threads && plan.is_on_chip
               ? factor_panel<T, TALL>
           : plan.is_on_chip ? factor_panel<T, STRIP_ROWS_PER_THREAD>
                             : factor_panel<T, 0>;
}

constexpr int PLACE_THREADS = 256, PLACE_RUN = 8;

// Lanes that share a row of a row-major matrix, so that both reads and writes are of whole sectors.
__host__ DEVICE int lanes_across(const panel &p)
{
    return p.matrix.is_row_major ? 8 : 1;
}

// From the copy back to the matrix, each row to its position.
template <class T>
__global__ void __launch_bounds__(PLACE_THREADS)
    place_panel(const __grid_constant__ panel p, const watch watched)
{
    if (is_stopped(watched.stop))
        return;
    const int across = lanes_across(p), height = PLACE_THREADS / across;
    const unsigned row_blocks = (p.rows + height - 1) / height;
    const int row = blockIdx.x % row_blocks * height + threadIdx.x / across,
              left = blockIdx.x / row_blocks * PLACE_RUN * across + threadIdx.x % across;
    if (row >= p.rows)
        return;
    const T *const from = static_cast<T *>(p.copy) + row;
    const View<T> to = make_view<T>(p.matrix);
    const int position = panel_positions(&p)[row], columns = p.tiling.columns;
    T values[PLACE_RUN];
#pragma unroll
    for (int j = 0; j < PLACE_RUN; j++)
        values[j] = from[min(left + j * across, columns - 1) * tiling_padded(p.rows)];
#pragma unroll
    for (int j = 0; j < PLACE_RUN; j++) {
        const int column = left + j * across;
        if (column < columns)
            to(position, column) = values[j];
        if (column < columns && position < columns && p.matrix.is_row_major)
            static_cast<T *>(p.square)[position + column * columns] = values[j];
    }
}

} // namespace

cudaError_t launch_panel(const struct launcher *launcher, const struct panel *panel)
{
    const panel_tiling &plan = panel->tiling;
    launch shape = grid_of(plan.clusters * plan.cluster, plan.threads);
    shape.cluster = plan.cluster;
    shape.shared_bytes = plan.shared_bytes;
    shape.is_urgent = true;
    const int across = lanes_across(*panel);
    launch places = grid_of(blocks_for(panel->rows, PLACE_THREADS / across) *
                                blocks_for(plan.columns, PLACE_RUN * across),
                            PLACE_THREADS);
    places.is_urgent = true;
    return for_type(launcher->type, [&](auto number) {
        using T = decltype(number);
        cudaError_t status =
            launch_kernel(kernel_for<T>(plan), *launcher, shape, *panel, launcher->watch);
        if (status || plan.columns < panel->rows)
            return status
                       ? status
                       : launch_kernel(place_panel<T>, *launcher, places, *panel, launcher->watch);
        // Every row of the last panel moves, and scattered writes would be slow.
        return launch_reorder(launcher, panel_positions(panel), panel->rows,
                              {panel->copy, tiling_padded(panel->rows), false}, panel->matrix,
                              plan.columns);
    });
}

cudaError_t launch_find_largest_cluster(struct card *card)
{
    launch shape = grid_of(LARGEST_CLUSTER, TILED_MAX_THREADS);
    shape.kernel = reinterpret_cast<const void *>(factor_panel<double, STRIP_ROWS_PER_THREAD>);
    shape.cluster = LARGEST_CLUSTER;
    shape.shared_bytes = (int)card_shared_room(card);
    card->largest_cluster = 1;
    return CLUSTERS_CAN_TRADE && card_has_clusters(card)
               ? launch_largest_cluster(&shape, &card->largest_cluster)
               : cudaSuccess;
}
