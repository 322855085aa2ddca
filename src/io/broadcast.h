/* How the shape of a B goes with that of a square A. docs/command.md states the rules. */
#ifndef GPUSOLVE_IO_BROADCAST_H
#define GPUSOLVE_IO_BROADCAST_H

#include "io/io.h"

enum fit { FIT_NONE, FIT_BROADCAST, FIT_EXACT /* both have the same batch axes */ };

struct pairing {
    enum fit fit;
    int batch_axes, b_batch_axes; /* of X and of B; A has all but its last two */
    struct io_shape x;            /* only its axes and sizes */
};

struct pairing broadcast_pair(const struct io_shape *a, const struct io_shape *b);

#endif
