/* MATLAB .mat before version 7.3. A variable is loaded whole, at the first read. */
#include <byteswap.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/formats/column_major.h"
#include "io/formats/mat/api.h"
#include "io/shape.h"

enum { HEADER_SIZE = 128, NAME_SIZE = 1024, MAX_DEPTH = 16 };

struct mat {
    const char *path;
    mat_t *file;
    int64_t index;        /* of the variable in the file */
    char name[NAME_SIZE]; /* a variable, or a field as in Problem.A */
    matvar_t *variable;
    const matvar_t *array; /* within the variable */
    bool is_sparse;
};

static bool fail_damaged(const struct io_reader *reader, struct io_error *error)
{
    const char *complaint = matio_complaint();
    return io_fail(error, reader->path, 0,
                   "the .mat file is cut short or damaged (%s); copy or save it again",
                   complaint ? complaint : "its lengths or checksums do not match");
}

static bool unpacks(int fd, int64_t offset, int64_t size)
{
    unsigned char packed[1 << 15], plain[1 << 15];
    z_stream stream = {0};
    int status = inflateInit(&stream);
    for (int64_t end = offset + size; status == Z_OK;) {
        if (stream.avail_in == 0) {
            int64_t got =
                descriptor_read(fd, packed, (size_t)smaller(sizeof packed, end - offset), offset);
            stream.next_in = packed;
            stream.avail_in = got > 0 ? (uInt)got : 0;
            offset += stream.avail_in;
        }
        stream.next_out = plain;
        stream.avail_out = sizeof plain;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

/* matio takes the end of a cut file for the end of its variables, and stops short of the checksum
 * of a compressed one. Each variable starts with its type and length. The one of index `wanted`, if
 * any, has its checksum compared. */
static bool is_whole(const struct mat *mat, int64_t wanted)
{
    if (matio.Mat_GetVersion(mat->file) != MAT_FT_MAT5)
        return true;
    int fd = open(mat->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    uint16_t mark = 0;
    descriptor_read(fd, &mark, sizeof mark, HEADER_SIZE - sizeof mark);
    int64_t size = lseek(fd, 0, SEEK_END), offset = HEADER_SIZE;
    bool ok = true;
    for (uint32_t tag[2]; ok && descriptor_read(fd, tag, sizeof tag, offset) == sizeof tag;
         offset += tag[1]) {
        for (int i = 0; mark != ('M' << 8 | 'I') && i < 2; i++)
            tag[i] = bswap_32(tag[i]);
        offset += (int64_t)sizeof tag;
        ok = wanted-- != 0 || tag[0] != MAT_T_COMPRESSED || unpacks(fd, offset, tag[1]);
    }
    close(fd);
    return ok && offset == size;
}

static bool is_array(const matvar_t *variable)
{
    return variable->class_type >= MAT_C_SPARSE && variable->class_type <= MAT_C_UINT64 &&
           variable->dims && variable->rank >= 2 && variable->rank <= COLUMN_MAJOR_MAX_AXES;
}

static void get_size(const matvar_t *array, int64_t size[COLUMN_MAJOR_MAX_AXES])
{
    for (int axis = 0; axis < array->rank; axis++)
        size[axis] = (int64_t)array->dims[axis];
}

/* Returns the array called `wanted`, if any, at or below `variable`, and adds all that it passes to
 * the catalog, if any. */
static const matvar_t *search(matvar_t *variable, const char *name, const char *wanted, int depth,
                              struct catalog *catalog)
{
    if (is_array(variable)) {
        int64_t size[COLUMN_MAJOR_MAX_AXES];
        get_size(variable, size);
        if (catalog)
            catalog_add_array(catalog, name, variable->rank, size);
        return wanted && strcmp(name, wanted) == 0 ? variable : NULL;
    }
    bool has_fields = variable->class_type == MAT_C_STRUCT && variable->rank == 2 &&
                      variable->dims[0] == 1 && variable->dims[1] == 1 && depth < MAX_DEPTH;
    unsigned count = has_fields ? matio.Mat_VarGetNumberOfFields(variable) : 0;
    if (count == 0 && catalog)
        catalog_add_other(catalog, name);
    const matvar_t *found = NULL;
    for (unsigned i = 0; !found && i < count; i++) {
        char inner[NAME_SIZE];
        matvar_t *field = matio.Mat_VarGetStructFieldByIndex(variable, i, 0);
        if (field && snprintf(inner, sizeof inner, "%s.%s", name,
                              matio.Mat_VarGetStructFieldnames(variable)[i]) < NAME_SIZE)
            found = search(field, inner, wanted, depth + 1, catalog);
    }
    return found;
}

/* Leaves the description of the array in the state, without its data. */
static bool find(struct mat *mat, const char *wanted, struct catalog *catalog)
{
    matio.Mat_Rewind(mat->file);
    matvar_t *variable;
    for (int64_t index = 0; (variable = matio.Mat_VarReadNextInfo(mat->file)); index++) {
        /* What has no name is MATLAB's own store for objects. */
        const char *name = variable->name;
        const matvar_t *array = name && *name ? search(variable, name, wanted, 0, catalog) : NULL;
        if (array && !mat->array) {
            mat->index = index;
            mat->variable = variable;
            mat->array = array;
        } else {
            matio.Mat_VarFree(variable);
        }
    }
    return mat->array && snprintf(mat->name, sizeof mat->name, "%s", wanted) > 0;
}

static bool open_array(struct io_reader *reader, const char *file, struct io_error *error)
{
    struct mat *mat = reader->state;
    mat->path = file;
    mat->file = matio.Mat_Open(file, MAT_ACC_RDONLY);
    if (!mat->file || !is_whole(mat, -1))
        return fail_damaged(reader, error);
    if (!find(mat, reader->name, reader->catalog)) {
        if (matio_complaint())
            return fail_damaged(reader, error);
        const char *name = reader_choose(reader, error);
        if (!name)
            return false;
        if (!find(mat, name, NULL))
            return fail_damaged(reader, error);
    }
    const matvar_t *array = mat->array;
    struct dtype dtype = {SCALAR_FLOAT, array->class_type == MAT_C_SINGLE ? 4 : 8,
                          array->isComplex != 0, false};
    int64_t size[COLUMN_MAJOR_MAX_AXES];
    get_size(array, size);
    int axes = array->rank;
    mat->is_sparse = array->class_type == MAT_C_SPARSE;
    matio.Mat_VarFree(mat->variable);
    mat->array = mat->variable = NULL;
    if (mat->is_sparse && axes != 2)
        return fail_damaged(reader, error);
    /* matio gives the size of its table of entries, and needs them sorted. */
    if (mat->is_sparse && matio.Mat_GetVersion(mat->file) == MAT_FT_MAT4)
        return io_fail(error, reader->path, 0,
                       "a sparse matrix of version 4 is not read; save it as version 5 or later");
    reader->random_access = true;
    return column_major_set_shape(reader, dtype_read_as(&dtype), axes, size, error);
}

static bool mat_open(struct io_reader *reader, struct io_error *error)
{
    const char *file = source_file(reader->source, error);
    if (!file || !matio_enter(reader->path, error))
        return false;
    bool ok = open_array(reader, file, error);
    library_leave();
    return ok;
}

/* Octave 7 marks a sparse logical matrix as dense, so that its indices pass for the values. */
static bool has_only_truth_values(const matvar_t *array)
{
    const uint8_t *bytes = array->data;
    for (size_t i = 0; i < array->nbytes; i++)
        if (bytes[i] > 1)
            return false;
    return true;
}

static bool load(const struct io_reader *reader, struct io_error *error)
{
    struct mat *mat = reader->state;
    int64_t bytes =
        shape_elements(&reader->shape) * (int64_t)gpusolve_type_size(reader->shape.type);
    if (!mat->is_sparse && !fits_in_memory((size_t)bytes))
        return io_fail_system(error, reader->path, "hold the array", ENOMEM);
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(mat->name, "."), mat->name);
    if (mat->variable || !is_whole(mat, mat->index))
        return fail_damaged(reader, error);
    mat->variable = matio.Mat_VarRead(mat->file, name);
    const matvar_t *array = mat->variable ? search(mat->variable, name, mat->name, 0, NULL) : NULL;
    if (!array || !array->data || matio_complaint() ||
        (array->class_type == MAT_C_SPARSE) != mat->is_sparse ||
        (!mat->is_sparse &&
         (int64_t)array->nbytes <
             shape_elements(&reader->shape) * (int64_t)matio.Mat_SizeOf(array->data_type)))
        return fail_damaged(reader, error);
    if (array->isLogical && array->class_type == MAT_C_UINT8 && !array->isComplex &&
        !has_only_truth_values(array))
        return io_fail(error, reader->path, 0,
                       "the logical array holds other values than 0 and 1, as when Octave saves a "
                       "sparse one; save double() of it");
    mat->array = array;
    return true;
}

static struct numbers numbers_of(const matvar_t *array, const void *data)
{
    enum matio_types type = array->data_type;
    struct numbers numbers = {{SCALAR_UNSIGNED, matio.Mat_SizeOf(type), false, false}, data, NULL};
    if (type == MAT_T_SINGLE || type == MAT_T_DOUBLE)
        numbers.dtype.kind = SCALAR_FLOAT;
    if (type == MAT_T_INT8 || type == MAT_T_INT16 || type == MAT_T_INT32 || type == MAT_T_INT64)
        numbers.dtype.kind = SCALAR_SIGNED;
    if (array->isComplex && data) {
        const mat_complex_split_t *parts = data;
        numbers.real = parts->Re;
        numbers.imaginary = parts->Im;
    }
    return numbers;
}

static bool mat_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                     void *data, struct io_error *error)
{
    const struct mat *mat = reader->state;
    if (!matio_enter(reader->path, error))
        return false;
    bool loaded = mat->array || load(reader, error);
    library_leave();
    if (!loaded || !mat->array)
        return false;
    if (!mat->is_sparse) {
        struct numbers numbers = numbers_of(mat->array, mat->array->data);
        column_major_gather(&numbers, &reader->shape, first, count, type, data);
        return true;
    }
    const mat_sparse_t *stored = mat->array->data;
    struct sparse sparse = {numbers_of(mat->array, stored->data),
                            stored->jc,
                            stored->ir,
                            sizeof *stored->jc,
                            stored->njc,
                            stored->data ? smaller(stored->nir, stored->ndata) : 0};
    return sparse_read(reader, &sparse, first, count, type, data, error);
}

static void mat_close(struct io_reader *reader)
{
    const struct mat *mat = reader->state;
    struct io_error error;
    if (mat->file && matio_enter(reader->path, &error)) {
        matio.Mat_VarFree(mat->variable);
        matio.Mat_Close(mat->file);
        library_leave();
    }
}

const struct reader_format mat_reader = {sizeof(struct mat), mat_open, mat_read, mat_close, NULL};
