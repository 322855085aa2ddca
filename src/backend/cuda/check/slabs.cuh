// The end of an attempt whose block holds the factors in shared memory: any number of right-hand
// sides, and the screen. Each warp solves a slab of 8 columns at a time, and forms its residuals on
// the tensor cores while the cache still has A. Warps that have no slab share in those.
//
// A method's M has matrix(), which is op(A) if is_whole(), and else the lower triangle of a
// Hermitian A; solve(slab); and for row i: scale(i), by which it was multiplied, and side_place(i),
// where it goes in a slab. Rows past n keep their places.
#pragma once

#include "backend/cuda/check/column.cuh"

// What a block learns of its system.
struct Findings {
    unsigned least_size, greatest_size;
    unsigned greatest_inverse; // of a pivot
    float asymmetry;
    evidence seen;
    int is_unsound;

    DEVICE void clear()
    {
        if (threadIdx.x == 0)
            *this = {~0u};
    }

    DEVICE void reject()
    {
        atomicOr(&is_unsound, 1);
    }

    template <class T>
    DEVICE void add_inverse(T inverse)
    {
        atomicMax(&greatest_inverse, high_bits(inverse));
        if (is_zero(inverse))
            reject();
    }
};

// RUN squares of B or of A are loaded at once.
template <class T, int RUN = 4>
class Slabs
{
    using Piece = Fragment<T>;

    const Batch<T> &batch;
    const int64_t system;
    const int n, held;
    T *const memory;
    RowMark<T> *const marks;
    Findings &found;

    template <class M>
    DEVICE void fill(const M &m, T *answers, const Column<T> &column) const
    {
#pragma unroll 1
        for (int first = 0; first < n; first += RUN * STRIP) {
            Pair<T> loaded[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++)
                loaded[k] = column.load(first + k * STRIP);
#pragma unroll
            for (int k = 0, top = first; k < RUN && top < n; k++, top += STRIP) {
                const Pair<T> sides = column.complete(loaded[k], marks + top);
#pragma unroll
                for (int s = 0; s < 2; s++) {
                    const int i = top + Piece::column(s);
                    answers[m.side_place(i)] = sides.at[s] * m.scale(i);
                }
            }
        }
    }

    // Subtracts the product of the answers and columns `first` to `end` of a row of A. Squares that
    // lie outside `left` to `right` have none of those in any lane. Column `real` has no imaginary
    // part.
    DEVICE void subtract_row(Sum<T> &sum, const T *own, Factors<T> row, int first, int end,
                             int left, int right, int real) const
    {
        const int64_t step = row.view.column_step;
        const T *element = &row.view(0, left + Piece::column(0));
        const unsigned length = max(end - first, 0);
#pragma unroll 1
        for (; left < right; left += RUN * STRIP) {
            Pair<T> loaded[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++, element += STRIP * step) {
                __builtin_assume(__isGlobal(element));
#pragma unroll
                for (int s = 0; s < 2; s++) {
                    const int j = left + k * STRIP + Piece::column(s);
                    loaded[k].at[s] = unsigned(j - first) < length ? element[s * step] : T{};
                }
            }
#pragma unroll
            for (int k = 0; k < RUN && left + k * STRIP < right; k++) {
#pragma unroll
                for (int s = 0; IS_COMPLEX<T> && s < 2; s++)
                    loaded[k].at[s] =
                        pick(left + k * STRIP + Piece::column(s) == real,
                             from_real<T>(real_part(loaded[k].at[s])), loaded[k].at[s]);
                sum.subtract(Piece::of_pair(own + left + k * STRIP),
                             Piece::of_elements(loaded[k].at[0], loaded[k].at[1], row.conjugated));
            }
        }
    }

    template <class M>
    DEVICE void weigh_square(const M &m, const T *own, const Column<T> &column, int top,
                             Real<T> norm, Tally<T> &tally) const
    {
        const Pair<T> loaded = column.load(top);
        const int i = top + Piece::row();
        const Factors<T> a = m.matrix();
        Sum<T> sum = {};
#pragma unroll 1
        for (int part = 0; part < (m.is_whole() ? 1 : 2); part++) {
            const bool is_mirrored = part == 1, is_lower = !m.is_whole() && !is_mirrored;
            subtract_row(sum, own,
                         {a.view.transposed_if(is_mirrored).at(i, 0), a.conjugated != is_mirrored},
                         is_mirrored ? i + 1 : 0,
                         i >= n     ? 0
                         : is_lower ? i + 1
                                    : n,
                         is_mirrored ? top : 0, is_lower ? top + STRIP : n, is_lower ? i : -1);
        }
        const Pair<T> given = column.complete(loaded, marks + top);
        const Piece sides = Piece::of_elements(given.at[0], given.at[1]), product = sum.total();
        column.add_residuals(tally, {{sides.at[0] + product.at[0], sides.at[1] + product.at[1]}},
                             sides, marks + top, norm);
    }

    DEVICE Real<T> norm_of(const T *own) const
    {
        unsigned bits = 0;
#pragma unroll 2
        for (int top = 0; top < n; top += STRIP) {
            const Pair<T> x = *reinterpret_cast<const Pair<T> *>(own + top);
            bits = max(bits,
                       max(high_bits(rough_modulus(x.at[0])), high_bits(rough_modulus(x.at[1]))));
        }
        return Column<T>::norm_of(bits);
    }

    // The squares from row `first` on, `step` rows apart.
    DEVICE void store(const T *own, int column, int first, int step) const
    {
        const View<T> x = batch.x.of(system).at(Piece::column(0), column);
#pragma unroll 2
        for (int top = first; top < n; top += step) {
            const Pair<T> answers = *reinterpret_cast<const Pair<T> *>(own + top);
#pragma unroll
            for (int s = 0; s < 2; s++) {
                if (top + Piece::column(s) < n)
                    x(top + s, 0) = answers.at[s];
            }
        }
    }

    template <class M>
    DEVICE void solve_all(const M &m, int slabs, bool weighs, bool stores) const
    {
        __shared__ float shares_of_squares[SLAB_MAX_THREADS / WARP][STRIP];
        const int warps = warps_of_block(), ld = int(slab_ld(n));
        // The blocks of a multiprocessor leave a lone slab to different schedulers.
        const int worker = (uniform_warp() + blockIdx.x / 3) & (warps - 1);
        evidence worst = {};
#pragma unroll 1
        for (int first = 0; first < slabs; first += held) {
            // So many places for slabs, each with the same number of warps.
            const int in_round = min(held, slabs - first), shift = WARP - __clz(in_round - 1);
            const int place = worker & ((1 << shift) - 1), share = worker >> shift;
            const int sharers = warps >> shift;
            const bool has_slab = place < in_round;
            const Column<T> column(batch, system, first + place);
            T *const answers = memory + (place * STRIP + Piece::row()) * ld;
            T *const own = answers + Piece::column(0);
            if (has_slab && share == 0) {
                fill(m, answers, column);
                __syncwarp();
                m.solve(own);
            }
            if (sharers > 1)
                __syncthreads();
            Tally<T> tally;
            const Real<T> norm = has_slab && weighs ? norm_of(own) : 0;
            if (!isfinite(norm))
                found.reject();
#pragma unroll 1
            for (int top = share * STRIP; has_slab && weighs && batch.check && top < n;
                 top += sharers * STRIP)
                weigh_square(m, own, column, top, norm, tally);
            if (has_slab && stores && column.index < batch.nrhs)
                store(own, column.index, share * STRIP, sharers * STRIP);
            float squares = Column<T>::sum_of(tally.residual);
            if (sharers > 1) {
                if (threadIdx.x % 4 == 0)
                    shares_of_squares[worker][Piece::row()] = squares;
                __syncthreads();
                squares = 0;
#pragma unroll 1
                for (int other = place; other < warps; other += 1 << shift)
                    squares += shares_of_squares[other][Piece::row()];
            }
            column.add_evidence(worst, norm, squares, tally.backward_error);
            __syncwarp();
        }
        if (!weighs)
            return;
        keep_larger(found.seen.response, worst.response);
        keep_larger(found.seen.defect, worst.defect);
        keep_larger(found.seen.backward_error, worst.backward_error);
        keep_larger(found.seen.residual, worst.residual);
    }

  public:
    // `free` is where the method's shared memory ends. A barrier must follow.
    DEVICE Slabs(const Batch<T> &work, int slabs_held, void *free, Findings &findings)
        : batch(work), system(blockIdx.x), n(work.n), held(slabs_held),
          memory(static_cast<T *>(free)),
          marks(reinterpret_cast<RowMark<T> *>(memory + held * int(slab_ld(n)) * STRIP)),
          found(findings)
    {
        found.clear();
        if (n + threadIdx.x < padded(n))
            marks[n + threadIdx.x] = RowMark<T>::none();
    }

    DEVICE Real<T> size_of(int i) const
    {
        return marks[i].size();
    }

    DEVICE SizeRange<T> sizes() const
    {
        return {found.least_size, found.greatest_size};
    }

    // By a whole warp, whose lanes each give their share of the size of a fragment's row i.
    DEVICE void note_rows(int i, Real<T> share, T first) const
    {
        const Real<T> size =
            reduce_lanes<4>(share, [](Real<T> one, Real<T> other) { return one + other; });
        const unsigned least = ~warp_largest(i < n ? ~high_bits(size) : 0);
        const unsigned greatest = warp_largest(i < n ? high_bits(size) : 0);
        if (threadIdx.x % 4 == 0 && i < n)
            marks[i] = RowMark<T>::of(i, size, first);
        if (threadIdx.x % WARP == 0) {
            atomicMin(&found.least_size, least);
            atomicMax(&found.greatest_size, greatest);
        }
    }

    // Measures the rows that element(i, j) gives. It ends with a barrier.
    template <class Element>
    DEVICE void weigh_rows(Element element) const
    {
#pragma unroll 1
        for (int top = uniform_warp() * STRIP; top < n; top += warps_of_block() * STRIP) {
            const int i = min(top + Piece::row(), n - 1);
            Real<T> size = 0;
#pragma unroll 8
            for (int left = 0; left < n; left += 4) {
                const int j = left + threadIdx.x % 4;
                size += rough_modulus(element(i, min(j, n - 1))) * (j < n);
            }
            note_rows(top + Piece::row(), size, element(i, 0));
        }
        __syncthreads();
    }

    // Returns whether the system has passed. X is written on the way, unless it is B: that the
    // solver would still need, so then all is solved again after the verdict.
    template <class M>
    DEVICE bool run(const M &m, Real<T> least_size) const
    {
        const int slabs = int(slab_count(sizeof(T), IS_SINGLE<T>, batch.nrhs, batch.check));
        const bool is_in_place =
            batch.nrhs > 0 && !batch.inverts && batch.x.of(system).data == batch.b.of(system).data;
#pragma unroll 1
        for (bool is_judged = false;; is_judged = true) {
            solve_all(m, slabs, !is_judged, is_judged || !is_in_place);
            if (is_judged)
                return true;
            __syncthreads();
            evidence seen = found.seen;
            const Real<T> inverse = from_high_bits<Real<T>>(found.greatest_inverse);
            seen.response = larger_size(seen.response, float(inverse * least_size));
            const bool is_sound = !found.is_unsound && isfinite(inverse) &&
                                  (!batch.has_a || sizes().is_safe()) &&
                                  is_symmetric_enough<T>(batch, n, batch.nrhs, found.asymmetry);
            const Screening<T> screening(batch, n, slabs * STRIP - batch.nrhs, is_sound, seen);
            if (threadIdx.x == 0)
                screening.report(batch.verdicts, system, batch.pending);
            if (!screening.passes || !is_in_place)
                return screening.passes;
        }
    }
};

// `kernel` takes the batch, and how many slabs its block holds.
template <class T>
cudaError_t launch_slabs(void (*kernel)(Batch<T>, int), const work &w)
{
    launch shape = binding(grid_of(w.batch.count, w.tiling.threads));
    shape.shared_bytes = w.tiling.shared_bytes;
    return launch_kernel(kernel, w.launcher, shape, Batch<T>(w), w.tiling.width);
}
