/* Delimited text: a line for each row, and a comment only where rows cannot show the shape. */
#include <inttypes.h>
#include <math.h>

#include "common/element.h"
#include "io/number.h"
#include "io/shape.h"
#include "io/writer.h"

static bool text_begin(struct io_writer *writer, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    if (shape->axes < 3 && shape_elements(shape) > 0)
        return true;
    bool ok = sink_print(writer->sink, error, "# shape");
    for (int axis = 0; ok && axis < shape->axes; axis++)
        ok = sink_print(writer->sink, error, " %" PRId64, shape->size[axis]);
    return ok && sink_print(writer->sink, error, "\n");
}

static bool text_write(struct io_writer *writer, int64_t count, const void *data,
                       struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    int64_t columns = shape->axes == 1 ? 1 : shape->size[shape->axes - 1];
    int64_t elements = count * shape_slice_elements(shape);
    for (int64_t i = 0; i < elements; i++) {
        char text[2 * NUMBER_MAX_TEXT + 3];
        struct element value = element_load(data, shape->type, i);
        size_t used = number_format(text, value.re);
        if (type_is_complex(shape->type)) {
            text[used++] = signbit(value.im) && !isnan(value.im) ? '-' : '+';
            used += number_format(text + used, fabs(value.im));
            text[used++] = 'j';
        }
        text[used++] = (char)((i + 1) % columns ? writer->delimiter : '\n');
        if (!sink_write(writer->sink, text, used, error))
            return false;
    }
    return true;
}

const struct writer_format text_writer = {IO_MAX_AXES, NULL, text_begin, text_write, NULL};
