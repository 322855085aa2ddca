// The attempt for n = 17 to 32 in double precision, where B and the probes fit in one slab. A warp
// holds the triangle as fragments in its registers, and factors it as L D L^H on the tensor cores.
// The slab is one more row of squares. The pipe for double precision bounds it.
//
// It factors the conjugate of A, for which the slab's rows are the columns of B as they are.
#include "backend/cuda/check/column.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/squares.cuh"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

template <class T, int S>
struct alignas(16) Store {
    T a[S][S][SQUARE];
    T l[S * (S + 1) / 2][SQUARE]; // with D on the diagonal
    RowMark<T> marks[WARP];
};

template <class T, int S>
class Attempt
{
    using Piece = Fragment<T>;

    const Batch<T> &batch;
    Store<T, S> &store;
    const Squares<T> l;
    const int n;
    const bool is_column_major;
    const Column<T> column;
    Piece a[S][S], sides[S], answers[S];
    SizeRange<T> range;
    float asymmetry = 0;
    unsigned inverse_bits = 0; // of the largest inverse of a pivot

    // A fragment's rows are the contiguous lines of A. Only its last squares reach past n.
    template <bool IS_ALIGNED, class Has>
    DEVICE void load(Has has)
    {
        const View<T> lines = batch.a.of(blockIdx.x).transposed_if(is_column_major);
#pragma unroll
        for (int i = 0; i < S; i++) {
            const int line = i * STRIP + Piece::row();
            const T *const first = &lines(line, 0) + Piece::column(0);
            __builtin_assume(__isGlobal(first));
#pragma unroll
            for (int j = 0; j < S; j++) {
                auto is_given = [&](int s) {
                    const int along = j * STRIP + Piece::column(s);
                    return (i < S - 1 || line < n) && (j < S - 1 || along < n) && has(line, along);
                };
                if constexpr (IS_ALIGNED)
                    a[i][j] = is_given(0) ? Piece::of_pair(first + j * STRIP, !is_column_major)
                                          : Piece{{T{}, T{}}};
                else
                    a[i][j] = Piece::of_elements(is_given(0) ? first[j * STRIP] : T{},
                                                 is_given(1) ? first[j * STRIP + 1] : T{},
                                                 !is_column_major);
            }
        }
    }

    DEVICE void hold_a() const
    {
#pragma unroll
        for (int k = 0; k < S * S; k++)
            l.put(store.a[k / S][k % S], a[k / S][k % S]);
        __syncwarp();
    }

    DEVICE void take_triangle()
    {
        const int sign = (batch.a_triangle == GPUSOLVE_LOWER) == is_column_major ? 1 : -1;
        load<false>([&](int line, int along) { return sign * (along - line) >= 0; });
        hold_a();
#pragma unroll
        for (int k = 0; k < S * S; k++) {
            const int i = k / S, j = k % S;
            const Piece mirror = l.get_transposed(store.a[j][i], true);
#pragma unroll
            for (int s = 0; s < 2; s++) {
                T &own = a[i][j].at[s];
                own = pick(i == j && Piece::row() == Piece::column(s), from_real<T>(real_part(own)),
                           own + mirror.at[s]);
            }
        }
        __syncwarp();
    }

    DEVICE void take_matrix()
    {
        const View<T> lines = batch.a.of(blockIdx.x).transposed_if(is_column_major);
        auto all = [](int, int) { return true; };
        if (batch.a_triangle != GPUSOLVE_WHOLE)
            take_triangle();
        else if (!IS_COMPLEX<T> &&
                 (uintptr_t(lines.data) / sizeof(T) | lines.row_step | n) % 2 == 0)
            load<true>(all);
        else
            load<false>(all);
        hold_a();
    }

    DEVICE T held(int i, int j) const
    {
        return store.a[i / STRIP][j / STRIP][l.place(i % STRIP, j % STRIP)];
    }

    DEVICE void weigh_asymmetry()
    {
        bool differs = false;
#pragma unroll
        for (int k = 0; k < S * S; k++) {
            const int i = k / S, j = k % S;
            if (j > i)
                continue;
            const Piece mirror = l.get_transposed(store.a[j][i], true);
            differs |= !(mirror.at[0] == a[i][j].at[0]) | !(mirror.at[1] == a[i][j].at[1]);
        }
        if (!__any_sync(ALL_LANES, differs))
            return;
        const int i = min(int(threadIdx.x), n - 1);
        const double weight = rough_inverse_root(fabs(real_part(held(i, i))));
#pragma unroll 2
        for (int j = 0; j < n; j++)
            asymmetry = larger_size(
                asymmetry, asymmetry_of(held(i, j), held(j, i), weight, shuffle(weight, j)));
        asymmetry = __uint_as_float(warp_largest(high_bits(asymmetry)));
    }

    // The products sum each row's four lanes, and leave row 8 t + g to lane 4 g + t.
    DEVICE void mark_rows()
    {
        double sizes[2] = {};
#pragma unroll
        for (int i = 0; i < S; i++) {
            double share = rough_modulus(a[i][0].at[0]) + rough_modulus(a[i][0].at[1]);
#pragma unroll
            for (int j = 1; j < S; j++)
                share += rough_modulus(a[i][j].at[0]) + rough_modulus(a[i][j].at[1]);
            multiply_add(sizes, share, Piece::row() == 2 * i ? 1 : 0);
        }
        const int i = threadIdx.x % 4 * STRIP + Piece::row();
        if (i < n)
            range.add(sizes[0]);
        range = {~warp_largest(~range.least), warp_largest(range.most)};
        store.marks[i] =
            i < n ? RowMark<T>::of(i, sizes[0], held(min(i, n - 1), 0)) : RowMark<T>::none();
        __syncwarp();
    }

    // Calls each(rows) for the slab and the squares of column j from row `first` on, by twos.
    template <class Visit>
    DEVICE void for_pairs(int first, int j, Visit each)
    {
        auto of_row = [&](int i) -> Piece & { return i < S ? a[i][j] : answers[j]; };
#pragma unroll
        for (int i = 0; i <= S; i++) {
            if (i < first || (i - first) % 2)
                continue;
            if (i < S) {
                Piece rows[] = {of_row(i), of_row(i + 1)};
                each(rows);
                of_row(i) = rows[0];
                of_row(i + 1) = rows[1];
            } else {
                Piece rows[] = {of_row(i)};
                each(rows);
                of_row(i) = rows[0];
            }
        }
    }

    DEVICE void eliminate()
    {
#pragma unroll
        for (int j = 0; j < S; j++) {
            eliminate_corner<false>(a[j][j], [&](int k, const Piece &y) {
                for_pairs(j + 1, j, [&](auto &rows) { subtract_half(rows, rows, y, k % 2); });
            });
            double inverses[2];
            Piece corner;
#pragma unroll
            for (int s = 0; s < 2; s++) {
                const double pivot = pivot_of_column(a[j][j], s);
                const bool counts = j < S - 1 || j * STRIP + Piece::column(s) < n;
                inverses[s] = counts ? quick_reciprocal(pivot) : 0;
                // That of a pivot that is not positive then exceeds infinity's.
                inverse_bits = max(inverse_bits, unsigned(__double2hiint(inverses[s])));
                corner.at[s] = pick(Piece::row() == Piece::column(s), a[j][j].at[s],
                                    a[j][j].at[s] * inverses[s]);
            }
            auto divided = [&](const Piece &c) {
                return Piece{{c.at[0] * inverses[0], c.at[1] * inverses[1]}};
            };
            l.put(l(j, j), corner);
#pragma unroll
            for (int later = j + 1; later < S; later++) {
                const Piece y = divided(a[later][j]);
                l.put(l(later, j), y);
#pragma unroll
                for (int k = 2 * later; k < 2 * (S + 1); k++) {
                    const int i = k / 2;
                    subtract_half(i < S ? a[i][later] : answers[later],
                                  i < S ? a[i][j] : answers[j],
                                  {{conjugate(y.at[0]), conjugate(y.at[1])}}, k % 2);
                }
            }
            answers[j] = divided(answers[j]);
        }
        __syncwarp();
    }

    DEVICE void substitute()
    {
#pragma unroll
        for (int k = S - 1; k >= 0; k--) {
            Piece solved[] = {answers[k]};
            solve_unit_corner<false>(solved, l.get_transposed(l(k, k)));
            answers[k] = solved[0];
#pragma unroll
            for (int i = k - 1; i >= 0; i--) {
                const Piece y = l.get_transposed(l(k, i));
                subtract_half(answers[i], answers[k], y, 0);
                subtract_half(answers[i], answers[k], y, 1);
            }
        }
    }

    DEVICE evidence weigh(double norm) const
    {
        // Where this lane's elements of a square of A are held.
        const int first = is_column_major ? l.turned : l.own;
        const int second = first ^ (is_column_major ? STRIP : 1);
        const int down = is_column_major ? SQUARE : S * SQUARE, right = (S + 1) * SQUARE - down;
        Piece residuals[S];
#pragma unroll
        for (int i = 0; i < S; i++)
            residuals[i] = sides[i];
#pragma unroll
        for (int k = 0; k < S * S; k++) {
            const int i = k % S, j = k / S;
            const T *const square = store.a[0][0] + i * down + j * right;
            const Piece y = Piece::of_elements(square[first], square[second], !is_column_major);
            subtract_half(residuals[i], answers[j], y, 0);
            subtract_half(residuals[i], answers[j], y, 1);
        }
        Tally<T> tally;
#pragma unroll
        for (int i = 0; i < S; i++)
            column.add_residuals(tally, residuals[i], sides[i], store.marks + i * STRIP, norm);
        evidence own = {};
        column.add_evidence(own, norm, Column<T>::sum_of(tally.residual), tally.backward_error);
        return worst_of_warp(own);
    }

    DEVICE void deliver() const
    {
        const View<T> x = batch.x.of(blockIdx.x).at(Piece::column(0), column.index);
#pragma unroll
        for (int k = 0; k < 2 * S; k++) {
            const int top = k / 2 * STRIP;
            if (column.index < batch.nrhs && (k / 2 < S - 1 || top + Piece::column(k % 2) < n))
                x(top + k % 2, 0) = answers[k / 2].at[k % 2];
        }
    }

    DEVICE void keep() const
    {
        const Factors<T> kept = lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle);
        const int i = min(int(threadIdx.x), n - 1);
        const double own_root = sqrt(real_part(l.element(i, i)));
#pragma unroll 2
        for (int j = 0; j < n; j++) {
            const double root = shuffle(own_root, j);
            if (i >= j && threadIdx.x < n)
                kept.view(i, j) = i == j ? from_real<T>(root)
                                         : conjugate_if(!kept.conjugated, l.element(i, j) * root);
        }
    }

    DEVICE void write_logdet() const
    {
        const int i = threadIdx.x;
        const double sum = reduce_lanes(i < n ? log(real_part(l.element(i, i))) : 0, Plus{});
        if (i == 0)
            rule_report_logdet(TYPE_OF<T>, {1, 0, sum}, batch.verdicts, blockIdx.x);
    }

  public:
    DEVICE Attempt(const Batch<T> &work, Store<T, S> &memory)
        : batch(work), store(memory), l(memory.l[0]), n(work.n),
          is_column_major(work.a.first.row_step == 1), column(work, blockIdx.x, 0)
    {
        __builtin_assume(n > (S - 1) * STRIP && n <= S * STRIP && threadIdx.x < WARP);
    }

    DEVICE void run()
    {
        Pair<T> loaded[S];
#pragma unroll
        for (int i = 0; i < S; i++)
            loaded[i] = column.load(i * STRIP);
        take_matrix();
        weigh_asymmetry();
        mark_rows();
#pragma unroll
        for (int i = 0; i < S; i++) {
            const Pair<T> given = column.complete(loaded[i], store.marks + i * STRIP);
            answers[i] = sides[i] = Piece::of_elements(given.at[0], given.at[1]);
        }
        eliminate();
        substitute();
        unsigned bits = 0;
#pragma unroll
        for (int k = 0; k < 2 * S; k++)
            bits = max(bits, high_bits(rough_modulus(answers[k / 2].at[k % 2])));
        const double norm = Column<T>::norm_of(bits);
        const double inverse = __hiloint2double(warp_largest(inverse_bits), 0);
        evidence seen = batch.check ? weigh(norm) : evidence{0, 0, 0, 0, 0};
        seen.response = larger_size(seen.response, float(inverse * range.least_size()));
        const bool is_sound = __all_sync(ALL_LANES, isfinite(norm)) && inverse > 0 &&
                              isfinite(inverse) && range.is_safe() &&
                              is_symmetric_enough<T>(batch, n, batch.nrhs, asymmetry);
        const Screening<T> screening(batch, n, STRIP - batch.nrhs, is_sound, seen);
        if (threadIdx.x == 0)
            screening.report(batch.verdicts, blockIdx.x, batch.pending);
        if (!screening.passes)
            return;
        deliver();
        if (batch.keeps_factors)
            keep();
        if (batch.gives_logdets)
            write_logdet();
    }
};

template <class T, int S>
__global__ void __launch_bounds__(WARP, IS_COMPLEX<T> ? 8 : 16)
    attempt_in_squares(const Batch<T> batch)
{
    __shared__ Store<T, S> store;
    Attempt<T, S>(batch, store).run();
}

template <class T>
cudaError_t launch_for_size(const work &w)
{
    return launch_kernel(w.batch.n <= 3 * STRIP ? attempt_in_squares<T, 3>
                                                : attempt_in_squares<T, 4>,
                         w.launcher, binding(grid_of(w.batch.count, WARP)), Batch<T>(w));
}

} // namespace

cudaError_t launch_cholesky_in_squares(const struct work *work)
{
    return work->launcher.type == GPUSOLVE_F64 ? launch_for_size<double>(*work)
                                               : launch_for_size<Complex<double>>(*work);
}
