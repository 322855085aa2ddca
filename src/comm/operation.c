#include "comm/operation.h"

#include <stdlib.h>

#include "common/integer.h"

enum {
    /* A message is cut in so many, so that copying and MPI overlap, while pieces stay large. */
    PIECES_WANTED = 4,
    SMALLEST_PIECE = 256 << 10,
    EXCHANGE_PIECE = 1 << 20,
    ALIGNMENT = 64
};

static void size_pieces(const operation *o, struct side *side)
{
    int64_t bytes = side->blocks * smaller(side->count, o->step) * o->extent;
    side->piece_bytes = (size_t)divide_up(bytes, ALIGNMENT) * ALIGNMENT;
}

int64_t operation_count(const operation *o)
{
    return larger(o->in.blocks ? o->in.count : 0, o->out.blocks ? o->out.count : 0);
}

bool operation_overlaps(const operation *o)
{
    size_t in = (size_t)(o->in.blocks * o->in.count * o->extent);
    size_t out = (size_t)(o->out.blocks * o->out.count * o->extent);
    return in > 0 && out > 0 && (uintptr_t)o->in.data < (uintptr_t)o->out.data + out &&
           (uintptr_t)o->out.data < (uintptr_t)o->in.data + in;
}

/* An exchange ends with a piece that is short, or empty. So counts that differ always show. */
void operation_cut(operation *o, int ranks)
{
    int64_t count = operation_count(o);
    if (o->kind == OPERATION_EXCHANGE) {
        o->step = EXCHANGE_PIECE / o->extent;
        o->pieces = count / o->step + 1;
    } else {
        int64_t across = o->extent * (o->kind >= OPERATION_GATHER ? ranks : 1);
        int64_t bytes =
            smaller(larger(count * across / PIECES_WANTED, SMALLEST_PIECE), LARGEST_PIECE);
        o->step = larger(bytes / across, 1);
        o->pieces = larger(divide_up(count, o->step), 1);
    }
    size_pieces(o, &o->in);
    size_pieces(o, &o->out);
}

bool side_has_piece(const operation *o, const struct side *side, int64_t piece)
{
    return side->blocks > 0 && piece * o->step <= side->count;
}

int side_span(const operation *o, const struct side *side, int64_t piece)
{
    return side_has_piece(o, side, piece) ? (int)smaller(side->count - piece * o->step, o->step)
                                          : 0;
}

char *side_slot(const operation *o, const struct side *side, int64_t piece)
{
    return side->slots + (size_t)(piece % o->window) * side->piece_bytes;
}

static char *in_first_block(const operation *o, const struct side *side, int64_t piece)
{
    return side_span(o, side, piece) > 0 ? side->data + piece * o->step * o->extent : NULL;
}

char *side_for_mpi(const operation *o, const struct side *side, int64_t piece)
{
    if (side->store)
        return side->store + (size_t)piece * side->piece_bytes;
    return side->is_on_device ? side_slot(o, side, piece) : in_first_block(o, side, piece);
}

struct line_copy side_copy(const operation *o, const struct side *side, int64_t piece, char *packed)
{
    size_t bytes = (size_t)(side_span(o, side, piece) * o->extent);
    size_t pitch = (size_t)(side->count * o->extent), lines = bytes > 0 ? (size_t)side->blocks : 0;
    char *own = in_first_block(o, side, piece);
    return side == &o->in ? (struct line_copy){packed, own, bytes, pitch, bytes, lines}
                          : (struct line_copy){own, packed, pitch, bytes, bytes, lines};
}

void operation_release(operation *o)
{
    if (atomic_fetch_sub(&o->owners, 1) > 1)
        return;
    free(o->in.store);
    free(o->out.store);
    free(o->transfers);
    free(o);
}
