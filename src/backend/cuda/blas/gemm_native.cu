// C -= op(A) B on the whole card.
//
// A block takes a run of tiles along a row of C. Its operands come through a ring in shared memory
// that does not drain between tiles. Each element is one sum in the order of k, so the bits depend
// on neither the grid nor the tile's size.
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/blas/products.cuh"
#include "backend/cuda/blas/tile_run.cuh"

namespace
{

constexpr int STAGES = 4;

template <class T>
struct Update {
    View<T> a; // op(A), but for the conjugation
    View<T> b, c;
    int rows, columns, depth;
    int run; // tiles for each block
    bool conjugated, is_lower, overwrites;
    const int32_t *stop;
};

// One thread's share of a ROWS x COLUMNS piece of an operand.
template <class T, int ROWS, int COLUMNS, int LD, int PACKED, int THREADS>
struct Piece {
    static constexpr int PACKS = ROWS / PACKED, TOGETHER = THREADS / PACKS;
    const T *from;

    static DEVICE int row()
    {
        return threadIdx.x % PACKS * PACKED;
    }

    static DEVICE int column()
    {
        return threadIdx.x / PACKS;
    }

    DEVICE void start(const View<T> &matrix, int top, int left)
    {
        from = &matrix(top + row(), left + column());
    }

    // `rows` and `columns` are what the matrix has from the piece's corner on.
    DEVICE void fetch(T *to, int64_t column_step, int rows, int columns) const
    {
        static_assert(COLUMNS % TOGETHER == 0);
        const int count = max(0, min(rows - row(), PACKED));
#pragma unroll
        for (int j = 0; j < COLUMNS; j += TOGETHER)
            fetch_pack<PACKED>(to + (column() + j) * LD + row(), from + j * column_step,
                               column() + j < columns ? count : 0);
    }
};

template <class P>
struct Stage {
    alignas(16) typename P::Element a[P::DEPTH * P::A_LD], b[P::COLUMNS * P::B_LD];
};

template <class P, bool ALIGNED>
class Feeder
{
    using T = typename P::Element;
    static constexpr int PACKED = ALIGNED ? 16 / sizeof(T) : 1;
    const Update<T> &u;
    const int top, end;
    int left, k = 0;
    Piece<T, P::ROWS, P::DEPTH, P::A_LD, PACKED, P::THREADS> a;
    Piece<T, P::DEPTH, P::COLUMNS, P::B_LD, PACKED, P::THREADS> b;

    DEVICE void start_tile()
    {
        k = 0;
        a.start(u.a, top, 0);
        b.start(u.b, 0, left);
    }

  public:
    DEVICE Feeder(const Update<T> &update, int first_row, int first_column, int end_column)
        : u(update), top(first_row), end(end_column), left(first_column)
    {
        start_tile();
    }

    // Past the block's last tile it reads nothing.
    DEVICE void fill(Stage<P> &stage)
    {
        a.fetch(stage.a, u.a.column_step, left < end ? u.rows - top : 0, u.depth - k);
        b.fetch(stage.b, u.b.column_step, u.depth - k, end - left);
        __pipeline_commit();
        a.from += P::DEPTH * u.a.column_step;
        b.from += P::DEPTH;
        k += P::DEPTH;
    }

    DEVICE void turn_if_done()
    {
        if (k >= u.depth) {
            left += P::COLUMNS;
            start_tile();
        }
    }
};

// An FP64 reduction does not wait for memory. Each element gets only one, so the order is fixed.
template <class T>
DEVICE void take_from(T &element, T sum)
{
    if constexpr (std::is_same_v<T, double>)
        asm volatile("red.global.add.f64 [%0], %1;" ::"l"(&element), "d"(-sum));
    else if constexpr (std::is_same_v<T, Complex<double>>)
        take_from(element.re, sum.re), take_from(element.im, sum.im);
    else
        element = element + sum * Real<T>(-1);
}

template <class P, bool ALIGNED>
__global__ void __launch_bounds__(P::THREADS, P::BLOCKS)
    subtract(const __grid_constant__ Update<typename P::Element> u)
{
    using T = typename P::Element;
    const TileRun own = TileRun::of(u.rows, u.columns, P::ROWS, P::COLUMNS, u.run);
    const int top = own.top, start = own.start;
    const int end = u.is_lower ? min(own.end, top + P::ROWS) : own.end;
    if (is_stopped(u.stop) || end <= start)
        return;

    Stage<P> *const ring = dynamic_shared<Stage<P>>();
    Feeder<P, ALIGNED> feeder(u, top, start, end);
#pragma unroll 1
    for (int i = 0; i < STAGES - 1; i++) {
        feeder.fill(ring[i]);
        feeder.turn_if_done();
    }
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
    unsigned turn = 0;
#pragma unroll 1
    for (int left = start; left < end; left += P::COLUMNS) {
        P product = {};
#pragma unroll 1
        for (int k = 0; k < u.depth; k += P::DEPTH, turn++) {
            const Stage<P> &stage = ring[turn % STAGES];
            // The barrier is for the next stage, so the arithmetic goes on as soon as it opens.
            const auto operands = P::load(stage.a, stage.b, 0, u.conjugated);
            __pipeline_wait_prior(STAGES - 3);
            __syncthreads();
            product.add(operands);
            const auto later = P::load(stage.a, stage.b, 1, u.conjugated);
            feeder.fill(ring[(turn + STAGES - 1) % STAGES]);
            product.add(later);
            feeder.turn_if_done();
        }
        T *const corner = u.c.data + top + left * u.c.column_step;
        if (top + P::ROWS <= u.rows && left + P::COLUMNS <= end && !u.overwrites)
            product.visit(
                [&](int i, int j, T sum) { take_from(corner[i + j * u.c.column_step], sum); });
        else
            product.visit([&](int i, int j, T sum) {
                const bool is_inside = top + i < u.rows && left + j < end;
                if (is_inside && u.overwrites)
                    corner[i + j * u.c.column_step] = sum * Real<T>(-1);
                if (is_inside && !u.overwrites)
                    take_from(corner[i + j * u.c.column_step], sum);
            });
    }
    __pipeline_wait_prior(0);
}

template <class P>
int64_t tiles_of(const gemm &g)
{
    return blocks_for(g.rows, P::ROWS) * blocks_for(g.columns, P::COLUMNS) / (g.is_lower ? 2 : 1);
}

template <class P>
cudaError_t launch_product(const launcher &source, const card &gpu, const gemm &g)
{
    using T = typename P::Element;
    const bool transposed = g.transpose != GPUSOLVE_NO_TRANSPOSE;
    const uintptr_t addresses = uintptr_t(g.a.data) | uintptr_t(g.b.data);
    const bool is_aligned = !transposed && (addresses | (g.a.ld | g.b.ld) * sizeof(T)) % 16 == 0;
    const int run = TileRun::length(tiles_of<P>(g), gpu.multiprocessors * P::BLOCKS);
    const Update<T> update = {make_view<T>({g.a.data, g.a.ld, transposed}),
                              make_view<T>({g.b.data, g.b.ld, false}),
                              make_view<T>({g.c.data, g.c.ld, false}),
                              int(g.rows),
                              int(g.columns),
                              int(g.depth),
                              run,
                              g.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE,
                              g.is_lower,
                              g.overwrites,
                              source.watch.stop};
    launch shape =
        grid_of(blocks_for(g.rows, P::ROWS) * blocks_for(g.columns, run * P::COLUMNS), P::THREADS);
    shape.shared_bytes = STAGES * sizeof(Stage<P>);
    return launch_kernel(is_aligned ? subtract<P, true> : subtract<P, sizeof(T) == 16>, source,
                         shape, update);
}

cudaError_t launch_on_tensor_cores(const launcher &source, const card &gpu, const gemm &g)
{
    using Large = TensorProduct<128>;
    const bool is_large =
        g.columns > Large::COLUMNS / 2 &&
        tiles_of<Large>(g) >= int64_t(GEMM_LARGE_TILE_WAVES) * gpu.multiprocessors &&
        int64_t(STAGES * sizeof(Stage<Large>)) <= card_shared_room(&gpu);
    return is_large ? launch_product<Large>(source, gpu, g)
                    : launch_product<TensorProduct<64>>(source, gpu, g);
}

} // namespace

cudaError_t launch_gemm(const struct launcher *launcher, const struct card *card,
                        const struct gemm *gemm)
{
    if (launcher->type == GPUSOLVE_F64 && card->architecture >= 80)
        return launch_on_tensor_cores(*launcher, *card, *gemm);
    if (launcher->type == GPUSOLVE_C128 && card->architecture >= 80 &&
        int64_t(STAGES * sizeof(Stage<ComplexTensorProduct>)) <= card_shared_room(card))
        return launch_product<ComplexTensorProduct>(*launcher, *card, *gemm);
    return for_type(launcher->type, [&](auto number) {
        return launch_product<PlainProduct<decltype(number)>>(*launcher, *card, *gemm);
    });
}
