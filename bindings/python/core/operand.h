/* From an array's strides to the library's operands. The batch has the shape of the report, less
 * its last axis. An array has `axes` last axes of its own, and the others broadcast. */
#ifndef GPUSOLVE_PYTHON_OPERAND_H
#define GPUSOLVE_PYTHON_OPERAND_H

#include "array.h"

/* The ld of the array's matrices or vectors in that layout, or 0 if they are not so laid out. */
int64_t operand_ld(const struct array *array, int axes, gpusolve_layout layout);

/* False if the array must be copied first. The caller frees the data of an operand whose lookup is
 * GPUSOLVE_POINTERS. */
bool operand_describe(gpusolve_operand *operand, const struct array *array, int axes,
                      const struct array *report);

#endif
