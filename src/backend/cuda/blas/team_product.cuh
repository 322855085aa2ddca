// C -= A B by a team of full blocks, summed in double precision on the tensor cores whatever T is.
//
// A block takes a tile of C. Its operands go through registers to shared memory, and are widened,
// scaled and split on the way. A complex product is a real one with twice the rows and the depth.
// The bandwidth of the first cache, which is also shared memory's, bounds it.
#pragma once

#include "backend/cuda/blas/tile_run.cuh"
#include "backend/cuda/blas/update.cuh"
#include "backend/cuda/runtime/team.cuh"

// A number is its high part and its low part, which in turn is the middle and the least.
enum Part { PART_WHOLE, PART_HIGH, PART_LOW, PART_MIDDLE, PART_LEAST };

// The last bit of a middle part, over that of the high part.
constexpr double MIDDLE_STEP = 0x1p-16;

// How a row of A or a column of B enters. Both numbers have so few digits that their high words
// hold them, which halves their share of that bandwidth.
struct alignas(8) LineScale {
    int32_t factor;  // a power of two. A column's is 0 to leave it out
    int32_t rounder; // adding it and taking it away again leaves a scaled element's high part

    static DEVICE LineScale of(double factor, double rounder = 0)
    {
        return {__double2hiint(factor), __double2hiint(rounder)};
    }

    DEVICE double addend() const
    {
        return __hiloint2double(rounder, 0);
    }

    template <Part PART>
    DEVICE double part_of(double value) const
    {
        const double times = __hiloint2double(factor, 0), plus = addend();
        const double high = fma(value, times, plus) - plus, low = fma(value, times, -high);
        const double middle = fma(plus, -MIDDLE_STEP, fma(plus, MIDDLE_STEP, low));
        return PART == PART_WHOLE    ? value * times
               : PART == PART_HIGH   ? high
               : PART == PART_LOW    ? low
               : PART == PART_MIDDLE ? middle
                                     : low - middle;
    }

    template <Part PART>
    DEVICE Complex<double> part_of(Complex<double> value) const
    {
        return {part_of<PART>(value.re), part_of<PART>(value.im)};
    }
};

// For numbers below 2^exponent, whose high parts get so many bits.
DEVICE double rounder_for(int exponent, int bits)
{
    return 1.5 * rule_power(false, exponent - bits + DBL_MANT_DIG - 1);
}

// For the last bit of the product of a high part and a middle one.
DEVICE double rounder_of_product(LineScale row, LineScale column)
{
    return row.addend() / 1.5 * column.addend() * (DBL_EPSILON * MIDDLE_STEP);
}

// In the block's dynamic shared memory. Sizes count real numbers.
struct ProductRoom {
    static constexpr int ROWS = 128, COLUMNS = 64, DEPTH = 8;
    // Padded so that each half of a warp reads all banks.
    struct Stage {
        double a[DEPTH][ROWS + 4], b[DEPTH][COLUMNS + 4];
    } stages[2];
    LineScale rows[ROWS], columns[COLUMNS];
};

template <class T>
struct ProductTile {
    static constexpr int PARTS = IS_COMPLEX<T> ? 2 : 1;
    static constexpr int ROWS = ProductRoom::ROWS / PARTS, COLUMNS = ProductRoom::COLUMNS,
                         DEPTH = ProductRoom::DEPTH / PARTS;

    // A thread's elements of a stage of one operand, which is given with a row for each line. A
    // warp reads 8 lines 4 deep at a time. Running along memory would take more registers, and is
    // no faster.
    template <int LINES>
    struct Share {
        static constexpr int SPAN = TEAM_MAX_THREADS / 4, COUNT = LINES / SPAN, STEPS = DEPTH / 4;
        const T *from[COUNT];
        int64_t step;
        T held[COUNT][STEPS];

        // It fetches the first stage, which starts with so many zeros that all others are full.
        // Past the last line, threads repeat it.
        DEVICE Share(const View<T> &matrix, int lines, int zeros) : step(4 * matrix.column_step)
        {
            const int first = int(threadIdx.x % 4) - zeros;
#pragma unroll
            for (int q = 0; q < COUNT; q++)
                from[q] = &matrix(min(int(threadIdx.x / 4) + q * SPAN, lines - 1), first);
            fetch(first);
        }

        DEVICE void fetch(int first = 0)
        {
#pragma unroll
            for (int turn = 0; turn < STEPS * COUNT; turn++) {
                const int q = turn % COUNT, k = turn / COUNT;
                __builtin_assume(__isGlobal(from[q]));
                held[q][k] = first + 4 * k >= 0 ? *from[q] : T{};
                from[q] += step;
            }
        }

        // Calls store(line, k, value).
        template <Part PART, class Store>
        DEVICE void hand_over(const LineScale *scales, Store store) const
        {
#pragma unroll
            for (int q = 0; q < COUNT; q++) {
                const int line = threadIdx.x / 4 + q * SPAN;
                const LineScale scale = scales[line];
#pragma unroll
                for (int k = 0; k < STEPS; k++)
                    store(line, threadIdx.x % 4 + 4 * k,
                          scale.part_of<PART>(convert<Wide<T>>(held[q][k])));
            }
        }
    };

    // These start at the tile, and the sizes reach to the end of the matrix.
    const Factors<T> a;
    const View<T> b, c;
    const int rows, columns, depth;
    // A warp has 32 x 32 of them, in the order of multiply_add.
    double2 sums[2][4][2] = {};

    static DEVICE int top()
    {
        return threadIdx.x / WARP % 4 * WARP + threadIdx.x % WARP / 4 * 2;
    }

    static DEVICE int left()
    {
        return threadIdx.x / WARP / 4 * WARP;
    }

    DEVICE void multiply(const ProductRoom::Stage &stage)
    {
        const int t = threadIdx.x % 4, g = threadIdx.x % WARP / 4;
#pragma unroll
        for (int k = 0; k < ProductRoom::DEPTH; k += 4) {
            double2 of_a[2];
#pragma unroll
            for (int i = 0; i < 2; i++)
                of_a[i] = reinterpret_cast<const double2 &>(stage.a[k + t][top() + 16 * i]);
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const double of_b = stage.b[k + t][left() + 8 * j + g];
#pragma unroll
                for (int i = 0; i < 2; i++)
                    multiply_add(sums[i][j], of_a[i], of_b);
            }
        }
    }

    template <Part OF_A, Part OF_B>
    DEVICE void add()
    {
        ProductRoom &room = *dynamic_shared<ProductRoom>();
        const int zeros = -depth & (DEPTH - 1);
        Share<ROWS> share_of_a(a.view, rows, zeros);
        Share<COLUMNS> share_of_b(b.transposed_if(true), columns, zeros);
        auto pass_on = [&](ProductRoom::Stage &stage) {
            share_of_a.template hand_over<OF_A>(room.rows, [&](int i, int k, Wide<T> z) {
                if constexpr (IS_COMPLEX<T>) {
                    const double im = a.conjugated ? -z.im : z.im;
                    reinterpret_cast<double2 &>(stage.a[k][2 * i]) = {z.re, im};
                    reinterpret_cast<double2 &>(stage.a[k + DEPTH][2 * i]) = {-im, z.re};
                } else {
                    stage.a[k][i] = z;
                }
            });
            share_of_b.template hand_over<OF_B>(room.columns, [&](int j, int k, Wide<T> z) {
                stage.b[k][j] = real_part(z);
                if constexpr (IS_COMPLEX<T>)
                    stage.b[k + DEPTH][j] = z.im;
            });
        };
        int turn = (depth - 1) / DEPTH;
        pass_on(room.stages[turn % 2]);
#pragma unroll 1
        for (; turn > 0; turn--) {
            share_of_a.fetch();
            share_of_b.fetch();
            __syncthreads();
            multiply(room.stages[turn & 1]);
            pass_on(room.stages[~turn & 1]);
        }
        __syncthreads();
        multiply(room.stages[0]);
        __syncthreads();
    }

    // Calls each(element, sum, i, j) for this thread's sums that are inside and not left out.
    template <class Visit>
    DEVICE void visit(Visit each)
    {
        const LineScale *const scales = dynamic_shared<ProductRoom>()->columns;
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const int column = left() + j / 2 * 8 + 2 * (threadIdx.x % 4) + j % 2;
            const int wanted = scales[column].factor ? rows : 0;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                double2 &pair = sums[i / 2][j / 2][j % 2];
                const int row = (top() + i / 2 * 16 + i % 2) / PARTS;
                if (row < wanted)
                    each(reinterpret_cast<Real<T> *>(&c(row, column))[i % 2 % PARTS],
                         i % 2 ? pair.y : pair.x, row, column);
            }
        }
    }
};

// `scales` has row(i) and column(j), and the operands are split into so many PIECES. Products of
// all but the last must leave no rounding error. C cancels most of their sum, and only then comes
// the rest, which is so much smaller that its errors are too.
template <int PIECES, class T, class Scales>
__device__ __noinline__ void subtract_by_team(const Team team, const Factors<T> a, const View<T> b,
                                              const View<T> c, int rows, int columns, int depth,
                                              const Scales scales)
{
    using Tile = ProductTile<T>;
    constexpr Part FIRST = PIECES > 1 ? PART_HIGH : PART_WHOLE;
    ProductRoom &room = *dynamic_shared<ProductRoom>();
    const unsigned items = ((rows - 1u) / Tile::ROWS + 1) * ((columns - 1u) / Tile::COLUMNS + 1);
    __builtin_assume(__isGlobal(c.data));
#pragma unroll 1
    for (unsigned item = team.block(); item < items; item += team.blocks()) {
        const TileRun run = TileRun::of(rows, columns, Tile::ROWS, Tile::COLUMNS, 1, item, items);
        const int top = run.top, left = run.start, t = threadIdx.x;
        const LineScale own = t < run.end - left ? scales.column(left + t) : LineScale{0, 0};
        if (!__syncthreads_or(own.factor))
            continue;
        if (t < Tile::COLUMNS)
            room.columns[t] = own;
        if (t < Tile::ROWS)
            room.rows[t] = scales.row(min(top + t, rows - 1));
        __syncthreads();
        Tile tile = {a.at(top, 0), b.at(0, left),  c.at(top, left),
                     rows - top,   columns - left, depth};
        tile.template add<FIRST, FIRST>();
        if constexpr (PIECES == 3) {
            // The sums stay exact only while C has no finer bits than the products.
            tile.visit([&](Real<T> &element, double &sum, int i, int j) {
                const double rounder = rounder_of_product(room.rows[i], room.columns[j]);
                const double high = element + rounder - rounder;
                element -= high;
                sum -= high;
            });
            tile.template add<PART_HIGH, PART_MIDDLE>();
            tile.template add<PART_MIDDLE, PART_HIGH>();
        }
        tile.visit([](Real<T> element, double &sum, int, int) { sum -= element; });
        if constexpr (PIECES == 2) {
            tile.template add<PART_HIGH, PART_LOW>();
            tile.template add<PART_LOW, PART_WHOLE>();
        } else if constexpr (PIECES == 3) {
            tile.template add<PART_HIGH, PART_LEAST>();
            tile.template add<PART_MIDDLE, PART_LOW>();
            tile.template add<PART_LEAST, PART_WHOLE>();
        }
        tile.visit([](Real<T> &element, double sum, int, int) { element = Real<T>(-sum); });
    }
    team.sync();
}

// Whether a system has work for such products, and its blocks the threads. They then get the room.
__host__ DEVICE bool takes_team_products(int threads, int n, int columns)
{
    return threads == TEAM_MAX_THREADS && n >= ProductRoom::ROWS && columns >= TEAM_FEW_COLUMNS;
}
