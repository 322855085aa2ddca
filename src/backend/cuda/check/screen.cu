// The screen of a staged solve, in two kernels: the residuals of B and the probes as one matrix
// product, and the verdict. Reading A once bounds it or, with many columns, the tensor cores do.
#include "backend/cuda/blas/warp_product.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/runtime/team.cuh"

namespace
{

constexpr int PRODUCT_WARPS = 8;

// How a system's residuals are cut into pieces. Neighbouring warps share rows or columns.
struct Pieces {
    int down, abreast;
    int64_t each; // system
};

// With SPLIT, the warps of a block share one piece, for a system must fill the card by itself.
// With MEASURES it sums the moduli along the rows too, where those were guessed.
template <class T, int ACROSS, bool SPLIT, bool MEASURES>
__global__ void __launch_bounds__(PRODUCT_WARPS *WARP, 2)
    form_residuals(const __grid_constant__ work w, const Pieces pieces)
{
    using Product = WarpProduct<T, 2, ACROSS>;
    constexpr int STEPS = ACROSS > 1 || sizeof(T) > 8 ? 2 : 4;
    const int warp = threadIdx.x / WARP;
    const int64_t item = SPLIT ? blockIdx.x : int64_t(blockIdx.x) * PRODUCT_WARPS + warp;
    const int64_t system = item / pieces.each, piece = item % pieces.each;
    if (system >= w.batch.count || w.records[system].is_settled)
        return;
    const System<T> s(w, system);
    const int top = piece / pieces.abreast % pieces.down * Product::ROWS;
    const int64_t left =
        (piece / pieces.abreast / pieces.down * pieces.abreast + piece % pieces.abreast) *
        Product::COLUMNS;
    if (top >= s.n || left >= s.carried || !batch_has_residuals(&w.batch, s.nrhs))
        return;

    Product product;
    double sizes[Product::ROWS / 8] = {};
    const bool conjugated = w.batch.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE;
    product.template add<STEPS>(s.a.at(top, 0), s.y.at(0, left), s.n - top, s.carried - left, s.n,
                                SPLIT ? 4 * STEPS * warp : 0,
                                4 * STEPS * (SPLIT ? PRODUCT_WARPS : 1), [&](Wide<T> value, int i) {
                                    if (MEASURES)
                                        sizes[i] += rough_modulus(value);
                                    return conjugate_if(conjugated, value);
                                });
    // Lane 4 g + t gets that of row 8 t + g.
    double size = 0;
#pragma unroll
    for (int i = 0; MEASURES && i < Product::ROWS / 8; i++)
        size = pick(threadIdx.x % 4 == i, reduce_lanes<4>(sizes[i], Plus{}), size);
    if constexpr (SPLIT) {
        __shared__ double shared_sizes[PRODUCT_WARPS][WARP];
        if (MEASURES)
            shared_sizes[warp][threadIdx.x % WARP] = size;
        if (!product.template merge_block<PRODUCT_WARPS>())
            return;
#pragma unroll 1
        for (int other = 1; MEASURES && other < PRODUCT_WARPS; other++)
            size += shared_sizes[other][threadIdx.x];
    }
    const int row = top + threadIdx.x % 4 * 8 + threadIdx.x % WARP / 4;
    if (MEASURES && left == 0 && row < s.n && s.record->probe_weight)
        s.row_size[row] = size;
    product.visit([&](int i, int j, Wide<T> sum) {
        if (top + i < s.n && left + j < s.carried)
            s.residual(top + i, left + j) =
                convert<T>(convert<Wide<T>>(s.sides(top + i, left + j)) + sum * -1.0);
    });
}

// This and the next three are by one warp.
template <class T>
DEVICE double norm_of(const T *column, int n, Real<T> factor = 1)
{
    unsigned bits = 0;
#pragma unroll 8
    for (int i = threadIdx.x % WARP; i < n; i += WARP)
        bits = max(bits, high_bits(rough_modulus(column[i] * factor)));
    return norm_of_bits<Real<T>>(warp_largest(bits));
}

template <class T>
DEVICE void weigh_probe(const batch &options, const System<T> &s, int column, double shortfall)
{
    const int32_t guess = s.record->probe_weight;
    Tally<T> tally;
#pragma unroll 8
    for (int i = threadIdx.x % WARP; i < s.n; i += WARP) {
        const double weight = guess ? from_high_bits<double>(guess) : s.row_size[i];
        tally.add_response(from_high_bits<Real<T>>(high_bits(s.y(i, column))) * shortfall);
        tally.add_defect(!batch_has_residuals(&options, s.nrhs)
                             ? 0
                             : size_times(convert<Wide<T>>(s.residual(i, column)),
                                          s.row_unit[i] * rough_reciprocal(weight)));
    }
    tally.merge_lanes();
    keep_larger(s.record->seen.response, tally.response);
    keep_larger(s.record->seen.defect, tally.total().defect);
}

template <class T>
DEVICE evidence weigh_residual(const System<T> &s, int column, double norm_x)
{
    Tally<T> tally;
#pragma unroll 8
    for (int i = threadIdx.x % WARP; i < s.n; i += WARP) {
        const double unit = s.row_unit[i];
        tally.add_residual(convert<Wide<T>>(s.residual(i, column)) * unit,
                           convert<Wide<T>>(s.b(i, column)), s.row_size[i], norm_x, unit);
    }
    tally.merge_lanes();
    return tally.total();
}

template <class T>
DEVICE void weigh_answer(const System<T> &s, int column, bool is_corrected)
{
    const double norm_x = norm_of(&s.y(0, column), s.n);
    const evidence seen = weigh_residual(s, column, norm_x);
    if (is_corrected) {
        keep_larger(s.record->corrected_residual, seen.residual);
        keep_larger(s.record->seen.correction,
                    norm_x == 0 ? 0 : norm_of(&s.step(0, column), s.n, 1 / norm_x));
    } else {
        keep_larger(s.record->seen.residual, seen.residual);
        keep_larger(s.record->seen.backward_error, seen.backward_error);
    }
}

// The least size of a row as it was factored, over the least pivot. NaN if a row is out of range
// or a pivot is not finite.
template <class T>
DEVICE float weigh_pivots(const batch &options, const System<T> &s)
{
    const double lightness = block_reduce(s.n, Worse{}, [&](int i) {
        const double size = s.row_size[i] / s.row_unit[i];
        return screen_is_in_range(IS_SINGLE<T>, size) ? 1 / (size * s.row_scale[i]) : NAN;
    });
    return block_reduce(s.n, Worse{}, [&](int i) {
        const T pivot = pivot_of(options, s.factors(i, i));
        return is_finite(pivot) ? 1 / (pivot_size(pivot) * lightness) : NAN;
    });
}

// How a guess at the rows has turned out. Even probes stand for the greatest row, which overstates
// the condition by up to the spread of the rows.
struct Guess {
    double shortfall = 1; // that row over the probes' weight
    double spread = 1;
    bool holds = true;
};

// A kernel matrix always looks even, and its rows are as uneven as its points are spread. So a
// Cholesky factor of our own may leave a rougher rcond, to spare it the examination.
template <class T>
DEVICE Guess judge_guess(const batch &options, const System<T> &s)
{
    constexpr double LENIENCE = 8;
    if (!s.record->probe_weight)
        return {};
    const double greatest = block_reduce(s.n, Worse{}, [&](int i) { return s.row_size[i]; });
    const double spread =
        block_reduce(s.n, Worse{}, [&](int i) { return greatest / s.row_size[i]; });
    return {greatest / from_high_bits<double>(s.record->probe_weight), spread,
            !rule_row_needs_scale(IS_SINGLE<T>,
                                  greatest / spread * (options.factored ? 1 : LENIENCE), greatest)};
}

// Settles a system that passes, and lists another for the examination if this is its last chance.
template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    screen(const __grid_constant__ work w, const Team team, const bool is_corrected,
           const bool is_last)
{
    const System<T> s(w, team.system());
    // For the solve of the corrections.
    if (blockIdx.x == 0 && threadIdx.x == 0)
        w.control->next_ticket = 0;
    if (s.record->is_settled)
        return;
    const Guess guess = judge_guess(w.batch, s);
#pragma unroll 1
    for (int64_t j = team.warp(); j < (is_corrected ? s.nrhs : s.carried); j += team.warps()) {
        if (j < s.nrhs)
            weigh_answer(s, j, is_corrected);
        else
            weigh_probe(w.batch, s, j, guess.shortfall);
    }
    if (!is_corrected && team.block() == team.blocks() - 1)
        keep_larger(s.record->seen.response, weigh_pivots(w.batch, s));
    team.sync();

    const stage_record &record = *s.record;
    evidence seen = record.seen;
    seen.residual = is_corrected ? record.corrected_residual : seen.residual;
    const bool is_sound =
        record.matrix_status == GPUSOLVE_OK && record.other_status == GPUSOLVE_OK && guess.holds &&
        (!batch_doubts_logdet(&w.batch) || seen.defect <= rule_tolerance(IS_SINGLE<T>)) &&
        is_symmetric_enough<T>(w.batch, s.n, s.nrhs, record.asymmetry) &&
        (w.batch.factored || !w.vendor_info || w.vendor_info[team.system()] == 0);
    batch options = w.batch;
    options.nrhs = s.nrhs;
    Screening<T> screening(options, s.n, w.storage.probes, is_sound, seen);
    double &rcond = screening.outcome.result.rcond;
    rcond = fmin(1.0, rcond * sqrt(guess.spread));
    if (screening.passes)
        team.map(
            s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
            [&](int i, int j, T element) { s.x(i, j) = element; });
    if (team.thread() != 0)
        return;
    s.record->is_settled = screening.passes;
    if (screening.passes)
        s.report(screening.outcome);
    else if (is_last)
        list_for_examination(w, team.system());
}

template <class T, int ACROSS, bool SPLIT>
cudaError_t launch_pieces(const work &w, int64_t columns)
{
    using Product = WarpProduct<T, 2, ACROSS>;
    const int64_t across = blocks_for(columns, Product::COLUMNS);
    Pieces pieces = {int(blocks_for(w.batch.n, Product::ROWS)), across > 1 && !SPLIT ? 2 : 1, 0};
    pieces.each = pieces.down * blocks_for(across, pieces.abreast) * pieces.abreast;
    const int64_t blocks = blocks_for(w.batch.count * pieces.each, SPLIT ? 1 : PRODUCT_WARPS);
    launch shape = grid_of(blocks, PRODUCT_WARPS * WARP);
    shape.is_urgent = is_urgent_stage(w);
    const auto kernel = work_may_guess_rows(&w) && !w.batch.is_correction
                            ? form_residuals<T, ACROSS, SPLIT, true>
                            : form_residuals<T, ACROSS, SPLIT, false>;
    return launch_kernel(kernel, w.launcher, shape, w, pieces);
}

} // namespace

cudaError_t launch_residuals(const struct work *work)
{
    const int64_t columns = work_carried(work);
    const int64_t warps =
        work->batch.count * blocks_for(work->batch.n, WARP) * blocks_for(columns, 8);
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        if (work->batch.n >= RESIDUAL_SPLIT_MIN_N &&
            warps < RESIDUAL_WARPS_WANTED * work->card.multiprocessors)
            return launch_pieces<T, 1, true>(*work, columns);
        constexpr int WIDE = IS_COMPLEX<T> ? 2 : 4;
        return columns <= 8 ? launch_pieces<T, 1, false>(*work, columns)
                            : launch_pieces<T, WIDE, false>(*work, columns);
    });
}

cudaError_t launch_screen(const struct work *work, bool is_corrected, bool is_last)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_teams(screen<decltype(number)>, *work, is_corrected, is_last);
    });
}
