/* HDF5, as one contiguous dataset with h5py's complex type. The library lays the file out in a
 * scratch file, with a hole for the data, and the output is that file with the hole filled. So X
 * streams to any output, and a full disk is met in our own writes. */
#include <string.h>

#include "io/dtype.h"
#include "io/error.h"
#include "io/formats/hdf5/api.h"
#include "io/output.h"
#include "io/shape.h"
#include "io/writer.h"

static bool hdf5_check(const char *path, const char *array, struct io_error *error)
{
    const char *slash = strrchr(array, '/'), *last = slash ? slash + 1 : array;
    if (!*last || strcmp(last, ".") == 0)
        return io_fail(error, path, 0, "that names a group; end it in the name of a dataset");
    if (!hdf5_enter(path, error))
        return false;
    library_leave();
    return true;
}

static bool fail_layout(const struct io_writer *writer, struct io_error *error)
{
    io_fail(error, writer->name, 0, "cannot write: %s", hdf5_cause().text);
    error->fault = IO_FAULT_MACHINE;
    return false;
}

static bool add_dataset(struct io_writer *writer, hid_t file, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    hsize_t size[IO_MAX_AXES];
    for (int axis = 0; axis < shape->axes; axis++)
        size[axis] = (hsize_t)shape->size[axis];
    hid_t space = h5.H5Screate_simple(shape->axes, size, NULL);
    hid_t type = hdf5_memory_type(shape->type, "r", "i");
    hid_t link = h5.H5Pcreate(*h5.H5P_CLS_LINK_CREATE_ID_g);
    h5.H5Pset_create_intermediate_group(link, true);
    hid_t storage = h5.H5Pcreate(*h5.H5P_CLS_DATASET_CREATE_ID_g);
    h5.H5Pset_alloc_time(storage, H5D_ALLOC_TIME_EARLY);
    h5.H5Pset_fill_time(storage, H5D_FILL_TIME_NEVER);
    h5.H5Pset_obj_track_times(storage, false);

    hid_t dataset = h5.H5Dcreate2(file, writer->array, type, space, link, storage, H5P_DEFAULT);
    if (dataset >= 0 && shape_elements(shape) > 0)
        writer->data_offset = (int64_t)h5.H5Dget_offset(dataset);
    bool ok = (dataset >= 0 && writer->data_offset >= 0) || fail_layout(writer, error);
    hdf5_release(dataset);
    hdf5_release(storage);
    hdf5_release(link);
    hdf5_release(type_is_complex(shape->type) ? type : 0);
    hdf5_release(space);
    return ok;
}

static bool hdf5_begin(struct io_writer *writer, struct io_error *error)
{
    if (!writer_open_scratch(writer, error) || !hdf5_enter(writer->name, error))
        return false;
    hid_t file =
        h5.H5Fcreate(output_scratch_path(writer->scratch), HDF5_TRUNCATE, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = file >= 0 ? add_dataset(writer, file, error) : fail_layout(writer, error);
    if (file >= 0 && h5.H5Fclose(file) < 0 && ok)
        ok = fail_layout(writer, error);
    library_leave();
    output_unlink_scratch(writer->scratch);
    return ok && writer_copy_scratch(writer, 0, writer->data_offset, error);
}

static bool hdf5_end(struct io_writer *writer, struct io_error *error)
{
    int64_t end = writer->data_offset + (int64_t)writer_bytes(writer, shape_slices(&writer->shape));
    return writer_copy_scratch(writer, end, INT64_MAX, error);
}

const struct writer_format hdf5_writer = {IO_MAX_AXES, hdf5_check, hdf5_begin, writer_write_raw,
                                          hdf5_end};
