// The columns of a system that one thread holds, of n <= N rows and padded with zeros.
#pragma once

#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/runtime/batch.cuh"

// A thread reads lines that no other does, so it pays to move them in few wide words.
template <class T, int COUNT>
struct alignas(COUNT * sizeof(T) % 16 ? sizeof(T) : 16) Packed {
    T at[COUNT];

    static DEVICE bool fits(const T *data)
    {
        return alignof(Packed) > sizeof(T) && uintptr_t(data) % alignof(Packed) == 0;
    }
};

template <bool STORES, class T, int N>
DEVICE void move_vector(Packed<T, N> &own, const View<T> &memory, int n = N)
{
    auto move = [](auto &held, auto &far) { (STORES ? far : held) = STORES ? held : far; };
    if (n == N && Packed<T, N>::fits(memory.data) && memory.row_step == 1)
        return move(own, *reinterpret_cast<Packed<T, N> *>(memory.data));
#pragma unroll
    for (int i = 0; i < N; i++) {
        if (i < n)
            move(own.at[i], memory(i, 0));
    }
}

template <int N, class T>
DEVICE Packed<T, N> side_of_thread(const Batch<T> &batch, int64_t system, int n, int column)
{
    Packed<T, N> side;
#pragma unroll
    for (int i = 0; i < N; i++)
        side.at[i] = pick(batch.inverts && i == column, from_real<T>(1), T{});
    if (!batch.inverts)
        move_vector<false>(side, batch.b.of(system).at(0, column), n);
    return side;
}

// Keeps the worst column's measures. Returns whether x is finite.
template <class T, int N, class Matrix>
DEVICE bool weigh_residual(const Matrix &a, int n, const Real<T> (&sizes)[N], const T (&b)[N],
                           const T (&x)[N], Tally<T> &worst)
{
    using W = Wide<T>;
    unsigned norm_bits = 0;
#pragma unroll
    for (int j = 0; j < N; j++)
        norm_bits = max(norm_bits, high_bits(rough_modulus(x[j])));
    const Real<T> norm_x = norm_of_bits<Real<T>>(norm_bits);
    Tally<T> tally;
#pragma unroll
    for (int i = 0; i < N && i < n; i++) {
        W residual = convert<W>(b[i]);
#pragma unroll
        for (int j = 0; j < N; j++)
            residual = subtract_product(residual, convert<W>(a(i, j)), convert<W>(x[j]));
        tally.add_residual(residual, convert<W>(b[i]), sizes[i], norm_x);
    }
    worst.backward_error = larger_size(worst.backward_error, tally.backward_error);
    worst.residual = larger_size(worst.residual, tally.residual);
    return isfinite(norm_x);
}
