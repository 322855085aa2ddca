// C -= L U by a whole block, where the arithmetic of the blocked kernels is. C and U are tiles, and
// L has at most DEPTH columns. Each element takes its products in the order of k.
//
// In double precision a warp takes 16 rows across the tile on the tensor cores, and shared memory's
// bandwidth bounds it. Otherwise a thread takes one row of 8 columns.
#pragma once

#include "backend/cuda/blas/tile.cuh"

struct AllRows {
    DEVICE bool operator()(int) const
    {
        return true;
    }
};

// In a 16 x 8 x 4 product, lane 4 g + t has L(2 g + {0, 1}, t), U(t, g) and C(2 g + {0, 1}, 2 t +
// {0, 1}). The instruction's rows g and g + 8 stand for rows 2 g and 2 g + 1, so that loads are
// wide.
DEVICE void multiply_add(double2 (&c)[2], double2 l, double u)
{
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0].x), "+d"(c[1].x), "+d"(c[0].y), "+d"(c[1].y)
        : "d"(l.x), "d"(l.y), "d"(u));
#elif __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[0].x), "+d"(c[1].x)
        : "d"(l.x), "d"(u));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[0].y), "+d"(c[1].y)
        : "d"(l.y), "d"(u));
#else
    const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
#pragma unroll 1
    for (int k = 0; k < 4; k++) {
        const double2 pair = {shuffle(l.x, 4 * g + k), shuffle(l.y, 4 * g + k)};
#pragma unroll
        for (int j = 0; j < 2; j++) {
            const double factor = shuffle(u, 4 * (2 * t + j) + k);
            c[j] = {fma(pair.x, factor, c[j].x), fma(pair.y, factor, c[j].y)};
        }
    }
#endif
}

// The same for 8 rows. It takes three quarters of the time, but its operands need no pairing.
DEVICE void multiply_add(double (&c)[2], double l, double u)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[0]), "+d"(c[1])
        : "d"(l), "d"(u));
#else
    double2 sums[] = {{c[0], 0}, {c[1], 0}};
    multiply_add(sums, {l, 0}, u);
    c[0] = sums[0].x;
    c[1] = sums[1].x;
#endif
}

// A warp's 16 rows of ACROSS times 8 columns. `c` and `u` point at this lane's first elements.
template <int ACROSS, int STEPS>
DEVICE void update_columns(double *const (&c)[2], const double *u, int c_step, int u_step,
                           const double2 (&factors)[STEPS], bool stores_even, bool stores_odd)
{
    double2 sums[ACROSS][2];
#pragma unroll
    for (int across = 0; across < ACROSS; across++) {
        sums[across][0] = *reinterpret_cast<double2 *>(c[0] + across * c_step);
        sums[across][1] = *reinterpret_cast<double2 *>(c[1] + across * c_step);
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int across = 0; across < ACROSS; across++)
            multiply_add(sums[across], factors[step], -u[across * u_step + 4 * step]);
    }
    __syncwarp();
#pragma unroll
    for (int across = 0; across < ACROSS; across++) {
        if (stores_even)
            *reinterpret_cast<double2 *>(c[0] + across * c_step) = sums[across][0];
        if (stores_odd)
            *reinterpret_cast<double2 *>(c[1] + across * c_step) = sums[across][1];
    }
}

// Where rows are few, the warps share out the columns too, in runs of `run`. Returns the binary
// logarithm of the number of shares.
DEVICE int column_shares(int rows, int columns, int run)
{
    int shares = 0;
    while (max(rows, 16) << shares <= 8 * warps_of_block() && run << shares < columns)
        shares++;
    return shares;
}

// `rows` is whole strips, and U is zero from row `depth` to DEPTH. Lanes past an edge repeat the
// last rows or column, and store nothing.
template <int DEPTH, class Rows>
DEVICE void update_on_tensor_cores(Tile<double> c, Tile<double> l, Tile<double> u, int rows,
                                   int columns, int depth, Rows takes_part)
{
    constexpr int STEPS = DEPTH / 4;
    const int g = lane_of_warp() / 4, t = lane_of_warp() % 4;
    const int shares = column_shares(rows, columns, 16);
    const int first = 16 * (warp_of_block() & ((1 << shares) - 1)), stride = 16 << shares;
#pragma unroll 1
    for (int top = 16 * (warp_of_block() >> shares); top < rows;
         top += 16 * (warps_of_block() >> shares)) {
        const bool has_rows = top + 2 * g < rows;
        const int row = has_rows ? top + 2 * g : rows - 2;
        double2 factors[STEPS];
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            factors[step] = reinterpret_cast<double2 &>(l(row, min(4 * step + t, depth - 1)));
        const bool takes_even = takes_part(row), takes_odd = takes_part(row + 1);
#pragma unroll
        for (double2 &pair : factors)
            pair = {takes_even ? pair.x : 0, takes_odd ? pair.y : 0};
        int left = first;
#pragma unroll 1
        for (; left + 16 <= columns; left += stride)
            update_columns<2>({&c(row, left + 2 * t), &c(row, left + 2 * t + 1)}, &u(t, left + g),
                              8 * c.ld, 8 * u.ld, factors, has_rows, has_rows);
#pragma unroll 1
        for (const int last = columns - 1; left < columns; left += 8) {
            const int even = left + 2 * t;
            update_columns<1>({&c(row, min(even, last)), &c(row, min(even + 1, last))},
                              &u(t, min(left + g, last)), 0, 0, factors, has_rows && even <= last,
                              has_rows && even < last);
        }
    }
}

// A complex product is a real one of twice the depth and width, in which each part still takes its
// products in the order of subtract_product. `c` points at this lane's first elements.
template <int ACROSS, int STEPS>
DEVICE void update_complex_columns(Complex<double> *const (&c)[2], int c_step, const double *u,
                                   int u_step, const double2 (&factors)[STEPS], int depth,
                                   const bool (&stores)[2])
{
    // Only the product of two imaginary parts is added.
    const bool adds = threadIdx.x % 2 == 1 && threadIdx.x / 4 % 2 == 0;
    double2 sums[ACROSS][2];
#pragma unroll
    for (int across = 0; across < ACROSS; across++) {
        const Complex<double> upper = c[0][across * c_step], lower = c[1][across * c_step];
        sums[across][0] = make_double2(upper.re, lower.re);
        sums[across][1] = make_double2(upper.im, lower.im);
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        if (2 * step % STRIP == 0 && 2 * step >= depth)
            break;
#pragma unroll
        for (int across = 0; across < ACROSS; across++) {
            const double part = u[2 * across * u_step + 4 * step];
            multiply_add(sums[across], factors[step],
                         __hiloint2double(__double2hiint(part) ^ (adds ? 0 : 1u << 31),
                                          __double2loint(part)));
        }
    }
    __syncwarp();
#pragma unroll
    for (int across = 0; across < ACROSS; across++) {
        if (stores[0])
            c[0][across * c_step] = {sums[across][0].x, sums[across][1].x};
        if (stores[1])
            c[1][across * c_step] = {sums[across][0].y, sums[across][1].y};
    }
}

template <int DEPTH, class Rows>
DEVICE void update_on_tensor_cores(Tile<Complex<double>> c, Tile<Complex<double>> l,
                                   Tile<Complex<double>> u, int rows, int columns, int depth,
                                   Rows takes_part)
{
    // More factors at a time would spill.
    constexpr int STEPS = (DEPTH < 16 ? DEPTH : 16) / 2;
    const int g = lane_of_warp() / 4, t = lane_of_warp() % 4, part = (t ^ g) % 2;
    const int shares = column_shares(rows, columns, 8);
    const int first = 8 * (warp_of_block() & ((1 << shares) - 1)), stride = 8 << shares;
#pragma unroll 1
    for (int top = 16 * (warp_of_block() >> shares); top < rows;
         top += 16 * (warps_of_block() >> shares)) {
        // In this order, a quarter of a warp meets every bank once.
        const int own = top + g % 2 * 4 + g / 2,
                  row[] = {min(own, rows - 1), min(own + 8, rows - 1)};
        const bool takes[] = {own < rows && takes_part(row[0]),
                              own + 8 < rows && takes_part(row[1])};
#pragma unroll 1
        for (int done = 0; done < depth; done += 2 * STEPS) {
            double2 factors[STEPS];
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const int k = done + 2 * step + t / 2;
                auto of_row = [&](int which) {
                    return k < depth && takes[which] ? (&l(row[which], k).re)[t % 2] : 0;
                };
                factors[step] = {of_row(0), of_row(1)};
            }
            int left = first;
#pragma unroll 1
            for (; left + 8 <= columns; left += stride)
                update_complex_columns<2>({&c(row[0], left + t), &c(row[1], left + t)}, 4 * c.ld,
                                          &u(done + t / 2, left + g / 2).re + part, 4 * u.ld,
                                          factors, depth - done, takes);
#pragma unroll 1
            for (const int last = columns - 1; left < columns; left += 4) {
                const int column = min(left + t, last);
                update_complex_columns<1>(
                    {&c(row[0], column), &c(row[1], column)}, 0,
                    &u(done + t / 2, min(left + g / 2, last)).re + part, 0, factors, depth - done,
                    {takes[0] && left + t <= last, takes[1] && left + t <= last});
            }
            __syncwarp();
        }
    }
}

// L is anything that gives l(i, k), and needs no padding.
template <class T, class Left, class Rows = AllRows>
DEVICE void update_by_rows(Tile<T> c, Left l, Tile<T> u, int rows, int columns, int depth,
                           Rows takes_part = {})
{
    constexpr int ACROSS = sizeof(T) > 8 ? 4 : 8, PACKED = 16 / sizeof(T);
    struct alignas(16) Pack {
        T at[PACKED];
    };
    for (int top = 0, left = warp_of_block() * ACROSS;; left += warps_of_block() * ACROSS) {
        for (; left >= columns && top < rows; top += WARP)
            left -= (columns + ACROSS - 1) / ACROSS * ACROSS;
        const int row = top + lane_of_warp();
        if (row >= rows)
            return;
        if (!takes_part(row))
            continue;
        T sums[ACROSS];
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
            sums[j] = left + j < columns ? c(row, left + j) : T{};
        for (int first = 0; first < depth; first += STRIP) {
            T factors[STRIP];
#pragma unroll
            for (int k = 0; k < STRIP; k++)
                factors[k] = first + k < depth ? l(row, first + k) : T{};
#pragma unroll
            for (int k = 0; k < STRIP; k += PACKED) {
#pragma unroll
                for (int j = 0; j < ACROSS; j++) {
                    const Pack pack =
                        reinterpret_cast<Pack &>(u(first + k, min(left + j, columns - 1)));
#pragma unroll
                    for (int e = 0; e < PACKED; e++)
                        sums[j] = subtract_product(sums[j], factors[k + e], pack.at[e]);
                }
            }
        }
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            if (left + j < columns)
                c(row, left + j) = sums[j];
        }
    }
}

template <int DEPTH, class T, class Rows = AllRows>
DEVICE void update(Tile<T> c, Tile<T> l, Tile<T> u, int rows, int columns, int depth,
                   Rows takes_part = {})
{
    if (rows <= 0 || columns <= 0)
        return;
#if __CUDA_ARCH__ >= 800
    if constexpr (!IS_SINGLE<T>)
        update_on_tensor_cores<DEPTH>(c, l, u, IS_COMPLEX<T> ? rows : padded(rows), columns, depth,
                                      takes_part);
    else
#endif
        update_by_rows(c, l, u, rows, columns, depth, takes_part);
}
