/* A virtual dataset has its values in others, and reads as zeros where one of those is missing. */
#ifndef GPUSOLVE_IO_FORMATS_HDF5_VIRTUAL_H
#define GPUSOLVE_IO_FORMATS_HDF5_VIRTUAL_H

#include "io/formats/hdf5/api.h"
#include "io/reader.h"

/* Fails if a source is missing. `storage` is the creation list of any dataset of `file`. Needs
 * hdf5_enter. */
bool virtual_check_sources(const struct io_reader *reader, hid_t file, hid_t storage,
                           struct io_error *error);

#endif
