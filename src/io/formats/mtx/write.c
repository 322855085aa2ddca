/* Matrix Market, as a general array. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/element.h"
#include "io/error.h"
#include "io/number.h"
#include "io/shape.h"
#include "io/writer.h"

static bool mtx_begin(struct io_writer *writer, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    return sink_print(writer->sink, error,
                      "%%%%MatrixMarket matrix array %s general\n%" PRId64 " %" PRId64 "\n",
                      type_is_complex(shape->type) ? "complex" : "real", shape->size[0],
                      shape_slice_elements(shape));
}

static bool write_by_column(struct io_writer *writer, int64_t rows, const void *data,
                            struct io_error *error)
{
    gpusolve_type type = writer->shape.type;
    int64_t columns = shape_slice_elements(&writer->shape);
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t row = 0; row < rows; row++) {
            char text[2 * NUMBER_MAX_TEXT + 2];
            struct element value = element_load(data, type, row * columns + column);
            size_t used = number_format(text, value.re);
            if (type_is_complex(type)) {
                text[used++] = ' ';
                used += number_format(text + used, value.im);
            }
            text[used++] = '\n';
            if (!sink_write(writer->sink, text, used, error))
                return false;
        }
    }
    return true;
}

/* The format goes down the columns, so rows that come in parts are held until the last. */
static bool mtx_write(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error)
{
    int64_t rows = writer->shape.size[0];
    int64_t columns = shape_slice_elements(&writer->shape);
    if (columns == 1 || count == rows)
        return write_by_column(writer, count, data, error);

    size_t row_size = (size_t)columns * gpusolve_type_size(writer->shape.type);
    if (!writer->held)
        writer->held = grow_within_memory(NULL, 0, (size_t)rows * row_size);
    if (!writer->held)
        return io_fail_system(error, writer->name, "hold the matrix", ENOMEM);
    memcpy((char *)writer->held + (size_t)writer->written * row_size, data,
           (size_t)count * row_size);
    return writer->written + count < rows || write_by_column(writer, rows, writer->held, error);
}

const struct writer_format mtx_writer = {2, NULL, mtx_begin, mtx_write, NULL};
