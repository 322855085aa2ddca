/* MATLAB .mat: version 5, which SciPy reads too, unless the array is too large for it. matio takes
 * an array whole, by columns and with the imaginary parts apart. */
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "io/error.h"
#include "io/formats/column_major.h"
#include "io/formats/mat/api.h"
#include "io/output.h"
#include "io/shape.h"
#include "io/writer.h"

static const size_t MAX_VERSION_5_BYTES = INT32_MAX - 4096;
static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

static bool mat_check(const char *path, const char *array, struct io_error *error)
{
    bool valid = strchr(LETTERS, *array) && strlen(array) <= 63;
    for (const char *at = array; *at; at++)
        valid = valid && (strchr(LETTERS, *at) || strchr("0123456789_", *at));
    if (!valid)
        return io_fail(
            error, path, 0,
            "a MATLAB name is a letter and up to 62 more letters, digits or underscores");
    if (!matio_enter(path, error))
        return false;
    library_leave();
    return true;
}

static bool mat_begin(struct io_writer *writer, struct io_error *error)
{
    writer->held = grow_within_memory(NULL, 0, writer_bytes(writer, shape_slices(&writer->shape)));
    return writer->held || io_fail_system(error, writer->name, "hold the array", ENOMEM);
}

/* MATLAB's size(), in which a vector is a column. */
static int get_size(const struct io_shape *shape, size_t size[IO_MAX_AXES])
{
    size[1] = 1;
    for (int axis = 0; axis < shape->axes; axis++)
        size[column_major_axis(shape, axis)] = (size_t)shape->size[axis];
    return (int)larger(shape->axes, 2);
}

static bool mat_write(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error)
{
    (void)error;
    const struct io_shape *shape = &writer->shape;
    struct dtype dtype = dtype_of_type(shape->type);
    int64_t steps[IO_MAX_AXES], each = (int64_t)dtype.scalar_size;
    column_major_steps(shape, steps);
    int row_axes = (int)larger(shape->axes - 1, 1);
    int64_t width = shape->axes > 1 ? shape->size[row_axes] : 1;
    int64_t slice_rows = shape_slice_elements(shape) / width, elements = shape_elements(shape);

    const char *from = data;
    for (int64_t row = 0; row < count * slice_rows; row++) {
        int64_t at = shape_offset(shape, row_axes, steps, writer->written * slice_rows + row);
        for (int64_t k = 0; k < width; k++, at += steps[row_axes])
            for (int64_t part = 0; part <= dtype.is_complex; part++, from += each)
                memcpy((char *)writer->held + (part * elements + at) * each, from, (size_t)each);
    }
    return true;
}

static uLong checksum(const matvar_t *array)
{
    if (!array->isComplex || !array->data)
        return crc32_z(0, array->data, array->nbytes);
    const mat_complex_split_t *parts = array->data;
    return crc32_z(crc32_z(0, parts->Re, array->nbytes), parts->Im, array->nbytes);
}

static bool save(const struct io_writer *writer, const char *path, uLong *sum)
{
    struct dtype dtype = dtype_of_type(writer->shape.type);
    bool single = dtype.scalar_size == sizeof(float);
    size_t size[IO_MAX_AXES], bytes = writer_bytes(writer, shape_slices(&writer->shape));
    int axes = get_size(&writer->shape, size);
    mat_complex_split_t parts = {writer->held, (char *)writer->held + bytes / 2};
    matvar_t *array = matio.Mat_VarCreate(
        writer->array, single ? MAT_C_SINGLE : MAT_C_DOUBLE, single ? MAT_T_SINGLE : MAT_T_DOUBLE,
        axes, size, dtype.is_complex ? &parts : writer->held,
        MAT_F_DONT_COPY_DATA | (dtype.is_complex ? MAT_F_COMPLEX : 0));
    /* The usual header has the time, and the same X should be the same file. */
    bool is_small = bytes <= MAX_VERSION_5_BYTES;
    mat_t *file =
        matio.Mat_CreateVer(path, is_small ? "MATLAB 5.0 MAT-file, written by gpusolve" : NULL,
                            is_small ? MAT_FT_MAT5 : MAT_FT_MAT73);
    bool ok = array && file && matio.Mat_VarWrite(file, array, MAT_COMPRESSION_NONE) == 0;
    *sum = ok ? checksum(array) : 0;
    matio.Mat_VarFree(array);
    return file && matio.Mat_Close(file) == 0 && ok;
}

/* matio does not report every write that fails. */
static bool reads_back(const struct io_writer *writer, const char *path, uLong sum)
{
    mat_t *file = matio.Mat_Open(path, MAT_ACC_RDONLY);
    matvar_t *array = file ? matio.Mat_VarRead(file, writer->array) : NULL;
    bool same = array && !matio_complaint() && checksum(array) == sum;
    matio.Mat_VarFree(array);
    if (file)
        matio.Mat_Close(file);
    return same;
}

static bool mat_end(struct io_writer *writer, struct io_error *error)
{
    if (!writer_open_scratch(writer, error) || !matio_enter(writer->name, error))
        return false;
    const char *path = output_scratch_path(writer->scratch);
    uLong sum = 0;
    bool ok = save(writer, path, &sum);
    free(writer->held);
    writer->held = NULL;
    ok = ok && reads_back(writer, path, sum);
    library_leave();
    if (ok)
        return writer_copy_scratch(writer, 0, INT64_MAX, error);
    io_fail(error, writer->name, 0,
            "cannot write: matio did not store the whole array; check the free space and the file "
            "size limit (ulimit -f)");
    error->fault = IO_FAULT_MACHINE;
    return false;
}

const struct writer_format mat_writer = {IO_MAX_AXES, mat_check, mat_begin, mat_write, mat_end};
