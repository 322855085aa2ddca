// The attempt for n = 17 to 64 in double precision, where B and the probes fit in one slab. A warp
// holds the triangle as fragments in its registers, and factors it as L D L^H on the tensor cores.
// The slab is one more row of squares. The pipe for double precision bounds it, so products go in
// pairs, and what would waste most of one is done without.
//
// The contiguous lines of A become the rows of squares in shared memory. It factors the conjugate
// of A, for which the slab's rows are the columns of B as they are.
#include <algorithm>

#include "backend/cuda/check/column.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/squares.cuh"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

template <class T, int S>
struct alignas(16) Store {
    static constexpr int N = S * STRIP, TRIANGLE = S * (S + 1) / 2 * SQUARE;
    T a[TRIANGLE]; // with whole squares on the diagonal
    T l[TRIANGLE]; // with zeros from the diagonal on; before that, the other squares of A
    RowMark<T> marks[N];
    double pivots[N];
    T x[N];
};

template <class T, int S>
class Attempt
{
    using Piece = Fragment<T>;
    static constexpr int N = S * STRIP, ROWS = (N + WARP - 1) / WARP;

    const Batch<T> &batch;
    Store<T, S> &store;
    const Squares<T> lower, l;
    const int n;
    const bool conjugated; // the squares hold A, and not its conjugate
    Piece a[S + 1][S];     // the last row is the slab
    SizeRange<T> range;
    bool is_hermitian = true; // to the bit
    float asymmetry = 0, growth = 0;
    unsigned inverse_bits = 0; // of the largest inverse of a pivot

    // Where a lane stands for whole rows.
    static DEVICE int own_row(int r)
    {
        return r * WARP + threadIdx.x % 4 * STRIP + Piece::row();
    }

    DEVICE T *square(int i, int j) const
    {
        return j <= i ? lower(i, j) : l(j, i);
    }

    DEVICE T &held(unsigned i, unsigned j) const
    {
        return square(i / STRIP, j / STRIP)[l.place(i % STRIP, j % STRIP)];
    }

    // A pack of each of `ABREAST` lines at a time. Only the last squares reach past n.
    template <int PACKED>
    DEVICE void fetch_whole(View<T> lines) const
    {
        constexpr int WIDTH = 4 * STRIP / (PACKED * sizeof(T) < 16 ? 2 : sizeof(T) / 8),
                      ABREAST = WARP * PACKED / WIDTH;
        const int along = threadIdx.x * PACKED % WIDTH, first = threadIdx.x * PACKED / WIDTH;
#pragma unroll
        for (int left = 0; left < N; left += WIDTH) {
            const int j = left + along;
            const T *source = &lines(first, j);
#pragma unroll
            for (int i = 0; i < S && j < N; i++) {
                T *const target = square(i, j / STRIP);
#pragma unroll
                for (int line = first; line - first < STRIP;
                     line += ABREAST, source += ABREAST * lines.row_step)
                    fetch_pack<PACKED>(target + l.place(line, j % STRIP), source,
                                       j < n && (i < S - 1 || i * STRIP + line < n) ? PACKED : 0);
            }
        }
    }

    DEVICE void fetch_triangle() const
    {
        const Hermitian<T> given(batch.a.of(blockIdx.x), batch.a_triangle);
        lower.fetch(given.lower.view, n);
        tile_await();
#pragma unroll 1
        for (int i = 0; i < S; i++) {
            const Piece below = strict_triangle<true>(l.get(lower(i, i))),
                        above = l.get_transposed(lower(i, i), true);
            __syncwarp();
            Piece whole;
#pragma unroll
            for (int s = 0; s < 2; s++)
                whole.at[s] = pick(Piece::row() == Piece::column(s),
                                   from_real<T>(real_part(above.at[s])), below.at[s] + above.at[s]);
            l.put(lower(i, i), whole);
#pragma unroll 2
            for (int j = 0; j < i; j++)
                l.put(l(i, j), l.get_transposed(lower(i, j), true));
        }
        __syncwarp();
    }

    DEVICE void fetch() const
    {
        constexpr int PACKED = 16 / sizeof(T);
        if (batch.a_triangle != GPUSOLVE_WHOLE)
            return fetch_triangle();
        const View<T> lines = batch.a.of(blockIdx.x).transposed_if(batch.a.first.row_step == 1);
        if ((uintptr_t(lines.data) / sizeof(T) | lines.row_step | n) % PACKED == 0)
            fetch_whole<PACKED>({lines.data, lines.row_step, 1});
        else
            fetch_whole<1>({lines.data, lines.row_step, 1});
        tile_await();
    }

    DEVICE void weigh_asymmetry()
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP)
            store.pivots[i] = rough_inverse_root(fabs(real_part(held(i, i))));
        __syncwarp();
#pragma unroll 1
        for (int i = 0; i < S; i++) {
            const int row = min(i * STRIP + Piece::row(), n - 1);
#pragma unroll 2
            for (int j = 0; j <= i; j++) {
                const Piece own = l.get(lower(i, j)), mirror = l.get_transposed(square(j, i));
#pragma unroll
                for (int s = 0; s < 2; s++)
                    asymmetry = larger_size(
                        asymmetry,
                        asymmetry_of(own.at[s], mirror.at[s], store.pivots[row],
                                     store.pivots[min(j * STRIP + Piece::column(s), n - 1)]));
            }
        }
        asymmetry = __uint_as_float(warp_largest(high_bits(asymmetry)));
    }

    // A product sums each row's four lanes, and leaves it to the lane that stands for it.
    DEVICE void take_matrix(double (&sizes)[ROWS][2])
    {
        bool differs = false;
#pragma unroll
        for (int i = 0; i < S; i++) {
            double shares[2];
#pragma unroll
            for (int j = 0; j < S; j++) {
                const Piece own = l.get(square(i, j), conjugated);
                const Piece mirror = j <= i ? l.get_transposed(square(j, i), !conjugated) : own;
#pragma unroll
                for (int s = 0; s < 2; s++) {
                    shares[s] = j ? shares[s] + rough_modulus(own.at[s]) : rough_modulus(own.at[s]);
                    differs |= j <= i && !(own.at[s] == mirror.at[s]);
                }
                a[i][j] = own;
            }
            multiply_add(sizes[i / 4], shares[0] + shares[1], Piece::row() == i % 4 * 2 ? 1 : 0);
        }
        is_hermitian = !__any_sync(ALL_LANES, differs);
        if (!is_hermitian)
            weigh_asymmetry();
    }

    DEVICE void mark_rows(const double (&sizes)[ROWS][2])
    {
        double diagonals[ROWS], trace = 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = min(own_row(r), N - 1);
            diagonals[r] = fabs(real_part(lower.element(i, i)));
            trace += own_row(r) < n ? diagonals[r] : 0;
        }
        // From above, which takes one instruction.
        trace = from_high_bits<double>(warp_largest(high_bits(trace))) * WARP;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = own_row(r);
            if (i < n) {
                range.add(sizes[r][0]);
                growth += square_of_growth(diagonals[r], trace, sizes[r][0]);
            }
            if (i < N)
                store.marks[i] = i < n ? RowMark<T>::of(i, sizes[r][0], lower.element(i, 0))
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

    // Minus the product of x and this lane's own row. square_at(i, j) gives a fragment of A.
    template <int UNROLL, class Square>
    DEVICE T minus_product(int r, Square square_at) const
    {
        double sums[IS_COMPLEX<T> ? 2 : 1][2] = {};
#pragma unroll UNROLL
        for (int turn = 0; turn < min(4, S - 4 * r); turn++) {
            T shares[2] = {};
#pragma unroll
            for (int j = 0; j < S; j++) {
                const Piece own = square_at(4 * r + turn, j),
                            x = Piece::of_pair(store.x + j * STRIP + Piece::column(0));
#pragma unroll
                for (int s = 0; s < 2; s++)
                    shares[s] = subtract_product(shares[s], own.at[s], x.at[s]);
            }
            const T share = shares[0] + shares[1];
            multiply_add(sums[0], real_part(share), Piece::row() == 2 * turn ? 1 : 0);
            if constexpr (IS_COMPLEX<T>)
                multiply_add(sums[1], share.im, Piece::row() == 2 * turn ? 1 : 0);
        }
        if constexpr (IS_COMPLEX<T>)
            return {sums[0][0], sums[1][0]};
        else
            return sums[0][0];
    }

    // Unless A is Hermitian to the bit, its other triangle is read again.
    DEVICE void weigh_residual(int column, double norm, evidence &worst) const
    {
        T b[ROWS], products[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            b[r] = batch.sides(blockIdx.x)(min(own_row(r), n - 1), column);
#pragma unroll
        for (int j = 0; j < S && Piece::row() == column; j++)
            a[S][j].store_pair(store.x + j * STRIP + Piece::column(0));
        __syncwarp();
        const View<T> whole = batch.a.of(blockIdx.x);
        Tally<T> tally;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            if (is_hermitian)
                products[r] = minus_product<4>(r, [&](int i, int j) {
                    return j <= i ? l.get(lower(i, j), !conjugated)
                                  : l.get_transposed(lower(j, i), conjugated);
                });
            else
                products[r] = minus_product<1>(r, [&](int i, int j) {
                    return Piece::of([&](int row, int k) {
                        return whole(min(i * STRIP + row, n - 1), min(j * STRIP + k, n - 1));
                    });
                });
            if (own_row(r) < n)
                tally.add_residual(b[r] + products[r], b[r], store.marks[own_row(r)].size(), norm);
        }
        const float squares =
            reduce_lanes(tally.residual, [](float one, float other) { return one + other; });
        worst.residual = larger_size(worst.residual, rough_root(squares));
        worst.backward_error = larger_size(
            worst.backward_error, __uint_as_float(warp_largest(high_bits(tally.backward_error))));
        __syncwarp();
    }

    // `norm` is that of this lane's column.
    DEVICE evidence weigh(double norm, double inverse) const
    {
        evidence seen = {0, 0, 0, 0, 0};
        seen.response = larger_size(
            __uint_as_float(warp_largest(Piece::row() >= batch.nrhs ? high_bits(float(norm)) : 0)),
            float(inverse * range.least_size()));
        seen.defect = rough_root(WARP * __uint_as_float(warp_largest(high_bits(growth)))) *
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

    // It leaves the roots of the pivots in their place.
    DEVICE void keep() const
    {
        const Factors<T> kept = lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle);
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP)
            store.pivots[i] = sqrt(store.pivots[i]);
        __syncwarp();
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP) {
#pragma unroll 2
            for (int j = 0; j <= i; j++)
                kept.view(i, j) =
                    i == j ? from_real<T>(store.pivots[j])
                           : conjugate_if(!kept.conjugated, l.element(i, j) * store.pivots[j]);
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
        : batch(work), store(memory), lower(memory.a), l(memory.l), n(work.n),
          conjugated(work.a_triangle == GPUSOLVE_WHOLE ? work.a.first.row_step != 1
                                                       : work.a_triangle == GPUSOLVE_LOWER)
    {
        __builtin_assume(n > N - STRIP && n <= N && threadIdx.x < WARP);
    }

    DEVICE void run()
    {
        const Column<T> column(batch, blockIdx.x, 0);
        Pair<T> loaded[S];
#pragma unroll
        for (int j = 0; j < S; j++)
            loaded[j] = column.load(j * STRIP);
        fetch();
        double sizes[ROWS][2] = {};
        take_matrix(sizes);
        mark_rows(sizes);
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
        // As a constant, the number of probes costs no instruction.
        const evidence seen = weigh(norm, inverse);
        const Screening<T> screening =
            batch.nrhs <= 1 ? Screening<T>(batch, n, STRIP - 1, is_sound, seen)
                            : Screening<T>(batch, n, STRIP - batch.nrhs, is_sound, seen);
        if (threadIdx.x == 0)
            screening.report(batch.verdicts, blockIdx.x, batch.pending);
        if (!screening.passes)
            return;
        deliver();
        if (batch.gives_logdets)
            write_logdet();
        if (batch.keeps_factors)
            keep();
    }
};

// As many as Hopper's shared memory holds. Some older cards allow only 16 blocks.
#if __CUDA_ARCH__ == 900
constexpr int MOST_WARPS = 20;
#else
constexpr int MOST_WARPS = 16;
#endif
template <class T, int S>
constexpr int RESIDENT_WARPS = std::min<int>((228 << 10) / (sizeof(Store<T, S>) + (1 << 10)),
                                             IS_COMPLEX<T> ? 8 : MOST_WARPS);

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
