// The residuals of residual.cuh as a matrix product, for many columns. A warp takes a tile.
#pragma once

#include "backend/cuda/blas/warp_product.cuh"
#include "backend/cuda/check/residual.cuh"

// On the tensor cores.
template <class T, bool TWOFOLD>
struct ResidualTile {
    using Product = WarpProduct<T, 2, (IS_COMPLEX<T> ? 1 : 2)>;
    static constexpr int COLUMNS = Product::COLUMNS;

    // Each array starts at the tile. `magnification` is lane j's for column j.
    static DEVICE void subtract(View<T> a, bool conjugated, int rows, int depth,
                                const double *units, View<T> answers, View<T> residuals,
                                int columns, double magnification)
    {
        const int g = threadIdx.x % WARP / 4;
        double of_rows[Product::ROWS / 8], of_columns[COLUMNS / 8];
#pragma unroll
        for (int i = 0; i < Product::ROWS / 8; i++)
            of_rows[i] = units[min(8 * i + g, rows - 1)];
#pragma unroll
        for (int j = 0; j < COLUMNS / 8; j++)
            of_columns[j] = shuffle(magnification, 8 * j + g);
        const unsigned wanted = __ballot_sync(ALL_LANES, magnification != 0);
        Product product;
        constexpr int STEPS = sizeof(T) > 4 ? 2 : 4;
        product.template add<STEPS>(
            a, answers, rows, columns, depth, 0, 4 * STEPS,
            [&](Wide<T> value, int i) {
                return (conjugated ? conjugate(value) : value) * of_rows[i];
            },
            [&](Wide<T> value, int j) { return value * of_columns[j]; });
        product.visit([&](int i, int j, Wide<T> sum) {
            if (i < rows && wanted >> j & 1)
                residuals(i, j) = convert<T>(convert<Wide<T>>(residuals(i, j)) + sum * -1.0);
        });
    }
};

// A lane takes a row, and the answers come by shuffles. Arithmetic bounds it.
template <class T>
struct ResidualTile<T, true> {
    static constexpr int COLUMNS = IS_COMPLEX<T> ? 4 : 8;

    static DEVICE void subtract(View<T> a, bool conjugated, int rows, int depth,
                                const double *units, View<T> answers, View<T> residuals,
                                int columns, double magnification)
    {
        constexpr int RUN = WARP / COLUMNS;
        const int lane = threadIdx.x % WARP, row = min(lane, rows - 1);
        const double unit = units[row], factor = shuffle(magnification, lane / RUN);
        ProductSum<T, true> sums[COLUMNS] = {};
#pragma unroll 1
        for (int left = 0; left < depth; left += RUN) {
            const bool has_answer = left + lane % RUN < depth && lane / RUN < columns;
            const T answer = has_answer ? answers(left + lane % RUN, lane / RUN) * factor : T{};
            T elements[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++)
                elements[k] = left + k < depth ? a(row, left + k) : T{};
#pragma unroll
            for (int k = 0; k < RUN; k++) {
                const T element = (conjugated ? conjugate(elements[k]) : elements[k]) * unit;
#pragma unroll
                for (int j = 0; j < COLUMNS; j++)
                    sums[j].subtract(element, shuffle(answer, j * RUN + k));
            }
        }
        const unsigned wanted = __ballot_sync(ALL_LANES, magnification != 0);
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
            if (lane < rows && wanted >> j & 1)
                residuals(lane, j) = sums[j].plus(residuals(lane, j));
        }
    }
};

// Whether the tiles keep a team busy.
DEVICE bool has_many_columns(const Team &team, int n, int columns)
{
    return columns >= 8 && int64_t(n + WARP - 1) / WARP * (columns / 8) * 2 >= team.warps();
}

// As subtract_products.
template <class T, bool TWOFOLD>
__device__ __noinline__ void subtract_by_tiles(const Team team, const View<T> a, bool conjugated,
                                               int n, const double *row_unit,
                                               const Columns<T> columns)
{
    using Piece = ResidualTile<T, TWOFOLD>;
    const int lane = threadIdx.x % WARP, warps = blockDim.x / WARP;
    const int64_t across = (int64_t(columns.count) + Piece::COLUMNS - 1) / Piece::COLUMNS;
    // A block's warps share their rows of A.
#pragma unroll 1
    for (int64_t tile = team.block() * warps + uniform_warp();
         tile < (n + WARP - 1) / WARP * across; tile += team.warps()) {
        const int top = tile / across * WARP, left = tile % across * Piece::COLUMNS;
        const int count = min(Piece::COLUMNS, columns.count - left);
        const double magnification = lane < count ? columns.magnification_of(left + lane) : 0;
        const int64_t first = left * columns.ld;
        if (__any_sync(ALL_LANES, magnification != 0))
            Piece::subtract(a.at(top, 0), conjugated, n - top, n, row_unit + top,
                            {const_cast<T *>(columns.answers) + first, 1, columns.ld},
                            {columns.residuals + top + first, 1, columns.ld}, count, magnification);
    }
    team.sync();
}
