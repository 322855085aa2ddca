// One step of refinement: the residuals are solved for, and added to the answers. Each triangle is
// one launch, which reads it once for each 8 columns.
//
// A block takes a row of tiles by ticket, a warp 8 of its rows. It streams the tiles through shared
// memory and multiplies each with an earlier block's answer, which is its own signal as in
// blas/trsv_grid.cuh. It has inverted its tile on the diagonal beforehand, so the chain from block
// to block is two short products, and memory bandwidth bounds a large system. That inverse could
// only slow the refinement, which judges every answer against A.
#include "backend/cuda/blas/fragment.cuh"
#include "backend/cuda/blas/trsv_grid.cuh"
#include "backend/cuda/reduced/system.cuh"

namespace
{

constexpr int STAGES = 3;

template <class W>
struct alignas(16) Memory {
    static constexpr int SIDE = REFINING_TILE / (IS_COMPLEX<W> ? 2 : 1), SQUARES = SIDE / STRIP;
    static constexpr int THREADS = SQUARES * WARP, LD = SIDE + 16 / sizeof(Narrow<W>);
    Narrow<W> ring[STAGES][SIDE * LD];
    Fragment<W> operand[SQUARES][WARP];
    W inverses[SIDE];
};

template <class W, bool FORWARD>
class TileRow
{
    using Piece = Fragment<W>;
    using Relay = Relayed<Piece>;
    static constexpr int SIDE = Memory<W>::SIDE, SQUARES = Memory<W>::SQUARES, LD = Memory<W>::LD;

    Memory<W> &memory = *dynamic_shared<Memory<W>>();
    const Refined<W> &s;
    const int n, steps, step, slab, warp = uniform_warp();
    const bool is_hermitian;
    const Factors<Narrow<W>> m;
    const int down, right; // a tile keeps its layout in shared memory
    Piece inverse[SQUARES][1];

    DEVICE int first_of(int turn) const
    {
        return (FORWARD ? turn : steps - 1 - turn) * SIDE;
    }

    DEVICE void start_tile(int turn, int stage) const
    {
        const int top = first_of(step), left = first_of(turn);
        const bool is_turned = right == 1;
        tile_fetch_piece<SIDE, SIDE, Memory<W>::THREADS>(
            {memory.ring[stage], LD}, m.view.at(top, left).transposed_if(is_turned),
            n - (is_turned ? left : top), n - (is_turned ? top : left));
    }

    DEVICE void start_earlier(int turn) const
    {
        if (turn < step)
            start_tile(turn, turn % STAGES);
        __pipeline_commit();
    }

    DEVICE Piece square(int stage, int i, int j, int row_step, int column_step) const
    {
        const Narrow<W> *const own = memory.ring[stage] + (i * STRIP + Piece::row()) * row_step +
                                     (j * STRIP + Piece::column(0)) * column_step;
        return Piece::of_elements(convert<W>(own[0]), convert<W>(own[column_step]), m.conjugated);
    }

    // A warp's rows of the inverse are columns of the transpose's.
    DEVICE void invert_diagonal()
    {
        constexpr int STAGE = STAGES - 1;
        start_tile(step, STAGE);
        tile_await();
        if (threadIdx.x < SIDE) {
            const W diagonal = convert<W>(memory.ring[STAGE][threadIdx.x * (LD + 1)]);
            memory.inverses[threadIdx.x] = first_of(step) + threadIdx.x >= n ? W{}
                                           : is_hermitian ? from_real<W>(1 / real_part(diagonal))
                                           : FORWARD      ? from_real<W>(1)
                                                          : reciprocal(diagonal);
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < SQUARES; k++)
            inverse[k][0] =
                Piece::of([&](int i, int j) { return from_real<W>(k == warp && i == j); });
        solve_in_registers<!FORWARD>(
            inverse, SQUARES, [&](int i, int j) { return square(STAGE, i, j, right, down); },
            memory.inverses);
    }

    // This thread's place among what the block of that turn hands on.
    DEVICE Piece *relay(bool is_forward, int turn) const
    {
        W *const of_slab = s.relays[!is_forward] + int64_t(slab) * STRIP * s.answers.column_step;
        return reinterpret_cast<Piece *>(of_slab + first_of(turn) * STRIP) + threadIdx.x;
    }

    DEVICE int row_of(int e) const
    {
        return first_of(step) + warp * STRIP + Piece::column(e);
    }

    // It also readies the other pass's place.
    DEVICE Piece take_side() const
    {
        Piece side = FORWARD ? Piece{{W{}, W{}}} : *relay(true, step);
#pragma unroll
        for (int e = 0; FORWARD && e < 2; e++) {
            const int source = s.sources[min(row_of(e), n - 1)];
            side.at[e] =
                pick(row_of(e) < n,
                     s.residuals(source, slab * STRIP + Piece::row()) * s.scales[source], W{});
        }
        Relay::mark_pending(relay(!FORWARD, step));
        return side;
    }

    template <class Square>
    DEVICE void subtract(Sum<W> &sum, Square square_at) const
    {
#pragma unroll
        for (int k = 0; k < SQUARES; k++)
            sum.subtract(memory.operand[k][threadIdx.x % WARP], square_at(k));
    }

  public:
    DEVICE TileRow(const Refined<W> &system, const batch &options, int row, int which_slab)
        : s(system), n(options.n), steps((n + SIDE - 1) / SIDE), step(row), slab(which_slab),
          is_hermitian(options.is_hermitian), m{s.narrow.transposed_if(is_hermitian && !FORWARD),
                                                is_hermitian && !FORWARD},
          down(m.view.row_step == 1 ? 1 : LD), right(LD + 1 - down)
    {
    }

    DEVICE void run()
    {
        start_earlier(0);
        start_earlier(1);
        Sum<W> sum = {take_side()};
        invert_diagonal();
        Piece &shared = memory.operand[warp][threadIdx.x % WARP];
        Relay seen = Relay::look(relay(FORWARD, 0));
#pragma unroll 1
        for (int turn = 0; turn < step; turn++) {
            __syncthreads();
            start_earlier(turn + STAGES - 1);
            shared = seen.await(relay(FORWARD, turn), (step - turn) * SIDE);
            if (turn + 1 < step)
                seen = Relay::look(relay(FORWARD, turn + 1));
            __pipeline_wait_prior(STAGES - 1);
            __syncthreads();
            subtract(sum, [&](int k) { return square(turn % STAGES, warp, k, down, right); });
        }
        const Piece rest = sum.total();
        __syncthreads();
        shared = {{rest.at[0] * -1.0, rest.at[1] * -1.0}};
        __syncthreads();
        Sum<W> product = {};
        subtract(product, [&](int k) { return inverse[k][0]; });
        const Piece solved = product.total();
        Relay::publish(relay(FORWARD, step), solved);
#pragma unroll
        for (int e = 0; !FORWARD && e < 2; e++) {
            if (row_of(e) < n) {
                W &answer = s.answers(row_of(e), slab * STRIP + Piece::row());
                answer = answer + solved.at[e] * (is_hermitian ? s.scales[row_of(e)] : 1);
            }
        }
    }
};

template <class W, bool FORWARD>
__global__ void __launch_bounds__(Memory<W>::THREADS, 3)
    correct(const __grid_constant__ refining r, const batch options)
{
    __shared__ unsigned ticket;
    // The last ticket leaves a zero for the next launch.
    if (threadIdx.x == 0)
        ticket = atomicInc(r.ticket, gridDim.x - 1);
    __syncthreads();
    const unsigned slabs = r.columns / STRIP, steps = (options.n - 1) / Memory<W>::SIDE + 1;
    const Refined<W> s(r, ticket / slabs / steps);
    if (!s.progress->is_done)
        TileRow<W, FORWARD>(s, options, ticket / slabs % steps, ticket % slabs).run();
}

} // namespace

cudaError_t launch_correction(const struct work *work, const struct refining *refining)
{
    return for_wide_type(work->launcher.type, [&](auto number) {
        using W = decltype(number);
        launch shape = grid_of(work->batch.count * blocks_for(work->batch.n, Memory<W>::SIDE) *
                                   (refining->columns / STRIP),
                               Memory<W>::THREADS);
        static_assert(sizeof(Memory<W>) <= LEAST_SHARED_ROOM);
        shape.shared_bytes = sizeof(Memory<W>);
        const cudaError_t status =
            launch_kernel(correct<W, true>, work->launcher, shape, *refining, work->batch);
        return status ? status
                      : launch_kernel(correct<W, false>, work->launcher, shape, *refining,
                                      work->batch);
    });
}
