// Factor and solve for n <= 32 and one right-hand side, without checks, in one pass over memory.
//
// A thread holds a row of A and its element of b. A group of 1 to 32 lanes holds a system, and a
// block is only a bundle of warps. Memory bandwidth bounds it up to n = 8; above, the shuffles that
// hand the pivot row to the other lanes do.
#include "backend/cuda/lu/eliminate.cuh"

namespace
{

template <class T, int G>
constexpr int resident_blocks()
{
    constexpr int registers = (G + 1) * sizeof(T) / 4 + WARP_SPARE_REGISTERS;
    constexpr int blocks = 65536 / WARP_THREADS / ((registers + 7) / 8 * 8);
    return blocks < 8 ? blocks : 8;
}

template <int G, class T>
DEVICE void load_row(T (&row)[G + 1], const View<T> &a, const Group<G> &group)
{
    // Row-major lanes read lines of their own, so it pays to read them in few wide loads.
    constexpr int PACKED = 16 / sizeof(T);
    if constexpr (PACKED > 1 && G >= PACKED) {
        struct alignas(16) Pack {
            T element[PACKED];
        };
        bool aligned = (uintptr_t(a.data) / sizeof(T) | a.row_step) % PACKED == 0;
        if (a.column_step == 1 && group.skip == 0 && aligned) {
            const Pack *packs = reinterpret_cast<const Pack *>(&a(group.lane, 0));
#pragma unroll
            for (int j = 0; j < G; j += PACKED) {
                Pack pack = packs[j / PACKED];
#pragma unroll
                for (int e = 0; e < PACKED; e++)
                    row[j + e] = pack.element[e];
            }
            return;
        }
    }
    const T *element = &a(group.row(), -group.skip);
#pragma unroll
    for (int j = 0; j < G; j++, element += a.column_step)
        row[j] = j >= group.skip ? *element : T{};
}

// So few instructions are left that even a test for arrays of pointers would show.
template <class T, int G, bool INDIRECT>
__global__ void __launch_bounds__(WARP_THREADS, resident_blocks<T, G>())
    warp_plain(const Batch<T> batch)
{
    const auto group = Group<G>::in_turn(batch.n, batch.count);
    if (INDIRECT)
        batch.template prefetch_pointers<G>();
    T row[G + 1];
    T &b = row[G];
    load_row(row, batch.a.template of<INDIRECT>(group.system), group);
    b = batch.b.template of<INDIRECT>(group.system)(group.row(), 0);
    View<T> answer = batch.x.template of<INDIRECT>(group.system);
    // Its pointer is loaded beside the others, and not when all else is done.
    if (INDIRECT)
        asm volatile("" : "+l"(answer.data));

    const unsigned bits = row_high_bits<G>(row);
    bool finite = isfinite(from_high_bits<Real<T>>(bits)) && is_finite(b);
    scale_rows(group, row, bits);

    const Elimination<T> factors = eliminate<G, false>(group, row);
    T x{};
#pragma unroll
    for (int k = G - 1; k >= 0; k--) {
        if (k < group.skip)
            break;
        T solved = divide(b, row[k], factors.inverse);
        x = factors.position == k ? solved : x;
        if (k > 0)
            b = subtract_product(b, row[k],
                                 shuffle<G>(solved, group.lane_where(factors.position == k)));
    }

    // An infinite pivot has a zero inverse, and can leave x finite.
    bool overflowed = group.has_row() && (!is_finite(x) || is_zero(factors.inverse));
    gpusolve_status status = GPUSOLVE_UNCHECKED;
    int first_zero = 0;
    if (__builtin_expect(__any_sync(ALL_LANES, !finite || overflowed || factors.singular), 0)) {
        gpusolve_status cause =
            group.overflow_status(IS_SINGLE<T>, 1.0 / larger_part(factors.inverse));
        first_zero =
            group.first_zero(factors.singular && !is_finite(factors.inverse), factors.position);
        status = group.any(overflowed) ? cause : status;
        status = factors.singular ? GPUSOLVE_SINGULAR : status;
        status = group.any(!finite) ? GPUSOLVE_NON_FINITE : status;
    }
    if (group.present && group.has_row())
        answer(factors.position - group.skip, 0) =
            status == GPUSOLVE_UNCHECKED ? x : not_a_number<T>();
    if (group.present && group.lane == 0)
        rule_report(rule_unmeasured_at(status, first_zero, batch.n), batch.verdicts, group.system);
}

} // namespace

cudaError_t launch_warp_plain(const struct work *work)
{
    return for_type_and_group(*work, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value;
        const Batch<T> batch(*work);
        return launch_kernel(
            batch.has_pointers ? warp_plain<T, G, true> : warp_plain<T, G, false>, work->launcher,
            binding(grid_of(blocks_for(work->batch.count, WARP_THREADS / G), WARP_THREADS)), batch);
    });
}
