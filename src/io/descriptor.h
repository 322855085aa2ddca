/* Whole reads and writes, through short counts, signals and non-blocking descriptors. */
#ifndef GPUSOLVE_IO_DESCRIPTOR_H
#define GPUSOLVE_IO_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DESCRIPTOR_NEXT = -1 };

/* Reads at `offset`, or at DESCRIPTOR_NEXT. Returns the bytes read, fewer than `size` only at the
 * end, or -1 with errno set. */
int64_t descriptor_read(int fd, void *bytes, size_t size, int64_t offset);

/* Sets errno on failure. */
bool descriptor_write(int fd, const void *bytes, size_t size);

#endif
