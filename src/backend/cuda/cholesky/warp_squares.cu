// The attempt for n = 17 to 64 in double precision, where B and the probes fit in one slab. A warp
// holds the triangle as fragments in its registers, and factors it as L D L^H on the tensor cores.
// The slab is one more row of squares. The pipe for double precision bounds it, so products go in
// pairs, and what would waste most of one is done without.
//
// It factors the conjugate of A, for which the slab's rows are the columns of B as they are.
#include "backend/cuda/check/column.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/squares.cuh"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

template <class T, int S>
struct alignas(16) Store {
    static constexpr int N = S * STRIP;
    union {
        T l[S * (S + 1) / 2 * SQUARE]; // with zeros from the diagonal on
        // Before that, the lanes' shares of each row's size: by its column, and by itself.
        double shares[STRIP + 4][N];
    };
    RowMark<T> marks[N];
    double weights[N], pivots[N];
    T x[N];
};

template <class T, int S>
class Attempt
{
    using Piece = Fragment<T>;
    static constexpr int N = S * STRIP, ROWS = (N + WARP - 1) / WARP;

    const Batch<T> &batch;
    Store<T, S> &store;
    const Squares<T> l;
    const int n;
    Piece a[S + 1][S]; // the last row is the slab
    SizeRange<T> range;
    float asymmetry = 0, growth = 0;
    unsigned inverse_bits = 0; // of the largest inverse of a pivot

    // Where a lane stands for whole rows.
    static DEVICE int own_row(int r)
    {
        return r * WARP + threadIdx.x % 4 * STRIP + Piece::row();
    }

    DEVICE Hermitian<T> matrix() const
    {
        return {batch.a.of(blockIdx.x), batch.a_triangle};
    }

    // Only the last squares reach past n.
    DEVICE bool is_in_triangle(int i, int j, int s) const
    {
        return (i < S - 1 || i * STRIP + Piece::row() < n) &&
               (j < i || Piece::column(s) <= Piece::row());
    }

    // Calls each(i, s, element) for this lane's elements of the triangle in a column of squares.
    template <class Visit>
    DEVICE void read_column(View<T> from, int j, Visit each) const
    {
        T loaded[S][2];
#pragma unroll
        for (int s = 0; s < 2; s++) {
            const T *element = &from(j * STRIP + Piece::row(), j * STRIP + Piece::column(s));
#pragma unroll
            for (int i = j; i < S; i++, element += STRIP * from.row_step) {
                __builtin_assume(__isGlobal(element));
                loaded[i][s] = is_in_triangle(i, j, s) ? *element : T{};
            }
        }
#pragma unroll
        for (int k = 2 * j; k < 2 * S; k++)
            each(k / 2, k % 2, loaded[k / 2][k % 2]);
    }

    DEVICE void take_matrix()
    {
        const Hermitian<T> given = matrix();
        const View<T> lower = given.lower.view;
        if (given.is_whole)
            prefetch_matrix(lower, n);
#pragma unroll
        for (int j = 0; j < S; j++)
            read_column(lower, j, [&](int i, int s, T element) {
                a[i][j].at[s] = conjugate_if(!given.lower.conjugated, element);
            });
#pragma unroll
        for (int j = 0; j < S; j++) {
            const T diagonal = pick(Piece::row() % 2, a[j][j].at[1], a[j][j].at[0]);
            if (Piece::row() / 2 == threadIdx.x % 4) {
                store.pivots[j * STRIP + Piece::row()] = fabs(real_part(diagonal));
                store.weights[j * STRIP + Piece::row()] =
                    rough_inverse_root(fabs(real_part(diagonal)));
            }
        }
        __syncwarp();
        if (given.is_whole)
            weigh_asymmetry(lower.transposed_if(true));
#pragma unroll
        for (int k = 0; IS_COMPLEX<T> && k < 2 * S; k++) {
            T &own = a[k / 2][k / 2].at[k % 2];
            own = pick(Piece::row() == Piece::column(k % 2), from_real<T>(real_part(own)), own);
        }
    }

    DEVICE void weigh_asymmetry(View<T> mirror)
    {
        unsigned bits[S] = {};
#pragma unroll
        for (int j = 0; j < S; j++) {
            const auto weights =
                reinterpret_cast<Pair<double> &>(store.weights[j * STRIP + Piece::column(0)]);
            read_column(mirror, j, [&](int i, int s, T element) {
                bits[i] = max(bits[i], high_bits((element - a[i][j].at[s]) * weights.at[s]));
            });
        }
        unsigned worst = 0;
#pragma unroll
        for (int i = 0; i < S; i++)
            worst = max(worst, high_bits(__hiloint2double(bits[i], 0) *
                                         store.weights[i * STRIP + Piece::row()]));
        asymmetry = float(__hiloint2double(warp_largest(worst), 0));
    }

    DEVICE void share_sizes() const
    {
        double of_rows[S] = {};
#pragma unroll
        for (int j = 0; j < S; j++) {
            Pair<double> of_columns = {};
#pragma unroll
            for (int k = 2 * j; k < 2 * S; k++) {
                const double size = rough_modulus(a[k / 2][j].at[k % 2]);
                of_rows[k / 2] += size;
                of_columns.at[k % 2] += size;
            }
            reinterpret_cast<Pair<double> &>(
                store.shares[Piece::row()][j * STRIP + Piece::column(0)]) = of_columns;
            store.shares[STRIP + threadIdx.x % 4][j * STRIP + Piece::row()] = of_rows[j];
        }
        __syncwarp();
    }

    // The first entry of a row is not at hand, so its diagonal marks it.
    DEVICE void mark_rows()
    {
        double diagonals[ROWS], sizes[ROWS], trace = 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = min(r * WARP + int(threadIdx.x), N - 1);
            diagonals[r] = store.pivots[i];
            sizes[r] = -diagonals[r];
#pragma unroll
            for (const double(&share)[N] : store.shares)
                sizes[r] += share[i];
            trace += r * WARP + threadIdx.x < n ? diagonals[r] : 0;
        }
        trace = reduce_lanes(trace, Plus{});
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = r * WARP + threadIdx.x;
            if (i < n) {
                range.add(sizes[r]);
                growth += square_of_growth(diagonals[r], trace, sizes[r]);
            }
            if (i < N)
                store.marks[i] = i < n ? RowMark<T>::of(i, sizes[r], from_real<T>(diagonals[r]))
                                       : RowMark<T>::none();
        }
        range = {~warp_largest(~range.least), warp_largest(range.most)};
        __syncwarp();
    }

    // One half of a[i][to] -= a[i][from] y^T, from row `first` on and by twos.
    DEVICE void subtract_from_column(int to, int from, int first, const Piece &y, int s)
    {
#pragma unroll
        for (int i = 0; i <= S; i++) {
            if (i < first || (i - first) % 2)
                continue;
            if (i == S) {
                subtract_half(a[i][to], a[i][from], y, s);
                continue;
            }
            Piece sums[] = {a[i][to], a[i + 1][to]};
            const Piece x[] = {a[i][from], a[i + 1][from]};
            subtract_half(sums, x, y, s);
            a[i][to] = sums[0];
            a[i + 1][to] = sums[1];
        }
    }

    // Gives the inverses of the pivots in this lane's two columns.
    DEVICE void eliminate_column(int j, double (&inverses)[2])
    {
#pragma unroll
        for (int k = 0; k < STRIP; k++) {
            const int s = k % 2;
            const double pivot = shuffle(real_part(a[j][j].at[s]), 4 * k + k / 2);
            const double inverse = j < S - 1 || j * STRIP + k < n ? quick_reciprocal(pivot) : 0;
            const bool is_own = Piece::column(s) == k;
            inverses[s] = is_own || k < 2 ? inverse : inverses[s];
            Piece y = {};
            y.at[s] = pick(is_own && Piece::row() > k, conjugate(a[j][j].at[s]) * inverse, T{});
            if (k < STRIP - 1)
                subtract_from_column(j, j, j, y, s);
        }
    }

    DEVICE void eliminate()
    {
#pragma unroll
        for (int j = 0; j < S; j++) {
            double inverses[2];
            eliminate_column(j, inverses);
            // That of a pivot that is not positive exceeds infinity's.
            inverse_bits = max(inverse_bits, max(unsigned(__double2hiint(inverses[0])),
                                                 unsigned(__double2hiint(inverses[1]))));
            if (Piece::row() / 2 == threadIdx.x % 4)
                store.pivots[j * STRIP + Piece::row()] =
                    real_part(pick(Piece::row() % 2, a[j][j].at[1], a[j][j].at[0]));
            auto divided = [&](const Piece &c) {
                return Piece{{c.at[0] * inverses[0], c.at[1] * inverses[1]}};
            };
            l.put(l(j, j), strict_triangle<true>(divided(a[j][j])));
#pragma unroll
            for (int later = j + 1; later < S; later++) {
                const Piece y = divided(a[later][j]);
                l.put(l(later, j), y);
#pragma unroll
                for (int s = 0; s < 2; s++)
                    subtract_from_column(later, j, later,
                                         {{conjugate(y.at[0]), conjugate(y.at[1])}}, s);
            }
            a[S][j] = divided(a[S][j]);
        }
        __syncwarp();
    }

    DEVICE void substitute()
    {
#pragma unroll
        for (int j = S - 1; j >= 0; j--) {
            Piece &answers = a[S][j];
#pragma unroll
            for (int k = STRIP - 1; k > 0; k--) {
                const Piece row = Piece::of_pair(l(j, j) + l.place(k, Piece::column(0)));
                const T solved = shuffle<4>(answers.at[k % 2], k / 2);
                answers = {{subtract_product(answers.at[0], row.at[0], solved),
                            subtract_product(answers.at[1], row.at[1], solved)}};
            }
#pragma unroll
            for (int i = j - 1; i >= 0; i--) {
                const Piece y = l.get_transposed(l(j, i));
                subtract_half(a[S][i], answers, y, 0);
                subtract_half(a[S][i], answers, y, 1);
            }
        }
    }

    // This lane's elements of row i. Past n, x is zero.
    template <bool IS_WHOLE>
    DEVICE void read_row(const Hermitian<T> &given, int i, T (&row)[2 * S]) const
    {
        const int64_t step = given.lower.view.column_step;
        const T *pair = &given.lower.view(i, Piece::column(0));
#pragma unroll
        for (int j = 0; j < S; j++, pair += STRIP * step) {
            __builtin_assume(__isGlobal(pair));
#pragma unroll
            for (int s = 0; s < 2; s++) {
                const int column = j * STRIP + Piece::column(s);
                row[2 * j + s] = !IS_WHOLE                 ? given(i, min(column, n - 1))
                                 : j < S - 1 || column < n ? pair[s * step]
                                                           : T{};
            }
        }
    }

    // Minus the product of x and this lane's own row.
    template <bool IS_WHOLE>
    DEVICE T minus_product(const Hermitian<T> &given, int r) const
    {
        T own = {};
#pragma unroll(IS_WHOLE ? (S <= 4 ? 4 : 2) : 1)
        for (int turn = 0; turn < 4 && r * 4 + turn < S; turn++) {
            T row[2 * S], sums[2] = {};
            read_row<IS_WHOLE>(given, min(r * WARP + turn * STRIP + Piece::row(), n - 1), row);
#pragma unroll
            for (int k = 0; k < 2 * S; k++)
                sums[k % 2] = subtract_product(sums[k % 2], row[k],
                                               store.x[k / 2 * STRIP + Piece::column(k % 2)]);
            T sum = sums[0] + sums[1];
            sum = sum + shuffle<4>(sum, threadIdx.x ^ 1);
            sum = sum + shuffle<4>(sum, threadIdx.x ^ 2);
            own = pick(threadIdx.x % 4 == turn, sum, own);
        }
        return own;
    }

    // A is still in the cache.
    DEVICE void weigh_residual(int column, double norm, evidence &worst) const
    {
#pragma unroll
        for (int j = 0; j < S && Piece::row() == column; j++)
            a[S][j].store_pair(store.x + j * STRIP + Piece::column(0));
        __syncwarp();
        const Hermitian<T> given = matrix();
        __builtin_assume(__isGlobal(given.lower.view.data));
        Tally<T> tally;
#pragma unroll 1
        for (int r = 0; r < ROWS; r++) {
            const int i = min(own_row(r), n - 1);
            const T b = batch.sides(blockIdx.x)(i, column);
            const T product =
                given.is_whole ? minus_product<true>(given, r) : minus_product<false>(given, r);
            if (own_row(r) < n)
                tally.add_residual(b + product, b, store.marks[i].size(), norm);
        }
        tally.merge_lanes();
        worst.residual = larger_size(worst.residual, tally.total().residual);
        worst.backward_error = larger_size(worst.backward_error, tally.backward_error);
        __syncwarp();
    }

    // `norm` is that of this lane's column.
    DEVICE evidence weigh(double norm, double inverse) const
    {
        evidence seen = {0, 0, 0, 0, 0};
        seen.response = larger_size(
            __uint_as_float(warp_largest(Piece::row() >= batch.nrhs ? high_bits(float(norm)) : 0)),
            float(inverse * range.least_size()));
        seen.defect =
            rough_root(reduce_lanes(growth, [](float one, float other) { return one + other; })) *
            defect_of_factor<T>(n, asymmetry) * seen.response;
#pragma unroll 1
        for (int column = 0; batch.check && column < batch.nrhs; column++)
            weigh_residual(column, shuffle(norm, 4 * column), seen);
        return seen;
    }

    DEVICE void deliver() const
    {
        if (Piece::row() >= batch.nrhs)
            return;
        const View<T> x = batch.x.of(blockIdx.x).at(Piece::column(0), Piece::row());
        T *target = x.data;
#pragma unroll
        for (int j = 0; j < S; j++, target += STRIP * x.row_step) {
#pragma unroll
            for (int s = 0; s < 2; s++) {
                if (j < S - 1 || j * STRIP + Piece::column(s) < n)
                    target[s * x.row_step] = a[S][j].at[s];
            }
        }
    }

    DEVICE void keep() const
    {
        const Factors<T> kept = lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle);
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP)
            store.weights[i] = sqrt(store.pivots[i]);
        __syncwarp();
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP) {
#pragma unroll 2
            for (int j = 0; j <= i; j++)
                kept.view(i, j) =
                    i == j ? from_real<T>(store.weights[j])
                           : conjugate_if(!kept.conjugated, l.element(i, j) * store.weights[j]);
        }
    }

    DEVICE void write_logdet() const
    {
        double sum = 0;
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP)
            sum += log(store.pivots[i]);
        sum = reduce_lanes(sum, Plus{});
        if (threadIdx.x == 0)
            rule_report_logdet(TYPE_OF<T>, {1, 0, sum}, batch.verdicts, blockIdx.x);
    }

  public:
    DEVICE Attempt(const Batch<T> &work, Store<T, S> &memory)
        : batch(work), store(memory), l(memory.l), n(work.n)
    {
        __builtin_assume(n > N - STRIP && n <= N && threadIdx.x < WARP);
    }

    DEVICE void run()
    {
        take_matrix();
        const Column<T> column(batch, blockIdx.x, 0);
        Pair<T> loaded[S];
#pragma unroll
        for (int j = 0; j < S; j++)
            loaded[j] = column.load(j * STRIP);
        share_sizes();
        mark_rows();
#pragma unroll
        for (int j = 0; j < S; j++) {
            const Pair<T> given = column.complete(loaded[j], store.marks + j * STRIP);
            a[S][j] = Piece::of_elements(given.at[0], given.at[1]);
        }
        eliminate();
        substitute();
        unsigned bits = 0;
#pragma unroll
        for (int k = 0; k < 2 * S; k++)
            bits = max(bits, high_bits(rough_modulus(a[S][k / 2].at[k % 2])));
        const double norm = Column<T>::norm_of(bits);
        const double inverse = __hiloint2double(warp_largest(inverse_bits), 0);
        const bool is_sound = __all_sync(ALL_LANES, isfinite(norm)) && inverse > 0 &&
                              isfinite(inverse) && range.is_safe() &&
                              is_symmetric_enough<T>(batch, n, batch.nrhs, asymmetry);
        const Screening<T> screening(batch, n, STRIP - batch.nrhs, is_sound, weigh(norm, inverse));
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
constexpr int RESIDENT_WARPS = IS_COMPLEX<T> ? 8
                               : S <= 4      ? 20
                               : S == 5      ? 16
                               : S == 6      ? 12
                                             : 8;

template <class T, int S>
__global__ void __launch_bounds__(WARP, RESIDENT_WARPS<T, S>)
    attempt_in_squares(const Batch<T> batch)
{
    __shared__ Store<T, S> store;
    Attempt<T, S>(batch, store).run();
}

template <class T, int S = CHOLESKY_ROWS_MAX_N(false) / STRIP + 1>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (S * STRIP < CHOLESKY_SQUARES_MAX_N(IS_COMPLEX<T>)) {
        if (w.batch.n > S * STRIP)
            return launch_for_size<T, S + 1>(w);
    }
    return launch_kernel(attempt_in_squares<T, S>, w.launcher,
                         binding(grid_of(w.batch.count, WARP)), Batch<T>(w));
}

} // namespace

cudaError_t launch_cholesky_in_squares(const struct work *work)
{
    return work->launcher.type == GPUSOLVE_F64 ? launch_for_size<double>(*work)
                                               : launch_for_size<Complex<double>>(*work);
}
