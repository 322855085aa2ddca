#include "io/formats/hdf5/api.h"

#include <stdio.h>

#include "io/dtype.h"

struct hdf5_api h5;
static const char *const names[] = {HDF5_SYMBOLS(LIBRARY_NAME) NULL};
static struct library library = {HDF5_FOLDER, HDF5_SONAME, names, &h5, false};

bool hdf5_enter(const char *path, struct io_error *error)
{
    if (!library_enter(&library, path, error))
        return false;
    /* Its exit handler would pull files from under a thread that is still reading, and it crashes
     * on a file that could not be closed. */
    h5.H5dont_atexit();
    h5.H5open();
    h5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* holds for one thread */
    return true;
}

void hdf5_release(hid_t id)
{
    if (id > 0)
        h5.H5Idec_ref(id);
}

static herr_t keep_first(unsigned depth, const H5E_error2_t *entry, void *argument)
{
    struct hdf5_cause *cause = argument;
    if (depth == 0 && entry->desc)
        (void)snprintf(cause->text, sizeof cause->text, "%s", entry->desc);
    return 0;
}

struct hdf5_cause hdf5_cause(void)
{
    struct hdf5_cause cause = {"no cause given"};
    h5.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
    return cause;
}

hid_t hdf5_memory_type(gpusolve_type type, const char *real, const char *imaginary)
{
    size_t size = dtype_of_type(type).scalar_size;
    hid_t scalar = size == sizeof(float) ? *h5.H5T_NATIVE_FLOAT_g : *h5.H5T_NATIVE_DOUBLE_g;
    if (!type_is_complex(type))
        return scalar;
    hid_t pair = h5.H5Tcreate(H5T_COMPOUND, 2 * size);
    h5.H5Tinsert(pair, real, 0, scalar);
    h5.H5Tinsert(pair, imaginary, size, scalar);
    return pair;
}
