/* What the fuzz targets share. */
#ifndef GPUSOLVE_TESTS_FUZZ_HARNESS_H
#define GPUSOLVE_TESTS_FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads a file of `prefix` and then `data`, whole, and gzipped slice by slice. Aborts if the two
 * disagree, or if a refusal is not a one-line input error. Returns the plain file's path. */
const char *fuzz_reader(const void *prefix, size_t prefix_size, const uint8_t *data, size_t size);

#endif
