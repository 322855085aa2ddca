/* What the readers of the formats share. */
#ifndef GPUSOLVE_IO_READER_H
#define GPUSOLVE_IO_READER_H

#include "io/formats/catalog.h"
#include "io/lines.h"

enum reader_purpose { READ_ANY, READ_MATRIX, READ_RHS, READ_SHAPE_ONLY, READ_NAMES };

struct io_reader {
    char *path;       /* as the user gave it */
    const char *name; /* the NAME of FILE:NAME, or NULL */
    struct source *source;
    struct lines lines; /* for the textual formats */
    enum reader_purpose purpose;
    struct io_options options;
    const struct io_reader *matrix; /* for READ_RHS, and only while opening */
    struct catalog *catalog;        /* only while opening, and empty at first */

    const struct reader_format *format;
    void *state; /* the format's own: state_size bytes, zero at first */
    struct io_shape shape;
    bool random_access, has_windows, is_column_major;
    bool has_decimal_commas;    /* or semicolons and no points, which come with them */
    int64_t matrix_market_line; /* of a comment or title that names that format */
    char *notice;
    int64_t next_slice; /* the least that may be read, without random access */
    bool failed;
};

struct reader_format {
    size_t state_size;
    /* Sets the shape, random_access and has_windows. */
    bool (*open)(struct io_reader *reader, struct io_error *error);
    /* The arguments have been checked, and there is something to read. */
    bool (*read)(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                 void *data, struct io_error *error);
    /* Frees what the state points to, also after a failed open. */
    void (*close)(struct io_reader *reader);
    /* Only for a matrix that has_windows. */
    bool (*read_window)(struct io_reader *reader, const struct io_window *window,
                        gpusolve_type type, char *data, struct io_error *error);
};

extern const struct reader_format npy_reader, npz_reader, hdf5_reader, mat_reader, octave_reader,
    mtx_reader, text_reader;

/* Opens the source, as it now stands, in a format. */
bool reader_start(struct io_reader *reader, const struct reader_format *format,
                  struct io_error *error);

/* For a format that has filled the catalog and not found the reader's name, or was given none.
 * Returns the name of the array to read, or NULL. */
const char *reader_choose(struct io_reader *reader, struct io_error *error);

/* Fills an empty catalog from a file. Fails if the file has any content but named entries. */
bool reader_list(const char *file, struct catalog *catalog, struct io_error *error);

bool octave_starts_variable(const char *line);

/* What follows %%MatrixMarket, or NULL if the line is no such banner. */
const char *mtx_banner(const char *line);
/* True of a line that names the format or has the words of its banner. */
bool mtx_is_mentioned(const char *line);

/* True if the line is a "# shape" comment that matters, whose sizes it then stores. */
bool text_shape_comment(const char *line, struct io_shape *shape);

/* Adds "PATH:LINE: ..." to the reader's notice. */
__attribute__((format(printf, 3, 4))) void reader_note(struct io_reader *reader, int64_t line,
                                                       const char *format, ...);

/* Serves a read from a copy of the whole array in the shape's type. */
void reader_copy_slices(const struct io_reader *reader, const void *array, int64_t first,
                        int64_t count, gpusolve_type type, void *data);

#endif
