/* HDF5 and MATLAB 7.3. A read selects just its slices, through a bounded scratch buffer or none. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/column_major.h"
#include "io/formats/hdf5/variable.h"
#include "io/formats/hdf5/virtual.h"
#include "io/shape.h"

enum { SCRATCH_BYTES = 8 << 20, MAX_CACHE_BYTES = 256 << 20 };
enum { SLOTS_PER_CHUNK = 16, MAX_SLOTS = 1 << 22 };

struct hdf5 {
    struct variable variable;
    hid_t file, dataset, memory_type;
    double missing;       /* NetCDF's mark for a missing value, or NaN */
    struct sparse sparse; /* loaded at the first read */
    void *starts, *rows, *values;
};

static bool fail_read(const struct io_reader *reader, struct io_error *error)
{
    struct hdf5_cause cause = hdf5_cause();
    if (strstr(cause.text, "lock file"))
        return io_fail(error, reader->path, 0,
                       "the file cannot be locked; close it in the program that writes it or, on a "
                       "file system without locks, set HDF5_USE_FILE_LOCKING=FALSE");
    return io_fail(error, reader->path, 0,
                   "the HDF5 data is cut short or damaged (%s); copy or save it again", cause.text);
}

/* The dataset's axis for one of the shape. HDF5 lists MATLAB's axes in reverse. */
static int stored_axis(const struct io_reader *reader, int axis)
{
    const struct io_shape *shape = &reader->shape;
    return reader->is_column_major ? shape->axes - 1 - column_major_axis(shape, axis) : axis;
}

static bool check_none_missing(const struct io_reader *reader, const void *values,
                               const int64_t *size, struct io_error *error)
{
    double missing = ((const struct hdf5 *)reader->state)->missing;
    gpusolve_type type = reader->shape.type;
    if (isnan(missing) || type_is_complex(type))
        return true;
    int64_t count = 1;
    for (int axis = 0; axis < reader->shape.axes; axis++)
        count *= size[axis];
    for (int64_t i = 0; i < count; i++)
        if (type == GPUSOLVE_F32 ? ((const float *)values)[i] == (float)missing
                                 : ((const double *)values)[i] == missing)
            return io_fail(error, reader->path, 0,
                           "a value is missing: it is the dataset's _FillValue, %g; fill it in",
                           missing);
    return true;
}

/* A box of the array, in the order of the file. */
static bool fetch(const struct io_reader *reader, const int64_t *start, const int64_t *size,
                  void *bytes, struct io_error *error)
{
    const struct hdf5 *hdf5 = reader->state;
    /* The axes that the shape dropped, all of size 1, come first. */
    int axes = hdf5->variable.axes, dropped = axes - reader->shape.axes;
    hsize_t first[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    for (int axis = 0; axis < dropped; axis++)
        count[axis] = 1;
    for (int axis = 0; axis < reader->shape.axes; axis++) {
        first[dropped + stored_axis(reader, axis)] = (hsize_t)start[axis];
        count[dropped + stored_axis(reader, axis)] = (hsize_t)size[axis];
    }
    if (!hdf5_enter(reader->path, error))
        return false;
    hid_t selection = h5.H5Dget_space(hdf5->dataset), box = h5.H5Screate_simple(axes, count, NULL);
    bool ok =
        ((shape_elements(&reader->shape) == 1 ||
          h5.H5Sselect_hyperslab(selection, H5S_SELECT_SET, first, NULL, count, NULL) >= 0) &&
         h5.H5Dread(hdf5->dataset, hdf5->memory_type, box, selection, H5P_DEFAULT, bytes) >= 0) ||
        fail_read(reader, error);
    hdf5_release(box);
    hdf5_release(selection);
    library_leave();
    return ok && check_none_missing(reader, bytes, size, error);
}

/* Slices of the part of the array that has this shape and starts at `origin`. */
struct region {
    int64_t origin[IO_MAX_AXES];
    struct io_shape shape;
    int64_t first, count;
    int64_t pitch; /* elements from one slice to the next in memory */
};

static void convert_box(const struct io_reader *reader, const struct io_shape *box,
                        const char *stored, int64_t pitch, gpusolve_type type, char *data)
{
    struct numbers numbers = {dtype_of_type(box->type), stored, NULL};
    int64_t slices = shape_slices(box), slice = shape_slice_elements(box);
    int64_t run = pitch == slice ? slices : 1;
    for (int64_t i = 0; i < slices; i += run) {
        char *to = data + (size_t)(i * pitch) * gpusolve_type_size(type);
        if (reader->is_column_major)
            column_major_gather(&numbers, box, i, run, type, to);
        else
            dtype_convert(&numbers.dtype, stored + (size_t)(i * slice) * dtype_size(&numbers.dtype),
                          type, to, run * slice);
    }
}

static bool read_region(const struct io_reader *reader, const struct region *region,
                        gpusolve_type type, char *data, struct io_error *error)
{
    int64_t slice = shape_slice_elements(&region->shape), step = region->count;
    char *scratch = NULL;
    if (reader->is_column_major || type != region->shape.type || region->pitch != slice) {
        int64_t slice_bytes = slice * (int64_t)gpusolve_type_size(region->shape.type);
        /* Where slices lie across the file, few at a time would mean many short reads. */
        int64_t least = stored_axis(reader, 0) > 0 ? IO_WINDOW_ROWS : 1;
        step = smaller(step, larger(SCRATCH_BYTES / slice_bytes, least));
        scratch = grow_within_memory(NULL, 0, (size_t)(step * slice_bytes));
        if (!scratch)
            return io_fail_system(error, reader->path, "read", ENOMEM);
    }
    bool ok = true;
    for (int64_t done = 0; ok && done < region->count;) {
        char *to = data + (size_t)(done * region->pitch) * gpusolve_type_size(type);
        int64_t corner[IO_MAX_AXES];
        struct io_shape box;
        done += shape_take_box(&region->shape, region->first + done,
                               smaller(step, region->count - done), corner, &box);
        for (int axis = 0; axis < box.axes; axis++)
            corner[axis] += region->origin[axis];
        ok = fetch(reader, corner, box.size, scratch ? scratch : to, error);
        if (ok && scratch)
            convert_box(reader, &box, scratch, region->pitch, type, to);
    }
    free(scratch);
    return ok;
}

/* Stores the length, which is 0 for a dataset that is not there. */
static bool load_whole(const struct io_reader *reader, const char *path, hid_t type, void **array,
                       int64_t *length, struct io_error *error)
{
    const struct hdf5 *hdf5 = reader->state;
    hid_t dataset = h5.H5Dopen2(hdf5->file, path, H5P_DEFAULT);
    *length = dataset < 0 ? 0 : dataset_length(dataset);
    free(*array);
    *array = *length >= 0 && *length <= SHAPE_MAX_ELEMENTS
                 ? grow_within_memory(NULL, 0, (size_t)*length * h5.H5Tget_size(type))
                 : NULL;
    bool ok = *array || io_fail_system(error, reader->path, "hold the matrix", ENOMEM);
    if (ok && *length > 0 && h5.H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, *array) < 0)
        ok = fail_read(reader, error);
    hdf5_release(dataset);
    return ok;
}

static bool load_sparse(const struct io_reader *reader, struct io_error *error)
{
    struct hdf5 *hdf5 = reader->state;
    const struct variable *variable = &hdf5->variable;
    hid_t index = *h5.H5T_NATIVE_UINT64_g;
    int64_t starts = 0, rows = 0, values = 0;
    if (!load_whole(reader, variable->starts, index, &hdf5->starts, &starts, error) ||
        !load_whole(reader, variable->rows, index, &hdf5->rows, &rows, error) ||
        !load_whole(reader, variable->values, hdf5->memory_type, &hdf5->values, &values, error))
        return false;
    hdf5->sparse = (struct sparse){{dtype_of_type(variable->type), hdf5->values, NULL},
                                   hdf5->starts,
                                   hdf5->rows,
                                   sizeof(uint64_t),
                                   starts,
                                   smaller(rows, values)};
    return true;
}

static bool hdf5_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                      void *data, struct io_error *error)
{
    const struct hdf5 *hdf5 = reader->state;
    if (hdf5->variable.starts[0]) {
        if (!hdf5_enter(reader->path, error))
            return false;
        bool loaded = hdf5->sparse.starts || load_sparse(reader, error);
        library_leave();
        return loaded && sparse_read(reader, &hdf5->sparse, first, count, type, data, error);
    }
    struct region region = {{0}, reader->shape, first, count, shape_slice_elements(&reader->shape)};
    return read_region(reader, &region, type, data, error);
}

static bool hdf5_read_window(struct io_reader *reader, const struct io_window *window,
                             gpusolve_type type, char *data, struct io_error *error)
{
    struct region region = {
        {window->top, window->left}, reader->shape, 0, window->rows, window->ld};
    region.shape.size[0] = window->rows;
    region.shape.size[1] = window->columns;
    return read_region(reader, &region, type, data, error);
}

static bool check_filters(const struct io_reader *reader, hid_t storage, struct io_error *error)
{
    for (int i = 0; i < h5.H5Pget_nfilters(storage); i++) {
        char name[64] = "";
        unsigned flags = 0, configuration = 0;
        size_t values = 0;
        H5Z_filter_t filter = h5.H5Pget_filter2(storage, (unsigned)i, &flags, &values, NULL,
                                                sizeof name - 1, name, &configuration);
        if (h5.H5Zfilter_avail(filter) <= 0)
            return io_fail(
                error, reader->path, 0,
                "the dataset is compressed with filter %d (%s), which this libhdf5 lacks; "
                "set HDF5_PLUGIN_PATH to its plugin, or save it with gzip compression",
                (int)filter, name);
    }
    return true;
}

/* Room for the chunks that a slice touches, so that the next read does not unpack them again. Plain
 * chunks of whole systems need none: any part of one is a single read. */
static void set_cache(const struct io_reader *reader, hid_t storage, hid_t access)
{
    const struct io_shape *shape = &reader->shape;
    hsize_t stored[H5S_MAX_RANK];
    int axes = h5.H5Pget_chunk(storage, H5S_MAX_RANK, stored);
    if (axes < shape->axes || shape_elements(shape) == 0)
        return;
    const hsize_t *chunk = stored + (axes - shape->axes);
    bool is_direct = h5.H5Pget_nfilters(storage) == 0 && stored_axis(reader, 0) == 0;
    double each = (double)gpusolve_type_size(shape->type), count = 2;
    for (int axis = 0; axis < shape->axes; axis++) {
        double size = (double)shape->size[axis], step = (double)chunk[stored_axis(reader, axis)];
        each *= step;
        count *= axis ? ceil(size / step) : 1;
        is_direct = is_direct && (axis == 0 || step == size);
    }
    /* MATLAB's chunks are columns, so that each row of a matrix touches all of them. */
    double bytes = fmin(count * each, 0x1p60);
    if (shape->axes != 2 || !fits_in_memory((size_t)(1.5 * bytes)))
        bytes = fmin(bytes, fmax(MAX_CACHE_BYTES, each));
    size_t slots = (size_t)fmin(SLOTS_PER_CHUNK * fmin(count, bytes / each), MAX_SLOTS) | 1;
    h5.H5Pset_chunk_cache(access, slots, is_direct ? 0 : (size_t)bytes, 1);
}

static bool open_dense(struct io_reader *reader, struct io_error *error)
{
    struct hdf5 *hdf5 = reader->state;
    hid_t dataset = h5.H5Dopen2(hdf5->file, hdf5->variable.values, H5P_DEFAULT);
    hid_t storage = h5.H5Dget_create_plist(dataset);
    hid_t access = h5.H5Pcreate(*h5.H5P_CLS_DATASET_ACCESS_ID_g);
    set_cache(reader, storage, access);
    bool ok = check_filters(reader, storage, error) &&
              virtual_check_sources(reader, hdf5->file, storage, error);
    hdf5->missing = attribute_number(dataset, "_FillValue");
    if (h5.H5Aexists(dataset, "scale_factor") > 0 || h5.H5Aexists(dataset, "add_offset") > 0)
        ok = io_fail(error, reader->path, 0,
                     "the dataset is packed with NetCDF's scale_factor or add_offset; save the "
                     "unpacked values");
    if (reader->shape.axes > 1 && h5.H5Aexists(dataset, "rhdf5-NA.OK") > 0)
        ok =
            io_fail(error, reader->path, 0,
                    "R's rhdf5 wrote this, and it is the transpose unless native = TRUE was given; "
                    "write it that way and remove its attribute 'rhdf5-NA.OK' with "
                    "h5deleteAttribute, or use write.csv");
    hdf5_release(storage);
    hdf5_release(dataset); /* only the first handle sets the cache */
    if (ok) {
        hdf5->dataset = h5.H5Dopen2(hdf5->file, hdf5->variable.values, access);
        ok = hdf5->dataset >= 0 || fail_read(reader, error);
    }
    hdf5_release(access);
    return ok;
}

static enum origin origin_of(const struct source *source)
{
    if (source_starts_with(source, "MATLAB 7.3"))
        return ORIGIN_MATLAB;
    bool is_julia = source_starts_with(source, "HDF5-based Julia Data Format") ||
                    source_starts_with(source, "Julia data file (HDF5)");
    return is_julia ? ORIGIN_JULIA : ORIGIN_UNKNOWN;
}

static bool find_variable(struct io_reader *reader, struct io_error *error)
{
    struct hdf5 *hdf5 = reader->state;
    enum origin origin = origin_of(reader->source);
    if (reader->name && variable_find(hdf5->file, origin, reader->name, &hdf5->variable))
        return true;
    if (!variable_list(hdf5->file, origin, reader->catalog))
        return fail_read(reader, error);
    const char *name = reader_choose(reader, error);
    return name &&
           (variable_find(hdf5->file, origin, name, &hdf5->variable) || fail_read(reader, error));
}

static bool open_variable(struct io_reader *reader, const char *file, struct io_error *error)
{
    struct hdf5 *hdf5 = reader->state;
    const struct variable *variable = &hdf5->variable;
    hid_t access = h5.H5Pcreate(*h5.H5P_CLS_FILE_ACCESS_ID_g);
    h5.H5Pset_sieve_buf_size(access, 0); /* or a window would read the columns of other ranks */
    hdf5->file = h5.H5Fopen(file, HDF5_READ_ONLY, access);
    bool is_open = hdf5->file >= 0 || fail_read(reader, error);
    hdf5_release(access);
    if (!is_open || !find_variable(reader, error))
        return false;
    reader->shape = (struct io_shape){.type = variable->type, .axes = variable->axes};
    memcpy(reader->shape.size, variable->size, sizeof reader->shape.size);
    if (variable->by_columns
            ? !column_major_set_shape(reader, variable->type, variable->axes, variable->size, error)
            : !shape_check(&reader->shape, SHAPE_MAX_ELEMENTS, reader->path, 0, error))
        return false;
    hdf5->memory_type = hdf5_memory_type(variable->type, variable->parts[0], variable->parts[1]);
    reader->random_access = true;
    reader->has_windows = !variable->starts[0];
    return variable->starts[0] || open_dense(reader, error);
}

static bool hdf5_open(struct io_reader *reader, struct io_error *error)
{
    const char *file = source_file(reader->source, error);
    if (!file || !hdf5_enter(reader->path, error))
        return false;
    bool ok = open_variable(reader, file, error);
    library_leave();
    return ok;
}

static void hdf5_close(struct io_reader *reader)
{
    struct hdf5 *hdf5 = reader->state;
    struct io_error error;
    if (hdf5->file > 0 && hdf5_enter(reader->path, &error)) {
        hdf5_release(type_is_complex(hdf5->variable.type) ? hdf5->memory_type : 0);
        hdf5_release(hdf5->dataset);
        hdf5_release(hdf5->file);
        library_leave();
    }
    free(hdf5->starts);
    free(hdf5->rows);
    free(hdf5->values);
}

const struct reader_format hdf5_reader = {sizeof(struct hdf5), hdf5_open, hdf5_read, hdf5_close,
                                          hdf5_read_window};
