#include "cli/solve/shapes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/element.h"
#include "common/integer.h"
#include "io/broadcast.h"
#include "io/shape.h"

/* Small systems fill a GPU with few bytes, and small pieces mean little memory to pin. A modest
 * batch is cut finer still, so that its stages overlap and ranks can share it. */
enum { LARGEST_SMALL_N = 32, WANTED_PIECES = 32, ALIGNMENT = 256 };
#define SMALL_N_PIECE (16 * MEBIBYTE)
#define LARGE_N_PIECE (128 * MEBIBYTE)
#define LEAST_PIECE MEBIBYTE

struct shape_text {
    char text[8 * IO_MAX_AXES];
};

static struct shape_text format_shape(const struct io_shape *shape)
{
    struct shape_text out = {""};
    for (int axis = 0; axis < shape->axes; axis++) {
        size_t used = strlen(out.text);
        snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64 "%s", axis ? ", " : "(",
                 shape->size[axis], axis + 1 == shape->axes ? ")" : "");
    }
    return out;
}

gpusolve_type promote_types(gpusolve_type a, gpusolve_type b)
{
    bool single = type_is_single(a) && type_is_single(b);
    if (type_is_complex(a) || type_is_complex(b))
        return single ? GPUSOLVE_C64 : GPUSOLVE_C128;
    return single ? GPUSOLVE_F32 : GPUSOLVE_F64;
}

static bool check_input(struct named_shape input, gpusolve_type type, struct failure *failure)
{
    if (type != 0 && !type_is_complex(type) && type_is_complex(input.shape->type))
        return fail(failure, EXIT_USAGE,
                    "%s: the data is complex, and --type %s would drop the imaginary parts; use "
                    "c64 or c128",
                    input.path, gpusolve_type_name(type));
    return true;
}

/* Text cannot tell (1, 1) from (1). */
static bool check_square(struct named_shape a, struct failure *failure)
{
    const int64_t *last = &a.shape->size[a.shape->axes - 1];
    return *last == (a.shape->axes == 1 ? 1 : last[-1]) ||
           fail(failure, EXIT_USAGE,
                "%s: A must be square, (n, n) or (..., n, n), but its shape is %s", a.path,
                format_shape(a.shape).text);
}

/* Of a vector for each matrix of A. */
static struct io_shape vectors_of(const struct io_shape *a)
{
    struct io_shape vectors = *a;
    vectors.axes = (int)larger(a->axes - 1, 1);
    return vectors;
}

static bool fit_b(struct named_shape a, struct named_shape b, struct pairing *pairing,
                  int64_t *nrhs, struct failure *failure)
{
    const int64_t *size = b.shape->size, n = a.shape->size[a.shape->axes - 1];
    int axes = b.shape->axes;
    bool is_row = a.shape->axes < 3 && axes == 2 && size[0] == 1 && size[1] == n;
    /* Text cannot tell (count, 1) from (count). */
    bool is_scalars = a.shape->axes == 3 && n == 1 && axes == 1 && size[0] == a.shape->size[0];
    *pairing = is_row || is_scalars ? (struct pairing){FIT_EXACT, is_scalars, is_scalars, *b.shape}
                                    : broadcast_pair(a.shape, b.shape);
    *nrhs = !is_row && axes == pairing->b_batch_axes + 2 ? size[axes - 1] : 1;
    if (pairing->fit != FIT_NONE)
        return true;
    struct io_shape vectors = vectors_of(a.shape);
    char each[sizeof(struct shape_text) + 32] = "";
    if (vectors.axes > 1)
        snprintf(each, sizeof each, "%s for a vector each, or ", format_shape(&vectors).text);
    return fail(failure, EXIT_USAGE,
                "%s: B has shape %s, but A (%s) has shape %s, so B must be %s(%" PRId64
                ") or (..., %" PRId64 ", k)%s",
                b.path, format_shape(b.shape).text, a.path, format_shape(a.shape).text, each, n, n,
                *each ? " with batch axes that broadcast with those of A" : "");
}

static struct members find_members(const struct io_shape *shape, int axes, int batch_axes)
{
    struct members members = {.axes = axes, .count = 1};
    for (int axis = axes - 1; axis >= 0; axis--) {
        members.steps[batch_axes - axes + axis] = shape->size[axis] == 1 ? 0 : members.count;
        members.count *= shape->size[axis];
    }
    return members;
}

/* What a system adds to a piece. */
static double system_bytes(const struct shapes *shapes)
{
    double n = (double)shapes->n, k = (double)shapes->nrhs;
    double columns = (shapes->shares_a ? 0 : n) + (shapes->goal.task == TASK_SOLVE ? 2 * k : k);
    return n * columns * (double)gpusolve_type_size(shapes->type) + sizeof(gpusolve_result) +
           sizeof(double);
}

static void cut_into_pieces(struct shapes *shapes)
{
    int64_t each = (int64_t)system_bytes(shapes);
    int64_t most = (shapes->n <= LARGEST_SMALL_N ? SMALL_N_PIECE : LARGE_N_PIECE) / each;
    int64_t wanted = larger(divide_up(shapes->count, WANTED_PIECES), LEAST_PIECE / each);
    /* Each piece takes a pass over a shared A and its factors, which should be the lesser work. */
    int64_t least = larger(1, shapes_shared_bytes(shapes) / 2 / each);
    int64_t pieces = divide_up(shapes->count, larger(least, smaller(wanted, most)));
    shapes->piece_systems = pieces ? divide_up(shapes->count, pieces) : 0;
    shapes->pieces = pieces ? divide_up(shapes->count, shapes->piece_systems) : 1;
}

bool shapes_find(struct named_shape a, struct named_shape b, struct goal goal,
                 struct shapes *shapes, struct failure *failure)
{
    if (!check_input(a, goal.type, failure) || (b.shape && !check_input(b, goal.type, failure)) ||
        !check_square(a, failure))
        return false;
    int a_axes = (int)larger(a.shape->axes - 2, 0);
    *shapes = (struct shapes){.goal = goal, .n = a.shape->size[a.shape->axes - 1], .nrhs = 1};
    struct pairing pairing = {FIT_EXACT, a_axes, a_axes, vectors_of(a.shape)};
    if (b.shape && !fit_b(a, b, &pairing, &shapes->nrhs, failure))
        return false;
    shapes->type =
        goal.type ? goal.type : promote_types(a.shape->type, (b.shape ? b : a).shape->type);
    shapes->is_batch = pairing.batch_axes > 0;
    shapes->x = goal.task == TASK_INV ? *a.shape : pairing.x;
    shapes->x.type = shapes->type;
    shapes->x.folded = (int)larger(pairing.batch_axes - 1, 0);
    shapes->x.batch_last = (b.shape && pairing.b_batch_axes > 0 ? b : a).shape->batch_last;
    if (goal.task != TASK_SOLVE)
        shapes->nrhs = goal.task == TASK_INV ? shapes->n : 0;
    if (goal.task == TASK_LOGDET)
        shapes->x = shapes_of_logdets(shapes);

    struct io_error error;
    if (!shape_check(&shapes->x, SHAPE_MAX_ELEMENTS, "X", 0, &error))
        return fail_io(failure, &error);
    shapes->count = shapes->is_batch ? shape_slices(&shapes->x) : 1;
    shapes->members[OPERAND_A] = find_members(a.shape, a_axes, pairing.batch_axes);
    shapes->members[OPERAND_B] =
        b.shape ? find_members(b.shape, pairing.b_batch_axes, pairing.batch_axes)
                : shapes->members[OPERAND_A];
    shapes->shares_a = shapes->members[OPERAND_A].count == 1 && shapes->count > 1 &&
                       shape_elements(&shapes->x) > 0;
    cut_into_pieces(shapes);
    return true;
}

bool shapes_repeats(const struct shapes *shapes, enum operand operand)
{
    return shapes->members[operand].count < shapes->count;
}

int64_t shapes_member(const struct shapes *shapes, enum operand operand, int64_t system)
{
    return shape_offset(&shapes->x, 1 + shapes->x.folded, shapes->members[operand].steps, system);
}

struct io_shape shapes_of_logdets(const struct shapes *shapes)
{
    struct io_shape pairs = shapes->x;
    pairs.axes = shapes->is_batch ? pairs.folded + 2 : 1;
    pairs.size[pairs.axes - 1] = 2;
    return pairs;
}

static int64_t align(int64_t bytes)
{
    return divide_up(bytes, ALIGNMENT) * ALIGNMENT;
}

struct piece_layout shapes_piece_layout(const struct shapes *shapes)
{
    const struct goal *goal = &shapes->goal;
    int64_t systems = shapes->piece_systems;
    struct piece_layout layout;
    layout.b = shapes->shares_a ? 0 : align(shapes_bytes(shapes, OPERAND_A, systems));
    layout.x = layout.b + (goal->task == TASK_SOLVE ? align(shapes_x_bytes(shapes, systems)) : 0);
    layout.logdets = layout.x + align(shapes_x_bytes(shapes, systems));
    bool has_logdets = goal->adds_logdets || goal->task == TASK_LOGDET;
    layout.results =
        layout.logdets + (has_logdets ? align(shapes_logdet_bytes(shapes, systems)) : 0);
    layout.errors = layout.results + systems * (int64_t)sizeof(gpusolve_result);
    layout.pivots = layout.errors + systems * (int64_t)sizeof(double);
    layout.size = layout.pivots +
                  (goal->method == GPUSOLVE_CHOLESKY ? systems * (int64_t)sizeof(int32_t) : 0);
    /* An empty batch needs a buffer too. */
    layout.size = larger(layout.size, 1);
    return layout;
}

int64_t shapes_systems_in_piece(const struct shapes *shapes, int64_t piece)
{
    return smaller(shapes->piece_systems, shapes->count - piece * shapes->piece_systems);
}

int64_t shapes_bytes(const struct shapes *shapes, enum operand operand, int64_t systems)
{
    int64_t columns = operand == OPERAND_A ? shapes->n : shapes->nrhs;
    return systems * shapes->n * columns * (int64_t)gpusolve_type_size(shapes->type);
}

int64_t shapes_x_bytes(const struct shapes *shapes, int64_t systems)
{
    return shapes_bytes(shapes, OPERAND_B, systems);
}

int64_t shapes_logdet_bytes(const struct shapes *shapes, int64_t systems)
{
    return 2 * systems * (int64_t)gpusolve_type_size(shapes->type);
}

int64_t shapes_shared_bytes(const struct shapes *shapes)
{
    return shapes->shares_a
               ? shapes_bytes(shapes, OPERAND_A, 2) + shapes->n * (int64_t)sizeof(int32_t)
               : 0;
}

double shapes_cost(const struct shapes *shapes)
{
    /* In multiply-adds, with a rough price for moving an element and for opening the files. */
    const double element = 200;
    const double files = 1e7;
    double n = (double)shapes->n;
    double k = (double)shapes->nrhs;
    double parts = type_parts(shapes->type);
    double matrix = parts * n * n * (parts * n / 3 + element);
    double columns = parts * n * 2 * k * (parts * n + element);
    double count = (double)shapes->count;
    return files + (shapes->shares_a ? 1 : count) * matrix + count * columns;
}
