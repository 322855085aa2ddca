// The arithmetic of gemm_native.cu: how a block's threads share the sums of one tile of C.
//
// Both operands wait in shared memory, DEPTH deep and column-major. `load` takes up half of that
// depth, `add` multiplies it, and `visit` hands out each sum with its place in the tile.
#pragma once

#include "backend/cuda/blas/update.cuh"

// FP64 on tensor cores. Lane 4 g + t has A(g + 8 i, t + 4 k), B(t + 4 k, g) and C(g + 8 i, 2 t +
// j).
template <int SIZE>
struct TensorProduct {
    using Element = double;
    static constexpr int ROWS = SIZE, COLUMNS = SIZE, DEPTH = 16;
    static constexpr int THREADS = 2 * SIZE, BLOCKS = SIZE == 128 ? 1 : 2;
    // So that each half of a warp reads all banks.
    static constexpr int A_LD = ROWS + 4, B_LD = DEPTH + 4;
    static constexpr int DOWN = ROWS / 2 / 8, ACROSS = 4;

    struct Operands {
        double a[DOWN][2], b[ACROSS][2];
    };

    double sums[DOWN][ACROSS][2];

    static DEVICE int top()
    {
        return threadIdx.x / WARP % 2 * (ROWS / 2) + threadIdx.x % WARP / 4;
    }

    static DEVICE int left()
    {
        return threadIdx.x / WARP / 2 * (8 * ACROSS);
    }

    static DEVICE Operands load(const double *a, const double *b, int half, bool)
    {
        const int first = half * DEPTH / 2 + threadIdx.x % 4, g = threadIdx.x % WARP / 4;
        Operands o;
#pragma unroll
        for (int k = 0; k < 2; k++) {
#pragma unroll
            for (int j = 0; j < ACROSS; j++)
                o.b[j][k] = b[(left() + 8 * j + g) * B_LD + first + 4 * k];
#pragma unroll
            for (int i = 0; i < DOWN; i++)
                o.a[i][k] = a[(first + 4 * k) * A_LD + top() + 8 * i];
        }
        return o;
    }

    DEVICE void add(const Operands &o)
    {
#if __CUDA_ARCH__ >= 900
#pragma unroll
        for (int i = 0; i < DOWN; i += 2) {
#pragma unroll
            for (int j = 0; j < ACROSS; j++)
                asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, "
                    "{%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                    : "+d"(sums[i][j][0]), "+d"(sums[i][j][1]), "+d"(sums[i + 1][j][0]),
                      "+d"(sums[i + 1][j][1])
                    : "d"(o.a[i][0]), "d"(o.a[i + 1][0]), "d"(o.a[i][1]), "d"(o.a[i + 1][1]),
                      "d"(o.b[j][0]), "d"(o.b[j][1]));
        }
#elif __CUDA_ARCH__ >= 800
#pragma unroll
        for (int turn = 0; turn < 2 * DOWN * ACROSS; turn++) {
            const int k = turn / (DOWN * ACROSS), i = turn / ACROSS % DOWN, j = turn % ACROSS;
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(sums[i][j][0]), "+d"(sums[i][j][1])
                : "d"(o.a[i][k]), "d"(o.b[j][k]));
        }
#endif
    }

    template <class Visit>
    DEVICE void visit(Visit each)
    {
#pragma unroll
        for (int j = 0; j < 2 * ACROSS; j++) {
#pragma unroll
            for (int i = 0; i < DOWN; i++)
                each(top() + 8 * i, left() + 2 * (threadIdx.x % 4) + j / 2 * 8 + j % 2,
                     sums[i][j / 2][j % 2]);
        }
    }
};

// The same for c128, as four real products. A warp has 32 x 32 elements, and lane 4 g + t their
// rows g + 8 i.
struct ComplexTensorProduct {
    using Element = Complex<double>;
    static constexpr int ROWS = 128, COLUMNS = 64, DEPTH = 8, THREADS = 256, BLOCKS = 1;
    // So that each quarter of a warp reads all banks.
    static constexpr int A_LD = ROWS + 2, B_LD = DEPTH + 4;
    static constexpr int DOWN = 2, ACROSS = 4;

    struct Operands {
        double2 re[DOWN], im[DOWN];
        Element b[ACROSS];
    };

    double2 re[DOWN][ACROSS][2], im[DOWN][ACROSS][2];

    static DEVICE int top()
    {
        return threadIdx.x / WARP % 4 * (16 * DOWN) + threadIdx.x % WARP / 4;
    }

    static DEVICE int left()
    {
        return threadIdx.x / WARP / 4 * (8 * ACROSS);
    }

    static DEVICE Operands load(const Element *a, const Element *b, int half, bool conjugated)
    {
        const int k = half * DEPTH / 2 + threadIdx.x % 4, g = threadIdx.x % WARP / 4;
        Operands o;
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
            o.b[j] = b[(left() + 8 * j + g) * B_LD + k];
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            const Element upper = a[k * A_LD + top() + 16 * i],
                          lower = a[k * A_LD + top() + 16 * i + 8];
            // By the sign's bit, which leaves the pipe for double precision to the products.
            auto signed_part = [&](double part) {
                return __hiloint2double(__double2hiint(part) ^ (conjugated ? 1u << 31 : 0),
                                        __double2loint(part));
            };
            o.re[i] = {upper.re, lower.re};
            o.im[i] = {signed_part(upper.im), signed_part(lower.im)};
        }
        return o;
    }

    DEVICE void add(const Operands &o)
    {
#pragma unroll
        for (int turn = 0; turn < 2 * DOWN * ACROSS; turn++) {
            const bool is_real = turn < DOWN * ACROSS;
            const int i = turn / ACROSS % DOWN, j = turn % ACROSS;
            multiply_add(re[i][j], is_real ? o.re[i] : o.im[i], is_real ? o.b[j].re : -o.b[j].im);
            multiply_add(im[i][j], is_real ? o.re[i] : o.im[i], is_real ? o.b[j].im : o.b[j].re);
        }
    }

    template <class Visit>
    DEVICE void visit(Visit each)
    {
#pragma unroll
        for (int turn = 0; turn < 2 * ACROSS * DOWN; turn++) {
            const int j = turn / DOWN, i = turn % DOWN;
            const int column = left() + 2 * (threadIdx.x % 4) + j / 2 * 8 + j % 2;
            const double2 real = re[i][j / 2][j % 2], imaginary = im[i][j / 2][j % 2];
            each(top() + 16 * i, column, Element{real.x, imaginary.x});
            each(top() + 16 * i + 8, column, Element{real.y, imaginary.y});
        }
    }
};

// Any type on any card. The threads form a square of 16, and read 16 bytes at a time.
template <class T>
struct PlainProduct {
    using Element = T;
    static constexpr int SIDE = 16, PACKED = 16 / sizeof(T);
    static constexpr int DOWN = sizeof(T) == 4 ? 8 : 4, ACROSS = sizeof(T) == 16 ? 4 : 8;
    static constexpr int ROWS = SIDE * DOWN, COLUMNS = SIDE * ACROSS;
    static constexpr int DEPTH = sizeof(T) == 16 ? 4 : 8, THREADS = SIDE * SIDE, BLOCKS = 2;
    static constexpr int A_LD = ROWS, B_LD = DEPTH + PACKED;

    struct alignas(16) Pack {
        T at[PACKED];
    };

    struct Operands {
        const T *a, *b;
        bool conjugated;
    };

    T sums[DOWN][ACROSS];

    static DEVICE int row(int i)
    {
        return (i / PACKED * SIDE + threadIdx.x % SIDE) * PACKED + i % PACKED;
    }

    static DEVICE int column(int j)
    {
        return j * SIDE + threadIdx.x / SIDE;
    }

    static DEVICE Operands load(const T *a, const T *b, int half, bool conjugated)
    {
        return {a + half * DEPTH / 2 * A_LD, b + half * DEPTH / 2, conjugated};
    }

    DEVICE void add(const Operands &o)
    {
#pragma unroll
        for (int first = 0; first < DEPTH / 2; first += PACKED) {
            T a[PACKED][DOWN];
#pragma unroll
            for (int turn = 0; turn < DOWN; turn++) {
                const int k = turn % PACKED, top = turn - k;
                const Pack pack =
                    reinterpret_cast<const Pack &>(o.a[(first + k) * A_LD + row(top)]);
#pragma unroll
                for (int i = 0; i < PACKED; i++)
                    a[k][top + i] = o.conjugated ? conjugate(pack.at[i]) : pack.at[i];
            }
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                const Pack b = reinterpret_cast<const Pack &>(o.b[column(j) * B_LD + first]);
#pragma unroll
                for (int turn = 0; turn < PACKED * DOWN; turn++) {
                    const int k = turn / DOWN, i = turn % DOWN;
                    sums[i][j] = subtract_product(sums[i][j], a[k][i] * Real<T>(-1), b.at[k]);
                }
            }
        }
    }

    template <class Visit>
    DEVICE void visit(Visit each)
    {
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
#pragma unroll
            for (int i = 0; i < DOWN; i++)
                each(row(i), column(j), sums[i][j]);
        }
    }
};
