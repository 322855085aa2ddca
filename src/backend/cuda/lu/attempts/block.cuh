// The screen of a block that carries the probes through its elimination, beside one right-hand
// side.
#pragma once

#include "backend/cuda/blas/warp_product.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/lu/attempts/sizes.h"
#include "backend/cuda/lu/chip.cuh"
#include "backend/cuda/lu/kernels.h"

template <class T>
struct RowNote {
    Real<T> size;
    uint32_t seed;
};

template <class T>
struct RowNotes {
    RowNote<T> *first;
    int step;

    DEVICE RowNote<T> &operator[](int i) const
    {
        return first[i * step];
    }
};

// Leaves the range of the rows' sizes in `shared_range`. The chip has `columns` of A, and the rest
// of this thread's row has the size `beyond`.
template <class T>
DEVICE void weigh_and_scale(const Chip<T> &chip, int columns, Real<T> beyond, RowNotes<T> notes,
                            unsigned (&shared_range)[2])
{
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        Real<T> size = beyond;
#pragma unroll 8
        for (int j = 0; j < columns; j++)
            size += rough_modulus(chip.a(i, j));
        atomicMin(&shared_range[0], high_bits(size));
        atomicMax(&shared_range[1], high_bits(size));
        uint32_t seed = seed_of_row(i, size, chip.a(i, 0));
        notes[i] = {size, seed};
#pragma unroll 1
        for (int j = 1; j < chip.nrhs; j++)
            chip.b(i, j) = next_probe_entry<T>(seed, size);
    }
    __syncthreads();
    if (!SizeRange<T>{shared_range[0], shared_range[1]}.is_uneven())
        return;
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        const Real<T> scale = rule_unit(IS_SINGLE<T>, notes[i].size);
#pragma unroll 4
        for (int j = 0; j < columns + chip.nrhs; j++)
            chip.a(i, j) = chip.a(i, j) * scale;
    }
    __syncthreads();
}

// Each warp finds the norm of x for itself.
template <class T>
DEVICE Real<T> weigh_answers(const Chip<T> &chip, Real<T> least_size, Tally<T> &tally)
{
    unsigned norm = 0, response = 0, inverse = 0;
#pragma unroll 1
    for (int i = lane_of_warp(); i < chip.n; i += WARP) {
        norm = max(norm, high_bits(rough_modulus(chip.b(i, 0))));
        inverse = max(inverse, high_bits(chip.inverses[i]));
#pragma unroll
        for (int j = 1; j <= LU_BLOCK_PROBES(IS_SINGLE<T>); j++)
            response = max(response, high_bits(chip.b(i, j)));
    }
    tally.add_response(from_high_bits<Real<T>>(response));
    tally.add_response(from_high_bits<Real<T>>(inverse) * least_size);
    return norm_of_bits<Real<T>>(warp_largest(norm));
}

template <class T>
DEVICE void weigh_residuals(const Chip<T> &chip, const System<T> &s, RowNotes<T> notes,
                            Real<T> norm_x, Tally<T> &tally)
{
    using W = Wide<T>;
    using Product = WarpProduct<T, 1, 1>;
    constexpr int STEPS = 8;
    const int n = chip.n;
#pragma unroll 1
    for (int top = warp_of_block() * Product::ROWS; top < n;
         top += warps_of_block() * Product::ROWS) {
        const int upper = top + lane_of_warp() / 4;
        const T given[] = {s.b(min(upper, n - 1), 0), s.b(min(upper + 8, n - 1), 0)};
        Product product;
        product.template add<STEPS>(s.a.at(top, 0), View<T>{chip.b.data, 1, chip.b.ld}, n - top,
                                    chip.nrhs, n, 0, 4 * STEPS);
        product.visit([&](int i, int j, W sum) {
            if (top + i >= n || j >= chip.nrhs)
                return;
            auto [size, seed] = notes[top + i];
            T side = pick(i < 8, given[0], given[1]);
#pragma unroll 1
            for (int probe = 0; probe < j; probe++)
                side = next_probe_entry<T>(seed, size);
            const W residual = convert<W>(side) + sum * -1.0;
            if (j == 0)
                tally.add_residual(residual, convert<W>(side), size, norm_x);
            else
                tally.add_defect(size_times(residual, rough_reciprocal(size)));
        });
    }
}

template <int THREADS, class T>
DEVICE void screen_and_deliver(const work &w, const Chip<T> &chip, RowNotes<T> notes,
                               const unsigned (&shared_range)[2])
{
    // Worked out again, so that its pointers take no registers in between.
    const System<T> s(w, opaque(blockIdx.x));
    const SizeRange<T> range = {shared_range[0], shared_range[1]};
    Tally<T> tally;
    const Real<T> norm_x = weigh_answers(chip, range.least_scaled(), tally);
    if (w.batch.check)
        weigh_residuals(chip, s, notes, norm_x, tally);
    tally.template merge_block<THREADS / WARP>();
    const Screening<T> screening(w.batch, chip.n, chip.nrhs - 1,
                                 range.is_safe() && isfinite(norm_x) && isfinite(tally.response),
                                 tally.total());
    if (screening.passes)
        for_each_element(chip.n, 1, [&](int i, int j) { s.x(i, j) = chip.b(i, j); });
    if (threadIdx.x == 0)
        screening.report(s.verdicts, s.place);
}
