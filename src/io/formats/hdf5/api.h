/* libhdf5, called through h5 between hdf5_enter and library_leave. */
#ifndef GPUSOLVE_IO_FORMATS_HDF5_API_H
#define GPUSOLVE_IO_FORMATS_HDF5_API_H

#include <hdf5.h>

#include "io/formats/library.h"

/* clang-format off */
#define HDF5_SYMBOLS(X) \
    X(H5open) X(H5dont_atexit) X(H5free_memory) X(H5Idec_ref) X(H5Iget_type) X(H5Eset_auto2) \
    X(H5Ewalk2) X(H5Fopen) X(H5Fcreate) X(H5Fclose) X(H5Oopen) X(H5Lvisit) X(H5Aexists) \
    X(H5Aopen) X(H5Aread) X(H5Aget_type) X(H5Aget_space) X(H5Dopen2) X(H5Dcreate2) X(H5Dread) \
    X(H5Dget_type) X(H5Dget_space) X(H5Dget_offset) X(H5Dget_create_plist) X(H5Screate_simple) \
    X(H5Sget_simple_extent_dims) X(H5Sget_simple_extent_npoints) X(H5Sselect_hyperslab) \
    X(H5Tcreate) X(H5Tinsert) X(H5Tget_class) X(H5Tget_size) X(H5Tget_nmembers) \
    X(H5Tget_member_name) X(H5Tget_member_type) X(H5Tis_variable_str) X(H5Pcreate) \
    X(H5Pget_chunk) X(H5Pget_nfilters) X(H5Pget_filter2) X(H5Pset_chunk_cache) \
    X(H5Pset_sieve_buf_size) X(H5Pset_alloc_time) X(H5Pset_fill_time) X(H5Pset_obj_track_times) \
    X(H5Pset_create_intermediate_group) X(H5Zfilter_avail) X(H5P_CLS_FILE_ACCESS_ID_g) \
    X(H5Fget_name) X(H5Pget_layout) X(H5Pget_virtual_count) X(H5Pget_virtual_filename) \
    X(H5Pget_virtual_dsetname) \
    X(H5T_NATIVE_FLOAT_g) X(H5T_NATIVE_DOUBLE_g) X(H5T_NATIVE_UINT64_g) \
    X(H5P_CLS_DATASET_ACCESS_ID_g) X(H5P_CLS_DATASET_CREATE_ID_g) X(H5P_CLS_LINK_CREATE_ID_g)
/* clang-format on */

extern struct hdf5_api {
    HDF5_SYMBOLS(LIBRARY_MEMBER)
} h5;

/* The header's names for these call the library directly. */
enum { HDF5_READ_ONLY = 0, HDF5_TRUNCATE = 2 };

bool hdf5_enter(const char *path, struct io_error *error);

/* Closes an identifier of any kind, unless it is not positive. */
void hdf5_release(hid_t id);

/* The library's innermost account of the call that has just failed. */
struct hdf5_cause {
    char text[256];
};
struct hdf5_cause hdf5_cause(void);

/* The type of an element in memory, with these names for the parts of a complex one. It is to be
 * released only if it is complex. */
hid_t hdf5_memory_type(gpusolve_type type, const char *real, const char *imaginary);

#endif
