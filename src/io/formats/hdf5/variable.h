/* The arrays of an HDF5 file: plain datasets, and the variables of MATLAB 7.3, of Julia's JLD and
 * of Octave's save -hdf5, which are stored by columns and may be groups. Calls need hdf5_enter. */
#ifndef GPUSOLVE_IO_FORMATS_HDF5_VARIABLE_H
#define GPUSOLVE_IO_FORMATS_HDF5_VARIABLE_H

#include "io/formats/catalog.h"
#include "io/formats/hdf5/api.h"

/* The program that a file names in its user block. */
enum origin { ORIGIN_UNKNOWN, ORIGIN_MATLAB, ORIGIN_JULIA };

struct variable {
    /* Paths of datasets. Only a sparse matrix has the last two. */
    char values[IO_PATH_SIZE + 32], starts[IO_PATH_SIZE + 32], rows[IO_PATH_SIZE + 32];
    bool by_columns;
    gpusolve_type type;
    char parts[2][16]; /* of a complex number, as the file names them */
    int axes;
    int64_t size[H5S_MAX_RANK]; /* as the program that saved it shows them */
};

/* False if there is no array of numbers of this name. */
bool variable_find(hid_t file, enum origin origin, const char *name, struct variable *variable);

/* False if the file could not be walked. */
bool variable_list(hid_t file, enum origin origin, struct catalog *catalog);

/* Elements of a dataset, or -1. */
int64_t dataset_length(hid_t dataset);

/* An attribute that is one real number, or NaN. */
double attribute_number(hid_t object, const char *name);

#endif
