#include "io/broadcast.h"

#include "common/integer.h"

/* An axis that an array lacks has length 1. */
static int64_t batch_size(const struct io_shape *shape, int batch_axes, int from_end)
{
    return from_end <= batch_axes ? shape->size[batch_axes - from_end] : 1;
}

static struct pairing pair_as(const struct io_shape *a, const struct io_shape *b, int b_batch_axes)
{
    int a_batch_axes = (int)larger(a->axes - 2, 0);
    int axes = (int)larger(a_batch_axes, b_batch_axes);
    struct pairing none = {FIT_NONE};
    struct pairing pairing = {a_batch_axes == b_batch_axes ? FIT_EXACT : FIT_BROADCAST,
                              axes,
                              b_batch_axes,
                              {.axes = axes}};
    if (b->size[b_batch_axes] != a->size[a->axes - 1])
        return none;
    for (int axis = 0; axis < axes; axis++) {
        int64_t of_a = batch_size(a, a_batch_axes, axes - axis);
        int64_t of_b = batch_size(b, b_batch_axes, axes - axis);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return none;
        if (of_a != of_b)
            pairing.fit = FIT_BROADCAST;
        pairing.x.size[axis] = of_a == 1 ? of_b : of_a;
    }
    for (int axis = b_batch_axes; axis < b->axes; axis++)
        pairing.x.size[pairing.x.axes++] = b->size[axis];
    return pairing;
}

struct pairing broadcast_pair(const struct io_shape *a, const struct io_shape *b)
{
    if (b->batch_last)
        return pair_as(a, b, 1 + b->folded);
    struct pairing vectors = {FIT_NONE}, matrices = pair_as(a, b, (int)larger(b->axes - 2, 0));
    if (b->axes == a->axes - 1)
        vectors = pair_as(a, b, b->axes - 1);
    return vectors.fit == FIT_EXACT || matrices.fit == FIT_NONE ? vectors : matrices;
}
