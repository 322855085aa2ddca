#include "cli/solve/shapes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/element.h"
#include "common/integer.h"

/* Small systems fill a GPU with few bytes, and small pieces mean little memory to pin. A modest
 * batch is cut finer still, so that its stages overlap and ranks can share it. */
enum { LARGEST_SMALL_N = 32, WANTED_PIECES = 32, ALIGNMENT = 256 };
#define SMALL_N_PIECE (16 * MEBIBYTE)
#define LARGE_N_PIECE (128 * MEBIBYTE)
#define LEAST_PIECE MEBIBYTE

struct shape_text {
    char text[80];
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
    for (int axis = 0; axis < input.shape->axes; axis++)
        if (input.shape->size[axis] < 1)
            return fail(failure, EXIT_USAGE, "%s: the array is empty: its shape is %s", input.path,
                        format_shape(input.shape).text);
    if (type != 0 && !type_is_complex(type) && type_is_complex(input.shape->type))
        return fail(failure, EXIT_USAGE,
                    "%s: the data is complex, and --type %s would drop the imaginary parts; use "
                    "c64 or c128",
                    input.path, gpusolve_type_name(type));
    return true;
}

static bool fit_a(struct named_shape a, struct shapes *shapes, struct failure *failure)
{
    const struct io_shape *shape = a.shape;
    shapes->is_batch = shape->axes == 3;
    shapes->count = shapes->is_batch ? shape->size[0] : 1;
    shapes->n = shape->size[shape->axes - 1];
    if (shapes->n == (shape->axes == 1 ? 1 : shape->size[shape->axes - 2]))
        return true;
    return fail(failure, EXIT_USAGE,
                "%s: A must be square, (n, n) or (count, n, n), but its shape is %s", a.path,
                format_shape(shape).text);
}

static bool fit_b(struct named_shape a, struct named_shape b, struct shapes *shapes,
                  struct failure *failure)
{
    const int64_t *size = b.shape->size;
    int axes = b.shape->axes;
    int rows = shapes->is_batch ? 1 : 0;
    bool is_row = !shapes->is_batch && axes == 2 && size[0] == 1 && size[1] == shapes->n;
    bool is_columns = (axes == rows + 1 || axes == rows + 2) && size[rows] == shapes->n &&
                      (!shapes->is_batch || size[0] == shapes->count);
    /* Text cannot tell (count, 1) from (count). */
    bool is_scalars = shapes->n == 1 && axes == 1 && size[0] == shapes->count;
    if (is_row || is_columns || is_scalars) {
        shapes->nrhs = is_columns && axes == rows + 2 ? size[rows + 1] : 1;
        shapes->x = *b.shape;
        return true;
    }
    struct shape_text vector = format_shape(&shapes->x);
    return fail(failure, EXIT_USAGE,
                "%s: B has shape %s, but A (%s) has shape %s, so B must be %s or %.*s, k)", b.path,
                format_shape(b.shape).text, a.path, format_shape(a.shape).text, vector.text,
                (int)strlen(vector.text) - 1, vector.text);
}

static double system_bytes(const struct shapes *shapes)
{
    double n = (double)shapes->n;
    return n * (n + 2 * (double)shapes->nrhs) * (double)gpusolve_type_size(shapes->type) +
           sizeof(gpusolve_result) + sizeof(double);
}

static void cut_into_pieces(struct shapes *shapes)
{
    int64_t each = (int64_t)system_bytes(shapes);
    int64_t most = (shapes->n <= LARGEST_SMALL_N ? SMALL_N_PIECE : LARGE_N_PIECE) / each;
    int64_t wanted = larger(divide_up(shapes->count, WANTED_PIECES), LEAST_PIECE / each);
    int64_t pieces = divide_up(shapes->count, larger(1, smaller(wanted, most)));
    shapes->piece_systems = divide_up(shapes->count, pieces);
    shapes->pieces = divide_up(shapes->count, shapes->piece_systems);
}

bool shapes_find(struct named_shape a, struct named_shape b, gpusolve_type type,
                 struct shapes *shapes, struct failure *failure)
{
    if (!check_input(a, type, failure) || (b.shape && !check_input(b, type, failure)) ||
        !fit_a(a, shapes, failure))
        return false;
    shapes->nrhs = 1;
    shapes->x = shapes->is_batch ? (struct io_shape){.axes = 2, .size = {shapes->count, shapes->n}}
                                 : (struct io_shape){.axes = 1, .size = {shapes->n}};
    shapes->x.batch_last = a.shape->batch_last;
    if (b.shape && !fit_b(a, b, shapes, failure))
        return false;
    if (type == 0)
        type = b.shape ? promote_types(a.shape->type, b.shape->type) : a.shape->type;
    shapes->type = shapes->x.type = type;
    if (system_bytes(shapes) > 0x1p60)
        return fail(failure, EXIT_USAGE, "%s: a system of this size fits in no memory", a.path);
    cut_into_pieces(shapes);
    return true;
}

static int64_t align(int64_t bytes)
{
    return divide_up(bytes, ALIGNMENT) * ALIGNMENT;
}

struct piece_layout shapes_piece_layout(const struct shapes *shapes)
{
    int64_t systems = shapes->piece_systems;
    int64_t vectors = align(shapes_x_bytes(shapes, systems));
    struct piece_layout layout;
    layout.b = align(systems * shapes->n * shapes->n * (int64_t)gpusolve_type_size(shapes->type));
    layout.x = layout.b + vectors;
    layout.results = layout.x + vectors;
    layout.errors = layout.results + systems * (int64_t)sizeof(gpusolve_result);
    layout.size = layout.errors + systems * (int64_t)sizeof(double);
    return layout;
}

int64_t shapes_systems_in_piece(const struct shapes *shapes, int64_t piece)
{
    return smaller(shapes->piece_systems, shapes->count - piece * shapes->piece_systems);
}

int64_t shapes_x_bytes(const struct shapes *shapes, int64_t systems)
{
    return systems * shapes->n * shapes->nrhs * (int64_t)gpusolve_type_size(shapes->type);
}

int64_t shapes_x_slices(const struct shapes *shapes, int64_t systems)
{
    return shapes->is_batch ? systems : shapes->x.size[0];
}

double shapes_cost(const struct shapes *shapes)
{
    /* In multiply-adds, with a rough price for moving an element and for opening the files. */
    const double element = 200;
    const double files = 1e7;
    double n = (double)shapes->n;
    double k = (double)shapes->nrhs;
    double parts = type_parts(shapes->type);
    double system = parts * parts * n * n * (n / 3 + 2 * k) + parts * element * n * (n + 2 * k);
    return files + (double)shapes->count * system;
}
