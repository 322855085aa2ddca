// The end of an attempt whose block holds the factors in shared memory: any number of right-hand
// sides, and the screen. Each warp solves a slab of 8 columns at a time, and forms its residuals on
// the tensor cores while the cache still has A. Probes fill up the last slab.
//
// A method's M has a(i, j), for op(A); whole(), which is the same as a view if is_whole();
// solve(slab); and for row i: scale(i), by which it was multiplied, side_place(i), where it goes in
// a slab, and answer_place(i), where x_i is at the end. Rows past n keep their places.
#pragma once

#include "backend/cuda/blas/fragment.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/runtime/batch.cuh"

// What a block learns of its system. Sizes merge by their bits, so their order does not matter.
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

    static DEVICE void keep_larger(float &worst, float size)
    {
        const unsigned bits = warp_largest(high_bits(size));
        if (threadIdx.x % WARP == 0)
            atomicMax(reinterpret_cast<unsigned *>(&worst), bits);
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

template <class T>
class Slabs
{
    using W = Wide<T>;
    using Piece = Fragment<T>;
    static constexpr int RUN = 4; // squares that are loaded at once

    const Batch<T> &batch;
    const int64_t system;
    const int n, squares, held;
    T *const memory;
    uint32_t *const size_bits, *const seeds;
    Findings &found;

    // Loads that stand behind a branch would wait for each other. So every lane loads something,
    // and then chooses.
    DEVICE T load_side(const View<T> &b, int i, int column) const
    {
        return b(min(i, n - 1), min(column, max(batch.nrhs - 1, 0)));
    }

    DEVICE T side(T loaded, int i, int column) const
    {
        const int row = min(i, n - 1);
        uint32_t seed = screen_seed(column - batch.nrhs, seeds[row]);
        const T probe =
            batch.check && column >= batch.nrhs ? next_probe_entry<T>(seed, size_of(row)) : T{};
        const T given = pick(batch.inverts, pick(i == column, from_real<T>(1), T{}), loaded);
        return pick(i < n, pick(column < batch.nrhs, given, probe), T{});
    }

    // Where there is no B, an element of A stands in for each.
    DEVICE View<T> sides_to_load() const
    {
        if (batch.nrhs > 0 && !batch.inverts)
            return batch.b.of(system);
        return {batch.a.of(system).data, 0, 0};
    }

    template <class M>
    DEVICE void fill(const M &m, Tile<T> slab, const View<T> &b, int column) const
    {
#pragma unroll 1
        for (int first = 0; first < squares; first += RUN) {
            auto row_of = [&](int k) { return (first + k / 2) * STRIP + Piece::column(k % 2); };
            T loaded[2 * RUN];
#pragma unroll
            for (int k = 0; k < 2 * RUN; k++)
                loaded[k] = load_side(b, row_of(k), column);
#pragma unroll
            for (int k = 0; k < 2 * RUN && first + k / 2 < squares; k++) {
                const int i = row_of(k);
                slab(m.side_place(i), Piece::row()) =
                    side(loaded[k], i, column) * m.scale(min(i, n - 1));
            }
        }
    }

    // Minus the product of the answers and a row of A, whose element(j) it is given. The answers
    // are zero past n.
    template <class Answer, class Element>
    DEVICE Piece minus_products(Answer answer, Element element) const
    {
        Piece sums[2][1] = {};
#pragma unroll 1
        for (int first = 0; first < squares; first += RUN) {
            Piece loaded[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++)
                loaded[k] = Piece::of(
                    [&](int, int j) { return element(min((first + k) * STRIP + j, n - 1)); });
#pragma unroll
            for (int k = 0; k < RUN; k++) {
                const int left = min(first + k, squares - 1) * STRIP;
                const Piece x[] = {Piece::of(
                    [&](int, int j) { return pick(first + k < squares, answer(left + j), T{}); })};
                subtract_half(sums[0], x, loaded[k], 0);
                subtract_half(sums[1], x, loaded[k], 1);
            }
        }
        return {{sums[0][0].at[0] + sums[1][0].at[0], sums[0][0].at[1] + sums[1][0].at[1]}};
    }

    // Calls each(i) for this lane's rows of its column.
    template <class Visit>
    DEVICE void for_rows(Visit each) const
    {
#pragma unroll 2
        for (int top = 0; top < n; top += STRIP) {
            each(top + Piece::column(0));
            each(top + Piece::column(1));
        }
    }

    template <class M>
    DEVICE void weigh(const M &m, Tile<T> slab, const View<T> &b, int column) const
    {
        const bool is_probe = column >= batch.nrhs;
        auto answer = [&](int i) { return slab(m.answer_place(i), Piece::row()); };
        unsigned bits = 0;
        for_rows([&](int i) { bits = max(bits, high_bits(rough_modulus(answer(i)))); });
        const Real<T> norm = norm_of_bits<Real<T>>(
            reduce_lanes<4>(bits, [](unsigned one, unsigned other) { return max(one, other); }));
        if (!isfinite(norm))
            found.reject();
        if (!batch.check)
            return;
        Tally<T> tally;
        tally.add_response(is_probe ? norm : 0);
#pragma unroll 1
        for (int top = 0; top < n; top += STRIP) {
            const T loaded[] = {load_side(b, top + Piece::column(0), column),
                                load_side(b, top + Piece::column(1), column)};
            const int row = min(top + Piece::row(), n - 1);
            const Factors<T> whole = m.whole().at(row, 0);
            __builtin_assume(__isGlobal(whole.view.data));
            const Piece sums =
                m.is_whole()
                    ? minus_products(
                          answer,
                          [&](int j) { return conjugate_if(whole.conjugated, whole.view(0, j)); })
                    : minus_products(answer, [&](int j) { return m.a(row, j); });
#pragma unroll
            for (int s = 0; s < 2; s++) {
                const int i = top + Piece::column(s);
                const W given = convert<W>(side(loaded[s], i, column)), left = given + sums.at[s];
                if (i < n && is_probe)
                    tally.add_defect(size_times(left, rough_reciprocal(size_of(i))));
                else if (i < n)
                    tally.add_residual(left, given, size_of(i), norm);
            }
        }
        tally.template merge_lanes<4>();
        const evidence seen = tally.total();
        found.keep_larger(found.seen.response, seen.response);
        found.keep_larger(found.seen.defect, seen.defect);
        found.keep_larger(found.seen.backward_error, seen.backward_error);
        found.keep_larger(found.seen.residual, seen.residual);
    }

    template <class M>
    DEVICE void solve_all(const M &m, int64_t slabs, bool weighs, bool stores) const
    {
        // The blocks of a multiprocessor leave a lone slab to different schedulers.
        const int worker = (uniform_warp() + blockIdx.x / 3) % warps_of_block();
        const Tile<T> slab = {memory + worker * int(slab_ld(n)) * STRIP, int(slab_ld(n))};
        const View<T> b = sides_to_load();
#pragma unroll 1
        for (int index = worker; worker < held && index < slabs; index += held) {
            const int column = index * STRIP + Piece::row();
            fill(m, slab, b, column);
            __syncwarp();
            m.solve(slab);
            __syncwarp();
            if (weighs)
                weigh(m, slab, b, column);
            if (stores && column < batch.nrhs) {
                const View<T> x = batch.x.of(system);
                for_rows([&](int i) {
                    if (i < n)
                        x(i, column) = slab(m.answer_place(i), Piece::row());
                });
            }
            __syncwarp();
        }
    }

  public:
    // `free` is where the method's shared memory ends. A barrier must follow.
    DEVICE Slabs(const Batch<T> &work, int slabs_held, void *free, Findings &findings)
        : batch(work), system(blockIdx.x), n(work.n), squares(padded(n) / STRIP), held(slabs_held),
          memory(static_cast<T *>(free)),
          size_bits(reinterpret_cast<uint32_t *>(memory + held * slab_ld(n) * STRIP)),
          seeds(size_bits + padded(n)), found(findings)
    {
        found.clear();
    }

    DEVICE Real<T> size_of(int i) const
    {
        return from_high_bits<Real<T>>(size_bits[i]);
    }

    DEVICE SizeRange<T> sizes() const
    {
        return {found.least_size, found.greatest_size};
    }

    DEVICE void note_row(int i, Real<T> size, T first) const
    {
        size_bits[i] = high_bits(size);
        seeds[i] = seed_of_row(i, size, first);
        atomicMin(&found.least_size, high_bits(size));
        atomicMax(&found.greatest_size, high_bits(size));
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
            size = reduce_lanes<4>(size, [](Real<T> one, Real<T> other) { return one + other; });
            if (threadIdx.x % 4 == 0 && top + Piece::row() < n)
                note_row(i, size, element(i, 0));
        }
        __syncthreads();
    }

    // Returns whether the system has passed. X is written on the way, unless it is B: that the
    // solver would still need, so then all is solved again after the verdict.
    template <class M>
    DEVICE bool run(const M &m, Real<T> least_size) const
    {
        const int64_t slabs = slab_count(sizeof(T), IS_SINGLE<T>, batch.nrhs, batch.check);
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
            const Screening<T> screening(batch, n, int(slabs * STRIP - batch.nrhs), is_sound, seen);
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
