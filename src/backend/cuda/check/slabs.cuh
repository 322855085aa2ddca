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

    const Batch<T> &batch;
    const int64_t system;
    const int n, squares, held;
    T *const memory;
    uint32_t *const size_bits, *const seeds;
    Findings &found;

    DEVICE T side(const Sides<T> &b, int i, int column) const
    {
        if (column < batch.nrhs)
            return b(i, column);
        uint32_t seed = screen_seed(column - batch.nrhs, seeds[i]);
        return batch.check ? next_probe_entry<T>(seed, size_of(i)) : T{};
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
    DEVICE void weigh(const M &m, Tile<T> slab, const Sides<T> &b, int column) const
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
            const Piece given =
                Piece::of([&](int, int i) { return top + i < n ? side(b, top + i, column) : T{}; });
            const int row = min(top + Piece::row(), n - 1);
            auto subtract = [&](auto element) {
                return subtract_products<4>(
                    given, 0, squares,
                    [&](int k) {
                        return Piece::of([&](int, int j) { return answer(k * STRIP + j); });
                    },
                    [&](int k) {
                        return Piece::of([&](int, int j) {
                            return k * STRIP + j < n ? element(k * STRIP + j) : T{};
                        });
                    });
            };
            const Factors<T> whole = m.whole().at(row, 0);
            __builtin_assume(__isGlobal(whole.view.data));
            const Piece left = m.is_whole() ? subtract([&](int j) { return whole(0, j); })
                                            : subtract([&](int j) { return m.a(row, j); });
#pragma unroll
            for (int s = 0; s < 2; s++) {
                const int i = top + Piece::column(s);
                if (i < n && is_probe)
                    tally.add_defect(size_times(left.at[s], rough_reciprocal(size_of(i))));
                else if (i < n)
                    tally.add_residual(left.at[s], given.at[s], size_of(i), norm);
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
        const Sides<T> b = batch.sides(system);
#pragma unroll 1
        for (int index = worker; worker < held && index < slabs; index += held) {
            const int column = index * STRIP + Piece::row();
            for_rows([&](int i) {
                slab(m.side_place(i), Piece::row()) = i < n ? side(b, i, column) * m.scale(i) : T{};
            });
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
                size += j < n ? rough_modulus(element(i, j)) : 0;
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
