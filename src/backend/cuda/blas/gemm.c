#include "backend/cuda/blas/gemm.h"

#include "backend/cuda/blas/vendor.h"
#include "backend/cuda/runtime/device.h"
#include "common/integer.h"
#include "common/type.h"

struct gemm gemm_of(struct matrix c, struct matrix a, struct matrix b, int64_t rows,
                    int64_t columns, int64_t depth)
{
    /* Read by columns, row-major arrays hold the transposed product. */
    if (c.is_row_major)
        return (struct gemm){columns, rows, depth, GPUSOLVE_NO_TRANSPOSE, b, a, .c = c};
    return (struct gemm){
        rows, columns, depth, a.is_row_major ? GPUSOLVE_TRANSPOSE : GPUSOLVE_NO_TRANSPOSE,
        a,    b,       .c = c};
}

static bool is_worth_splitting(gpusolve_type type, int64_t rows, int64_t columns, int64_t depth)
{
    int64_t parts = type_parts(type);
    return smaller(rows, columns) >= SPLIT_TILE_ROWS / 4 &&
           rows * columns >= SPLIT_LEAST_PRODUCTS / (parts * parts * depth);
}

size_t gemm_halves_bytes(const struct card *card, gpusolve_type type, int64_t rows, int64_t columns,
                         int64_t depth)
{
    if (!type_is_single(type) || !card_splits_singles(card) ||
        !is_worth_splitting(type, rows, columns, depth))
        return 0;
    /* Row-major arrays exchange the rows and the columns. Each line has a scale too. */
    int64_t parts = type_parts(type);
    int64_t lines = parts * larger(rows, columns) + smaller(rows, columns) + 2 * SPLIT_TILE_ROWS;
    return (size_t)(lines * (parts * depth + WARP_MAX_N)) * sizeof(float);
}

gpusolve_error gemm_subtract(struct vendor *vendor, const struct card *card,
                             const struct launcher *launcher, const struct gemm *gemm)
{
    const char *doing = "starting a matrix product";
    if (gemm->halves && is_worth_splitting(launcher->type, gemm->rows, gemm->columns, gemm->depth))
        return cuda_check(launch_split_gemm(launcher, card, gemm), doing);
    return !card->has_vendor || launcher->watch.stop || gemm->is_lower || gemm->overwrites
               ? cuda_check(launch_gemm(launcher, card, gemm), doing)
               : vendor_gemm(vendor, launcher, gemm);
}
