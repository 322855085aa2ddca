#include "io/formats/hdf5/virtual.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"

static bool holds(hid_t file, const char *dataset)
{
    hid_t object = h5.H5Oopen(file, dataset, H5P_DEFAULT);
    hdf5_release(object);
    return object >= 0;
}

static bool path_holds(const char *path, const char *dataset)
{
    hid_t file = h5.H5Fopen(path, HDF5_READ_ONLY, H5P_DEFAULT);
    bool found = file >= 0 && holds(file, dataset);
    hdf5_release(file);
    return found;
}

/* libhdf5 looks there too. Of an absolute name, it takes only the last part. */
static bool is_beside(hid_t file, const char *name, const char *dataset)
{
    char opened[PATH_MAX] = "", path[2 * PATH_MAX];
    h5.H5Fget_name(file, opened, sizeof opened);
    if (!realpath(opened, path))
        return false;
    (void)snprintf(strrchr(path, '/'), PATH_MAX, "/%s", *name == '/' ? strrchr(name, '/') : name);
    return path_holds(path, dataset);
}

bool virtual_check_sources(const struct io_reader *reader, hid_t file, hid_t storage,
                           struct io_error *error)
{
    size_t count = 0;
    if (h5.H5Pget_layout(storage) == H5D_VIRTUAL)
        h5.H5Pget_virtual_count(storage, &count);
    for (size_t i = 0; i < count; i++) {
        char name[PATH_MAX - 1] = "", dataset[PATH_MAX] = "";
        h5.H5Pget_virtual_filename(storage, i, name, sizeof name - 1);
        h5.H5Pget_virtual_dsetname(storage, i, dataset, sizeof dataset - 1);
        /* With a pattern, the dataset is only as long as its sources. */
        if (strstr(name, "%b") || strstr(dataset, "%b"))
            continue;
        if (strcmp(name, ".") == 0 ? !holds(file, dataset)
                                   : !is_beside(file, name, dataset) && !path_holds(name, dataset))
            return io_fail(
                error, reader->path, 0,
                "the dataset is virtual, and its source %s:%s cannot be opened; put that "
                "file beside this one, and neither gzip nor pipe them",
                name, dataset);
    }
    return true;
}
