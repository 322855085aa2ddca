/* Matrix Market: every field and symmetry, coordinate and array, into a dense matrix. */
#include <errno.h>
#include <stdlib.h>

#include "io/error.h"
#include "io/formats/mtx/mtx.h"
#include "io/shape.h"

static void mirror_pair(enum symmetry symmetry, double *lower, double *upper, int parts)
{
    bool from_upper = is_zero(lower, parts);
    const double *from = from_upper ? upper : lower;
    double *to = from_upper ? lower : upper;
    for (int part = 0; part < parts; part++) {
        bool negate = symmetry == SKEW_SYMMETRIC || (symmetry == HERMITIAN && part == 1);
        to[part] = negate ? 0 - from[part] : from[part];
    }
}

static void mirror(const struct mtx *mtx, const struct dense *dense)
{
    const int64_t band = 32; /* columns at a time, so that their mirror rows stay in the cache */
    for (int64_t first = 0; first < mtx->rows; first += band)
        for (int64_t i = first + 1; i < mtx->rows; i++)
            for (int64_t j = first; j < smaller(i, first + band); j++)
                mirror_pair(mtx->symmetry, element_at(mtx, dense, i, j),
                            element_at(mtx, dense, j, i), dense->parts);
}

static bool read_matrix(struct io_reader *reader, void *values, gpusolve_type type,
                        struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    struct dense dense = {values, type == GPUSOLVE_C128 ? 2 : 1};
    if (mtx->indices > 0 || mtx->symmetry != GENERAL)
        memset(values, 0, (size_t)shape_elements(&reader->shape) * gpusolve_type_size(type));
    if (!mtx_read_entries(reader, &dense, error))
        return false;
    if (mtx->symmetry != GENERAL)
        mirror(mtx, &dense);
    return true;
}

static bool mtx_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                     void *data, struct io_error *error)
{
    struct mtx *mtx = reader->state;
    if (count == mtx->rows && (type == GPUSOLVE_F64 || type == GPUSOLVE_C128))
        return read_matrix(reader, data, type, error);

    if (!mtx->copy) {
        const struct io_shape *shape = &reader->shape;
        size_t size = (size_t)shape_elements(shape) * gpusolve_type_size(shape->type);
        mtx->copy = grow_within_memory(NULL, 0, size);
        if (!mtx->copy)
            return io_fail_system(error, reader->path, "hold the matrix", ENOMEM);
        if (!read_matrix(reader, mtx->copy, shape->type, error))
            return false;
    }
    reader_copy_slices(reader, mtx->copy, first, count, type, data);
    return true;
}

static bool mtx_open(struct io_reader *reader, struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    if (!mtx_read_header(reader, error))
        return false;
    /* A file too small for its entries is refused before anyone allocates for them, and one with
     * no elements will get no read call. */
    int64_t size = reader->source->size;
    if ((size >= 0 && mtx->entries > size / 2) || shape_elements(&reader->shape) == 0)
        return mtx_read_entries(reader, &(struct dense){0}, error);
    return true;
}

static void mtx_close(struct io_reader *reader)
{
    free(((struct mtx *)reader->state)->copy);
}

const struct reader_format mtx_reader = {sizeof(struct mtx), mtx_open, mtx_read, mtx_close, NULL};
