// C -= A B in single precision, on the tensor cores for half precision.
//
// Each row of A and each column of B is scaled by a power of two, and each element is split into
// two halves, which hold 22 of its bits or more. Three products of those stand for one. The tensor
// cores cut their sums off where others round, so a sum stays in them only for a few steps. A
// complex product is a real one of twice the rows and depth.
//
// One kernel writes the halves just as the instruction takes them, so the other only copies.
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/blas/tile.cuh"
#include "backend/cuda/blas/tile_run.cuh"
#include "common/type.h"

#ifndef X_STAGES
#define X_STAGES 3
#endif
#ifndef X_GRAIN
#define X_GRAIN 2
#endif

namespace
{

// A line is a row of A or a column of B. A square is 16 lines by 16 of the depth.
constexpr int SIDE = 16, DEPTH = 2 * SIDE, ROWS = SPLIT_TILE_ROWS, COLUMNS = SPLIT_TILE_ROWS / 2;
constexpr int THREADS = 256, STAGES = X_STAGES, GRAIN = X_GRAIN ? X_GRAIN : 1, HEADROOM = 14;

struct Halves {
    uint4 high[WARP], low[WARP];
};

template <int LINES>
struct Strip {
    Halves squares[LINES / SIDE][DEPTH / SIDE];
};

// An operand in real numbers.
struct Operand {
    const float *data;
    int64_t line_step, depth_step;
    int lines, squares; // of its lines, in whole tiles
    Halves *halves;
    float *scales;
};

struct Splitting {
    Operand a, b;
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
        unsigned high[2][2], low[2][2];
#pragma unroll
        for (int turn = 0; turn < 4; turn++) {
            const int h = turn / 2, pair = turn % 2;
            const float one = values[along][h][2 * pair] * scales[h],
                        other = values[along][h][2 * pair + 1] * scales[h];
            high[h][pair] = pair_of_halves(high_half(one), high_half(other));
            low[h][pair] = pair_of_halves(one - high_half(one), other - high_half(other));
        }
        // A's rows are the instruction's columns, so that a lane's sums are neighbours in C.
        auto word = [&](const unsigned(&of)[2][2]) {
            return make_uint4(of[0][0], is_a ? of[0][1] : of[1][0], is_a ? of[1][0] : of[0][1],
                              of[1][1]);
        };
        const int strip = (first + along) / 2;
        if (strip < s.strips) {
            Halves &to = own.halves[((int64_t(square / in_tile) * s.strips + strip) * in_tile +
                                     square % in_tile) *
                                        2 +
                                    along % 2];
            to.high[lane] = word(high);
            to.low[lane] = word(low);
        }
    }
}

struct Product {
    const Strip<ROWS> *a;
    const Strip<COLUMNS> *b;
    const float *row_scales, *column_scales;
    float *c;
    int64_t ld;
    int rows, columns, strips, parts;
    int run; // tiles for each block
    bool is_lower, overwrites;
    const int32_t *stop;
};

struct Stage {
    Strip<ROWS> a;
    Strip<COLUMNS> b;
};
static_assert(STAGES * sizeof(Stage) == SPLIT_SHARED_BYTES || X_STAGES != 3);

template <int LINES>
DEVICE void fetch(Strip<LINES> &to, const Strip<LINES> &from)
{
#pragma unroll
    for (int word = 0; word < sizeof to / sizeof(uint4); word += THREADS)
        copy_word<true>(reinterpret_cast<uint4 *>(&to) + word + threadIdx.x,
                        reinterpret_cast<const uint4 *>(&from) + word + threadIdx.x);
}

DEVICE void multiply_add(float (&sums)[4], uint4 columns, uint4 rows, int half)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(columns.x), "r"(columns.y), "r"(columns.z), "r"(columns.w),
          "r"(half ? rows.z : rows.x), "r"(half ? rows.w : rows.y));
#endif
}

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

// A warp's 64 x 64 elements of C.
class Sums
{
    static constexpr int SQUARES = 4;
    float at[2 * SQUARES][SQUARES][4] = {};

    static DEVICE int first_row()
    {
        return threadIdx.x / WARP / 2 * SQUARES * SIDE;
    }

    static DEVICE int first_column()
    {
        return threadIdx.x / WARP % 2 * SQUARES * SIDE;
    }

    struct Words {
        uint4 high, low;

        static DEVICE Words of(const Halves &square)
        {
            return {square.high[threadIdx.x % WARP], square.low[threadIdx.x % WARP]};
        }
    };

    DEVICE void add_rows(float (&sums)[SQUARES][4], const Words (&rows)[GRAIN], int half,
                         const Words (&columns)[GRAIN][SQUARES])
    {
#if X_GRAIN
        float recent[SQUARES][4] = {};
#else
        auto &recent = sums;
#endif
        // The small terms go first.
#pragma unroll
        for (int turn = 0; turn < 3 * GRAIN * SQUARES; turn++) {
            const int term = turn / (GRAIN * SQUARES), k = turn / SQUARES % GRAIN,
                      j = turn % SQUARES;
            multiply_add(recent[j], term == 0 ? columns[k][j].low : columns[k][j].high,
                         term == 1 ? rows[k].low : rows[k].high, half);
        }
#if X_GRAIN
#pragma unroll
        for (int turn = 0; turn < 4 * SQUARES; turn++)
            sums[turn / 4][turn % 4] += recent[turn / 4][turn % 4];
#endif
    }

  public:
    // Calls `meanwhile` once, when the tensor cores have work in hand.
    template <class Meanwhile>
    DEVICE void add(const Stage &stage, Meanwhile meanwhile)
    {
#pragma unroll
        for (int first = 0; first < DEPTH / SIDE; first += GRAIN) {
            Words columns[GRAIN][SQUARES];
#pragma unroll
            for (int turn = 0; turn < GRAIN * SQUARES; turn++)
                columns[turn / SQUARES][turn % SQUARES] = Words::of(
                    stage.b
                        .squares[first_column() / SIDE + turn % SQUARES][first + turn / SQUARES]);
#pragma unroll
            for (int i = 0; i < SQUARES; i++) {
                Words rows[GRAIN];
#pragma unroll
                for (int k = 0; k < GRAIN; k++)
                    rows[k] = Words::of(stage.a.squares[first_row() / SIDE + i][first + k]);
                if (first == 0 && i == 1)
                    meanwhile();
                add_rows(at[2 * i], rows, 0, columns);
                add_rows(at[2 * i + 1], rows, 1, columns);
            }
        }
    }

    // Calls each(place, first, second, room) with minus each pair of neighbours. `room` counts the
    // rows of C from that place on.
    template <class Visit>
    DEVICE void visit(const Product &p, int top, int left, Visit each) const
    {
        const int row = top + first_row() + threadIdx.x % 4 * 2;
        float2 row_scales[2 * SQUARES];
#pragma unroll
        for (int i = 0; i < 2 * SQUARES; i++)
            row_scales[i] = *reinterpret_cast<const float2 *>(p.row_scales + row + 8 * i);
#pragma unroll
        for (int j = 0; j < 2 * SQUARES; j++) {
            const int column = left + first_column() + 8 * j + threadIdx.x % WARP / 4;
            const float scale = p.column_scales[column];
            const int room = column < p.columns ? p.rows - row : 0;
            // In this order, only what is out of range itself leaves the range.
            auto unscaled = [&](float sum, float row_scale) {
                return sum * -power_of_two(-2 * HEADROOM) * row_scale * scale;
            };
#pragma unroll
            for (int i = 0; i < 2 * SQUARES; i++) {
                const float *const pair = &at[i][j / 2][j % 2 * 2];
                each(p.c + column * p.ld + row + 8 * i, unscaled(pair[0], row_scales[i].x),
                     unscaled(pair[1], row_scales[i].y), room - 8 * i);
            }
        }
    }
};

DEVICE void take_from_c(const Product &p, const Sums &sums, int top, int left)
{
    if (!p.overwrites && (uintptr_t(p.c) / sizeof(float) | p.ld | p.rows) % 2 == 0)
        sums.visit(p, top, left, [](float *pair, float first, float second, int room) {
            if (room > 0)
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
    const TileRun own = TileRun::of_block(p.rows, p.columns, ROWS, COLUMNS, p.run);
    const int end = p.is_lower ? min(own.end, (own.top + ROWS) / p.parts) : own.end;
    if (is_stopped(p.stop) || end <= own.start)
        return;
    Stage *const ring = dynamic_shared<Stage>();
    const Strip<ROWS> *const a = p.a + int64_t(own.top / ROWS) * p.strips;
    const Strip<COLUMNS> *b = p.b + int64_t(own.start / COLUMNS) * p.strips;
    int to_fetch = (end - own.start + COLUMNS - 1) / COLUMNS * p.strips, strip = 0, filled = 0;
    auto fill = [&] {
        if (to_fetch-- > 0) {
            fetch(ring[filled].a, a[strip]);
            fetch(ring[filled].b, *b++);
        }
        __pipeline_commit();
        strip = strip + 1 < p.strips ? strip + 1 : 0;
        filled = filled + 1 < STAGES ? filled + 1 : 0;
    };
#pragma unroll 1
    for (int i = 0; i < STAGES - 1; i++)
        fill();
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
#pragma unroll 1
    for (int left = own.start; left < end; left += COLUMNS) {
        Sums sums;
#pragma unroll 1
        for (int k = 0; k < p.strips; k++) {
            // The barrier is for the next stage, and frees the one before.
            sums.add(ring[filled + 1 < STAGES ? filled + 1 : 0], [&] {
                __pipeline_wait_prior(STAGES - 3);
                __syncthreads();
                fill();
            });
        }
        take_from_c(p, sums, own.top, left);
    }
}

} // namespace

cudaError_t launch_split_gemm(const struct launcher *launcher, const struct card *card,
                              const struct gemm *gemm)
{
    const int parts = type_parts(launcher->type), rows = int(parts * gemm->rows);
    const int depth = int(parts * gemm->depth), strips = int(blocks_for(depth, DEPTH));
    const int64_t down = blocks_for(rows, ROWS), across = blocks_for(gemm->columns, COLUMNS);
    auto *const a = static_cast<Strip<ROWS> *>(gemm->halves);
    auto *const b = reinterpret_cast<Strip<COLUMNS> *>(a + down * strips);
    float *const row_scales = reinterpret_cast<float *>(b + across * strips);
    float *const column_scales = row_scales + down * ROWS;
    const bool transposed = gemm->transpose != GPUSOLVE_NO_TRANSPOSE;
    const Splitting splitting = {
        {static_cast<const float *>(gemm->a.data), parts * (transposed ? gemm->a.ld : 1),
         parts * (transposed ? 1 : gemm->a.ld), rows, int(down * ROWS / SIDE), a->squares[0],
         row_scales},
        {static_cast<const float *>(gemm->b.data), parts * gemm->b.ld, parts, int(gemm->columns),
         int(across * COLUMNS / SIDE), b->squares[0], column_scales},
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
