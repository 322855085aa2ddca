/* The input is the whole file. It is also read as both sides of a system, and as a list. */
#include "harness.h"
#include "io/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_reader("", 0, data, size);
    struct io_error error;
    struct io_options options = {.labels = size % 3, .decimal = size / 3 % 3};
    struct io_reader *matrix = io_reader_open_matrix(path, &options, &error);
    if (matrix)
        io_reader_close(io_reader_open_rhs(path, matrix, &error));
    io_reader_close(matrix);

    struct io_list list;
    if (io_list_read(path, IO_LIST_EITHER, &list, &error))
        io_list_free(&list);
    return 0;
}
