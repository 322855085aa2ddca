#include "cli/geometry.h"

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

static bool fit_a(struct named_shape a, struct geometry *geometry, struct failure *failure)
{
    const struct io_shape *shape = a.shape;
    geometry->is_batch = shape->axes == 3;
    geometry->count = geometry->is_batch ? shape->size[0] : 1;
    geometry->n = shape->size[shape->axes - 1];
    if (geometry->n == (shape->axes == 1 ? 1 : shape->size[shape->axes - 2]))
        return true;
    return fail(failure, EXIT_USAGE,
                "%s: A must be square, (n, n) or (count, n, n), but its shape is %s", a.path,
                format_shape(shape).text);
}

static bool fit_b(struct named_shape a, struct named_shape b, struct geometry *geometry,
                  struct failure *failure)
{
    const int64_t *size = b.shape->size;
    int axes = b.shape->axes;
    int rows = geometry->is_batch ? 1 : 0;
    bool is_row = !geometry->is_batch && axes == 2 && size[0] == 1 && size[1] == geometry->n;
    bool is_columns = (axes == rows + 1 || axes == rows + 2) && size[rows] == geometry->n &&
                      (!geometry->is_batch || size[0] == geometry->count);
    /* Text cannot tell (count, 1) from (count). */
    bool is_scalars = geometry->n == 1 && axes == 1 && size[0] == geometry->count;
    if (is_row || is_columns || is_scalars) {
        geometry->nrhs = is_columns && axes == rows + 2 ? size[rows + 1] : 1;
        geometry->x = *b.shape;
        return true;
    }
    struct shape_text vector = format_shape(&geometry->x);
    return fail(failure, EXIT_USAGE,
                "%s: B has shape %s, but A (%s) has shape %s, so B must be %s or %.*s, k)", b.path,
                format_shape(b.shape).text, a.path, format_shape(a.shape).text, vector.text,
                (int)strlen(vector.text) - 1, vector.text);
}

static double system_bytes(const struct geometry *geometry)
{
    double n = (double)geometry->n;
    return n * (n + 2 * (double)geometry->nrhs) * (double)gpusolve_type_size(geometry->type) +
           sizeof(gpusolve_result) + sizeof(double);
}

static void cut_into_pieces(struct geometry *geometry)
{
    int64_t each = (int64_t)system_bytes(geometry);
    int64_t most = (geometry->n <= LARGEST_SMALL_N ? SMALL_N_PIECE : LARGE_N_PIECE) / each;
    int64_t wanted = larger(divide_up(geometry->count, WANTED_PIECES), LEAST_PIECE / each);
    int64_t pieces = divide_up(geometry->count, larger(1, smaller(wanted, most)));
    geometry->piece_systems = divide_up(geometry->count, pieces);
    geometry->pieces = divide_up(geometry->count, geometry->piece_systems);
}

bool geometry_find(struct named_shape a, struct named_shape b, gpusolve_type type,
                   struct geometry *geometry, struct failure *failure)
{
    if (!check_input(a, type, failure) || (b.shape && !check_input(b, type, failure)) ||
        !fit_a(a, geometry, failure))
        return false;
    geometry->nrhs = 1;
    geometry->x = geometry->is_batch
                      ? (struct io_shape){.axes = 2, .size = {geometry->count, geometry->n}}
                      : (struct io_shape){.axes = 1, .size = {geometry->n}};
    geometry->x.batch_last = a.shape->batch_last;
    if (b.shape && !fit_b(a, b, geometry, failure))
        return false;
    if (type == 0)
        type = b.shape ? promote_types(a.shape->type, b.shape->type) : a.shape->type;
    geometry->type = geometry->x.type = type;
    if (system_bytes(geometry) > 0x1p60)
        return fail(failure, EXIT_USAGE, "%s: a system of this size fits in no memory", a.path);
    cut_into_pieces(geometry);
    return true;
}

static int64_t align(int64_t bytes)
{
    return divide_up(bytes, ALIGNMENT) * ALIGNMENT;
}

struct piece_layout geometry_piece_layout(const struct geometry *geometry)
{
    int64_t systems = geometry->piece_systems;
    int64_t vectors = align(geometry_x_bytes(geometry, systems));
    struct piece_layout layout;
    layout.b =
        align(systems * geometry->n * geometry->n * (int64_t)gpusolve_type_size(geometry->type));
    layout.x = layout.b + vectors;
    layout.results = layout.x + vectors;
    layout.errors = layout.results + systems * (int64_t)sizeof(gpusolve_result);
    layout.size = layout.errors + systems * (int64_t)sizeof(double);
    return layout;
}

int64_t geometry_systems_in_piece(const struct geometry *geometry, int64_t piece)
{
    return smaller(geometry->piece_systems, geometry->count - piece * geometry->piece_systems);
}

int64_t geometry_x_bytes(const struct geometry *geometry, int64_t systems)
{
    return systems * geometry->n * geometry->nrhs * (int64_t)gpusolve_type_size(geometry->type);
}

int64_t geometry_x_slices(const struct geometry *geometry, int64_t systems)
{
    return geometry->is_batch ? systems : geometry->x.size[0];
}

double geometry_cost(const struct geometry *geometry)
{
    /* In multiply-adds, with a rough price for moving an element and for opening the files. */
    const double element = 200;
    const double files = 1e7;
    double n = (double)geometry->n;
    double k = (double)geometry->nrhs;
    double parts = type_parts(geometry->type);
    double system = parts * parts * n * n * (n / 3 + 2 * k) + parts * element * n * (n + 2 * k);
    return files + (double)geometry->count * system;
}
