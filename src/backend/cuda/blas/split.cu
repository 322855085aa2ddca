// C -= A B in single precision, on the tensor cores for half precision.
//
// Each row of A and each column of B is scaled by a power of two, and each element is split into
// two halves, which hold 22 of its bits or more. Three products of those stand for one. The tensor
// cores cut their sums off where others round, so a sum stays in them only for a few steps. A
// complex product is a real one of twice the rows and depth.
//
// One kernel writes the halves just as the instruction takes them, so the other only copies.
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/blas/half_product.cuh"
#include "backend/cuda/blas/tile.cuh"
#include "backend/cuda/blas/tile_run.cuh"
#include "common/type.h"

namespace
{

// A line is a row of A or a column of B. A square is 16 lines by 16 of the depth.
constexpr int SIDE = 16, DEPTH = 2 * SIDE, ROWS = SPLIT_TILE_ROWS, COLUMNS = SPLIT_TILE_ROWS / 2;
constexpr int THREADS = COLUMNS / SIDE * WARP, STAGES = 3, HEADROOM = 14;
enum { HIGH, LOW };

// A tile's lines, DEPTH deep. A's rows are the instruction's columns, so that a lane's sums are
// neighbours in C.
struct StripOfA {
    EightLines at[DEPTH / SIDE][2][ROWS / 8];
};

struct StripOfB {
    uint4 at[DEPTH / SIDE][2][THREADS];
};

// An operand in real numbers.
struct Operand {
    const float *data;
    int64_t line_step, depth_step;
    int lines, squares; // of its lines, in whole tiles
    float *scales;
};

struct Splitting {
    Operand a, b;
    StripOfA *strips_of_a;
    StripOfB *strips_of_b;
    int depth, strips;
    bool conjugated;
    const int32_t *stop;
};

// For a real part, a row of A gives (re, -im), and for an imaginary one (im, re).
template <bool COMPLEX>
DEVICE float element_of(const Splitting &s, bool is_a, int line, int k)
{
    const Operand &from = is_a ? s.a : s.b;
    const int line_part = COMPLEX && is_a ? line % 2 : 0, part = COMPLEX ? (line_part ^ k) % 2 : 0;
    const float *const element = from.data + (COMPLEX && is_a ? line / 2 : line) * from.line_step +
                                 (COMPLEX ? k / 2 : k) * from.depth_step + part;
    __builtin_assume(__isGlobal(element));
    const float value = line < from.lines && k < s.depth ? *element : 0;
    return is_a && part && (line_part == 0) != s.conjugated ? -value : value;
}

DEVICE unsigned pair_of_halves(float first, float second)
{
    unsigned pair = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#endif
    return pair;
}

DEVICE float high_half(float value)
{
    return __uint_as_float((__float_as_uint(value) + 0x1000) & ~0x1fffu);
}

DEVICE float power_of_two(int exponent)
{
    return __uint_as_float((exponent + 127) << 23);
}

constexpr int SQUARES_PER_WARP = 4;

// A block takes 16 lines. Lane 4 g + t has four neighbours in the depth of lines g and g + 8.
template <bool COMPLEX>
__global__ void __launch_bounds__(SPLIT_MOST_DEPTH / SIDE / SQUARES_PER_WARP * WARP)
    split(const __grid_constant__ Splitting s)
{
    __shared__ unsigned largest[SIDE];
    if (threadIdx.x < SIDE)
        largest[threadIdx.x] = 0;
    if (is_stopped(s.stop))
        return;
    __syncthreads();
    const bool is_a = blockIdx.x < s.a.squares;
    const Operand &own = is_a ? s.a : s.b;
    const int square = blockIdx.x - (is_a ? 0 : s.a.squares), lane = threadIdx.x % WARP;
    const int first = threadIdx.x / WARP * SQUARES_PER_WARP;
    float values[SQUARES_PER_WARP][2][4];
    unsigned bits[2] = {};
#pragma unroll
    for (int turn = 0; turn < SQUARES_PER_WARP * 8; turn++) {
        const int along = turn / 8, h = turn / 4 % 2, e = turn % 4;
        values[along][h][e] = element_of<COMPLEX>(s, is_a, square * SIDE + 8 * h + lane / 4,
                                                  (first + along) * SIDE + lane % 4 * 4 + e);
    }
#pragma unroll
    for (int turn = 0; turn < SQUARES_PER_WARP * 8; turn++)
        bits[turn / 4 % 2] =
            max(bits[turn / 4 % 2], high_bits(values[turn / 8][turn / 4 % 2][turn % 4]));
#pragma unroll
    for (int h = 0; h < 2; h++) {
        bits[h] =
            reduce_lanes<4>(bits[h], [](unsigned one, unsigned other) { return max(one, other); });
        if (lane % 4 == 0)
            atomicMax(&largest[8 * h + lane / 4], bits[h]);
    }
    __syncthreads();
    auto exponent_of = [&](int line) {
        return min(max(int(largest[line] >> 23) - 127, HEADROOM - 126), 127);
    };
    if (threadIdx.x < SIDE)
        own.scales[square * SIDE + threadIdx.x] = power_of_two(exponent_of(threadIdx.x));
    const float scales[] = {power_of_two(HEADROOM - exponent_of(lane / 4)),
                            power_of_two(HEADROOM - exponent_of(8 + lane / 4))};
    const int in_tile = (is_a ? ROWS : COLUMNS) / SIDE;
#pragma unroll
    for (int along = 0; along < SQUARES_PER_WARP; along++) {
        unsigned words[2][2][2]; // by half of the element, of the lines, and of the depth
#pragma unroll
        for (int turn = 0; turn < 4; turn++) {
            const int h = turn / 2, pair = turn % 2;
            const float one = values[along][h][2 * pair] * scales[h],
                        other = values[along][h][2 * pair + 1] * scales[h];
            words[HIGH][h][pair] = pair_of_halves(high_half(one), high_half(other));
            words[LOW][h][pair] = pair_of_halves(one - high_half(one), other - high_half(other));
        }
        if ((first + along) / 2 >= s.strips)
            break;
        const int64_t strip = int64_t(square / in_tile) * s.strips + (first + along) / 2;
#pragma unroll
        for (int half = HIGH; half <= LOW; half++) {
            const auto &of = words[half];
            if (!is_a)
                s.strips_of_b[strip].at[along % 2][half][square % in_tile * WARP + lane] =
                    make_uint4(of[0][0], of[1][0], of[0][1], of[1][1]);
#pragma unroll
            for (int k = 0; is_a && k < 4; k++)
                s.strips_of_a[strip]
                    .at[along % 2][half][square % in_tile * 2 + k / 2]
                    .at[k % 2][lane] = of[k / 2][k % 2];
        }
    }
}

struct Product {
    const StripOfA *a;
    const StripOfB *b;
    const float *row_scales, *column_scales;
    float *c;
    int64_t ld;
    int rows, columns, strips, parts;
    int run; // tiles for each block
    bool is_lower, overwrites;
    const int32_t *stop;
};

struct Stage {
    StripOfA a;
    StripOfB b;
};
static_assert(STAGES * sizeof(Stage) == SPLIT_SHARED_BYTES);

// One thread's share of the strips of a run of tiles. Past the last it repeats that, and so needs
// no branch.
class Feeder
{
    static constexpr int A_WORDS = sizeof(StripOfA) / sizeof(uint4) / THREADS;
    static constexpr int B_WORDS = sizeof(StripOfB) / sizeof(uint4) / THREADS;
    const uint4 *a, *b;
    uint4 *const ring = dynamic_shared<uint4>() + threadIdx.x;
    const int strips;
    int left_over, strip = 0;

  public:
    unsigned stage = 0;

    DEVICE Feeder(const Product &p, int top, int start, int end)
        : a(reinterpret_cast<const uint4 *>(p.a + int64_t(top / ROWS) * p.strips) + threadIdx.x),
          b(reinterpret_cast<const uint4 *>(p.b + int64_t(start / COLUMNS) * p.strips) +
            threadIdx.x),
          strips(p.strips), left_over((end - start + COLUMNS - 1) / COLUMNS * p.strips)
    {
    }

    DEVICE void fill()
    {
        uint4 *const to = ring + stage * (sizeof(Stage) / sizeof(uint4));
#pragma unroll
        for (int word = 0; word < A_WORDS + B_WORDS; word++)
            copy_word<true>(to + word * THREADS,
                            word < A_WORDS ? a + word * THREADS : b + (word - A_WORDS) * THREADS);
        __pipeline_commit();
        const int next = strip + 1 < strips ? strip + 1 : 0;
        a += (next - strip) * A_WORDS * THREADS;
        b += --left_over > 0 ? B_WORDS * THREADS : 0;
        strip = next;
        stage = (stage + 1) % STAGES;
    }
};

// A reduction does not wait for memory. Each element gets only one, so the order is fixed.
DEVICE void add_to(float *element, float value)
{
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(element), "f"(value));
}

DEVICE void add_to_pair(float *pair, float first, float second)
{
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(pair), "f"(first), "f"(second));
#else
    add_to(pair, first);
    add_to(pair + 1, second);
#endif
}

// A warp's 16 columns of the tile.
class Sums
{
    static constexpr int EIGHTS = HalfProduct::EIGHTS, PARTS = ROWS / 8 / EIGHTS;
    float at[PARTS * EIGHTS][4] = {};

  public:
    // Calls `meanwhile` once, when the tensor cores have work in hand.
    template <class Meanwhile>
    DEVICE void add(const Stage &stage, HalfProduct &recent, Meanwhile meanwhile)
    {
        uint4 b[2][2];
#pragma unroll
        for (int k = 0; k < 4; k++)
            b[k / 2][k % 2] = stage.b.at[k / 2][k % 2][threadIdx.x];
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            auto a = [&](int k, int half) { return stage.a.at[k][half] + part * EIGHTS; };
            // The small terms go first.
            recent.add<true>(b[0][LOW], a(0, HIGH));
            recent.add<false>(b[1][LOW], a(1, HIGH));
#pragma unroll
            for (int turn = 0; turn < 4; turn++)
                recent.add<false>(b[turn % 2][HIGH], a(turn % 2, turn < 2 ? LOW : HIGH));
            recent.close();
            if (part == 0)
                meanwhile();
            recent.await();
#pragma unroll
            for (int k = 0; k < 4 * EIGHTS; k++)
                at[part * EIGHTS + k / 4][k % 4] += recent.at[k / 4][k % 4];
        }
    }

    // Calls each(place, first, second, room) with minus each pair of neighbours. `room` counts the
    // rows of C from that place on.
    template <class Visit>
    DEVICE void visit(const Product &p, int top, int left, Visit each) const
    {
        const int row = top + threadIdx.x % 4 * 2;
        const int column = left + threadIdx.x / WARP * SIDE + threadIdx.x % WARP / 4;
        const float scales[] = {__ldg(p.column_scales + column),
                                __ldg(p.column_scales + column + 8)};
        float *const places[] = {p.c + column * p.ld + row, p.c + (column + 8) * p.ld + row};
        const int rooms[] = {column < p.columns ? p.rows - row : 0,
                             column + 8 < p.columns ? p.rows - row : 0};
#pragma unroll
        for (int first = 0; first < PARTS * EIGHTS; first += EIGHTS) {
            float2 row_scales[EIGHTS];
#pragma unroll
            for (int i = 0; i < EIGHTS; i++)
                row_scales[i] =
                    __ldg(reinterpret_cast<const float2 *>(p.row_scales + row + 8 * (first + i)));
#pragma unroll
            for (int turn = 0; turn < 2 * EIGHTS; turn++) {
                const int h = turn / EIGHTS, i = first + turn % EIGHTS;
                // In this order, only what is out of range itself leaves the range.
                auto unscaled = [&](float sum, float row_scale) {
                    return sum * -power_of_two(-2 * HEADROOM) * row_scale * scales[h];
                };
                each(places[h] + 8 * i, unscaled(at[i][2 * h], row_scales[i - first].x),
                     unscaled(at[i][2 * h + 1], row_scales[i - first].y), rooms[h] - 8 * i);
            }
        }
    }
};

DEVICE void take_from_c(const Product &p, const Sums &sums, int top, int left)
{
    const bool is_whole = top + ROWS <= p.rows && left + COLUMNS <= p.columns;
    if (is_whole && !p.overwrites && (uintptr_t(p.c) / sizeof(float) | p.ld) % 2 == 0)
        sums.visit(p, top, left, [](float *pair, float first, float second, int) {
            add_to_pair(pair, first, second);
        });
    else
        sums.visit(p, top, left, [&](float *pair, float first, float second, int room) {
#pragma unroll
            for (int s = 0; s < 2; s++) {
                if (room > s && p.overwrites)
                    pair[s] = s ? second : first;
                if (room > s && !p.overwrites)
                    add_to(pair + s, s ? second : first);
            }
        });
}

__global__ void __launch_bounds__(THREADS, 1) subtract_halves(const __grid_constant__ Product p)
{
    const TileRun own = TileRun::of(p.rows, p.columns, ROWS, COLUMNS, p.run);
    const int end = p.is_lower ? min(own.end, (own.top + ROWS) / p.parts) : own.end;
    if (is_stopped(p.stop) || end <= own.start)
        return;
    Stage *const ring = dynamic_shared<Stage>();
    Feeder feeder(p, own.top, own.start, end);
#pragma unroll 1
    for (int i = 0; i < STAGES - 1; i++)
        feeder.fill();
    __pipeline_wait_prior(STAGES - 2);
    HalfProduct::publish_operands();
    __syncthreads();
#pragma unroll 1
    for (int left = own.start; left < end; left += COLUMNS) {
        Sums sums;
        HalfProduct recent = {};
#pragma unroll 1
        for (int k = 0; k < p.strips; k++) {
            // The barrier is for the next stage, and frees the one before.
            sums.add(ring[(feeder.stage + 1) % STAGES], recent, [&] {
                __pipeline_wait_prior(STAGES - 3);
                HalfProduct::publish_operands();
                __syncthreads();
                feeder.fill();
            });
        }
        take_from_c(p, sums, own.top, left);
    }
    __pipeline_wait_prior(0);
}

} // namespace

cudaError_t launch_split_gemm(const struct launcher *launcher, const struct card *card,
                              const struct gemm *gemm)
{
    const int parts = type_parts(launcher->type), rows = int(parts * gemm->rows);
    const int depth = int(parts * gemm->depth), strips = int(blocks_for(depth, DEPTH));
    const int64_t down = blocks_for(rows, ROWS), across = blocks_for(gemm->columns, COLUMNS);
    auto *const a = static_cast<StripOfA *>(gemm->halves);
    auto *const b = reinterpret_cast<StripOfB *>(a + down * strips);
    float *const row_scales = reinterpret_cast<float *>(b + across * strips);
    float *const column_scales = row_scales + down * ROWS;
    const bool transposed = gemm->transpose != GPUSOLVE_NO_TRANSPOSE;
    const Splitting splitting = {
        {static_cast<const float *>(gemm->a.data), parts * (transposed ? gemm->a.ld : 1),
         parts * (transposed ? 1 : gemm->a.ld), rows, int(down * ROWS / SIDE), row_scales},
        {static_cast<const float *>(gemm->b.data), parts * gemm->b.ld, parts, int(gemm->columns),
         int(across * COLUMNS / SIDE), column_scales},
        a,
        b,
        depth,
        strips,
        gemm->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE,
        launcher->watch.stop};
    const cudaError_t status =
        launch_kernel(parts == 2 ? split<true> : split<false>, *launcher,
                      grid_of(splitting.a.squares + splitting.b.squares,
                              int(blocks_for(depth, SQUARES_PER_WARP * SIDE)) * WARP),
                      splitting);
    const int run =
        TileRun::length(down * across / (gemm->is_lower ? 2 : 1), card->multiprocessors);
    const Product product = {a,
                             b,
                             row_scales,
                             column_scales,
                             static_cast<float *>(gemm->c.data),
                             parts * gemm->c.ld,
                             rows,
                             int(gemm->columns),
                             strips,
                             parts,
                             run,
                             gemm->is_lower,
                             gemm->overwrites,
                             launcher->watch.stop};
    launch shape = grid_of(down * blocks_for(across, run), THREADS);
    shape.shared_bytes = STAGES * sizeof(Stage);
    return status ? status : launch_kernel(subtract_halves, *launcher, shape, product);
}
