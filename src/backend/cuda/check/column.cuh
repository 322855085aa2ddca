// One column of a slab, as the four lanes of a fragment's row see it: a column of B or of the
// identity, or one of the probes that fill up the last slab.
#pragma once

#include "backend/cuda/blas/fragment.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/runtime/batch.cuh"

template <class T>
struct alignas(8) RowMark {
    uint32_t size_bits, seed;

    static DEVICE RowMark of(int i, Real<T> size, T first)
    {
        return {high_bits(size), seed_of_row(i, size, first)};
    }

    // For a row past n, where the probes are zero.
    static DEVICE RowMark none()
    {
        return {high_bits(Real<T>(1)), 0};
    }

    DEVICE Real<T> size() const
    {
        return from_high_bits<Real<T>>(size_bits);
    }
};

template <class T>
class Column
{
    using Piece = Fragment<T>;
    using Marks = Pair<RowMark<T>>;
    const T *b;
    int64_t step;
    int rows_of_b, row_of_one; // counted from this lane's first
    uint32_t leap;             // from a row's seed to this probe's; 0 for no probe
    bool has_probes;           // the slab has

    static DEVICE uint32_t leap_over(unsigned probes)
    {
        uint32_t leap = 1, power = 1;
        next_probe_entry<T>(power, 1);
#pragma unroll
        for (unsigned bit = 1; bit < 2 * STRIP; bit *= 2, power *= power)
            leap *= probes & bit ? power : 1;
        return leap;
    }

  public:
    int index;

    DEVICE Column(const Batch<T> &batch, int64_t system, int slab)
        : has_probes(batch.check && (slab + 1) * STRIP > batch.nrhs),
          index(slab * STRIP + Piece::row())
    {
        const View<T> sides = batch.b.of(system);
        const bool is_side = index < batch.nrhs;
        b = &sides(Piece::column(0), index);
        step = sides.row_step;
        rows_of_b = is_side && !batch.inverts ? batch.n - Piece::column(0) : 0;
        row_of_one = is_side && batch.inverts ? index - Piece::column(0) : -1;
        leap = batch.check && !is_side ? leap_over(index - batch.nrhs) : 0;
    }

    DEVICE bool is_probe() const
    {
        return leap != 0;
    }

    // What B or the identity has in this lane's two rows of the square from row `top` on. It is
    // apart from `complete`, so that several loads can be on their way at once.
    DEVICE Pair<T> load(int top) const
    {
        const T *const first = b + top * step;
        __builtin_assume(__isGlobal(first));
        auto unit = [&](int s) { return pick(top + s == row_of_one, from_real<T>(1), T{}); };
        return {
            {top < rows_of_b ? first[0] : unit(0), top + 1 < rows_of_b ? first[step] : unit(1)}};
    }

    // `marks` start at the square's first row.
    DEVICE Pair<T> complete(Pair<T> loaded, const RowMark<T> *marks) const
    {
        if (!has_probes)
            return loaded;
        const Marks own = *reinterpret_cast<const Marks *>(marks + Piece::column(0));
#pragma unroll
        for (int s = 0; s < 2; s++) {
            uint32_t seed = own.at[s].seed * leap;
            loaded.at[s] =
                pick(is_probe(), next_probe_entry<T>(seed, own.at[s].size()), loaded.at[s]);
        }
        return loaded;
    }

    // From the high bits of each lane's largest entry.
    static DEVICE Real<T> norm_of(unsigned bits)
    {
        return norm_of_bits<Real<T>>(
            reduce_lanes<4>(bits, [](unsigned one, unsigned other) { return max(one, other); }));
    }

    static DEVICE float sum_of(float share)
    {
        return reduce_lanes<4>(share, [](float one, float other) { return one + other; });
    }

    // Of one square. A probe's residuals are not relative to its answer.
    DEVICE void add_residuals(Tally<T> &tally, const Piece &residuals, const Piece &sides,
                              const RowMark<T> *marks, Real<T> norm) const
    {
        const Marks own = *reinterpret_cast<const Marks *>(marks + Piece::column(0));
#pragma unroll
        for (int s = 0; s < 2; s++)
            tally.add_residual(residuals.at[s], sides.at[s], own.at[s].size(),
                               is_probe() ? 1 : norm);
    }

    // `squares` is the sum of the tallies' residuals over the whole column.
    DEVICE void add_evidence(evidence &worst, Real<T> norm, float squares,
                             float backward_error) const
    {
        const float length = rough_root(squares);
        worst.response = larger_size(worst.response, is_probe() ? float(norm) : 0);
        worst.defect = larger_size(worst.defect, is_probe() ? length : 0);
        worst.residual = larger_size(worst.residual, is_probe() ? 0 : length);
        worst.backward_error = larger_size(worst.backward_error, is_probe() ? 0 : backward_error);
    }
};
