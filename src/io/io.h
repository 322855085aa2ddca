/* Array files, in the formats of formats/table.c, plain or gzipped.
 *
 * In memory every array is packed in C order, whatever the file's order. A call that can fail
 * returns false or NULL and fills `error`; nothing here prints or exits. Closing takes NULL.
 * A program that wants errors for a closed pipe and a file size limit ignores SIGPIPE and SIGXFSZ.
 */
#ifndef GPUSOLVE_IO_IO_H
#define GPUSOLVE_IO_IO_H

#include <stdbool.h>
#include <stdint.h>

#include <gpusolve.h>

/* The values are the command's exit statuses. */
enum io_fault { IO_FAULT_MACHINE = 1, IO_FAULT_INPUT = 2 };

struct io_error {
    enum io_fault fault;
    char message[8192]; /* "FILE:LINE: cause; remedy", one line, control characters escaped */
};

enum { IO_MAX_AXES = 16 };

/* Arrays are read and written in slices. These run along the first axis and, in C order, along the
 * `folded` axes after it, so that a batch of several axes is one series of systems. */
struct io_shape {
    gpusolve_type type; /* integers and booleans read as f64, half precision as f32 */
    int axes;           /* at least 1, which a single column of text has */
    int64_t size[IO_MAX_AXES];
    bool batch_last; /* a MATLAB file has the axes of the slices last and reversed, as its pages */
    int folded;
};

/* Splits FILE:NAME, as in run.h5:/step/Z. Stores FILE and returns NAME, which points into `path`.
 * Without a NAME, it stores the whole path and returns NULL. A file that exists is never split.
 * Readers and writers take FILE:NAME; whatever else looks at the file needs FILE. */
enum { IO_PATH_SIZE = 4097 };
const char *io_path_split(const char *path, char file[IO_PATH_SIZE]);

/* How to read a file that can be read in two ways. Zeros, or a NULL pointer, refuse it. */
struct io_options {
    enum io_labels { IO_LABELS_UNSET, IO_LABELS_YES, IO_LABELS_NO } labels;
    enum io_decimal { IO_DECIMAL_UNSET, IO_DECIMAL_POINT, IO_DECIMAL_COMMA } decimal;
    enum io_batch_axis { IO_BATCH_UNSET, IO_BATCH_FIRST, IO_BATCH_LAST } batch_axis;
};

struct io_reader;

/* Tells the format by content and learns the shape. Only text is read whole to do so. */
struct io_reader *io_reader_open(const char *path, const struct io_options *options,
                                 struct io_error *error);

/* The same for the two sides of a system. The shape that each must have settles labels, headers
 * and MATLAB's batch axis, and ends text that has too many rows. B takes the options of A. */
struct io_reader *io_reader_open_matrix(const char *path, const struct io_options *options,
                                        struct io_error *error);
struct io_reader *io_reader_open_rhs(const char *path, const struct io_reader *matrix,
                                     struct io_error *error);

const struct io_shape *io_reader_shape(const struct io_reader *reader);

/* Before the first read, makes slices run along so many axes. Pages have theirs already. */
void io_reader_fold(struct io_reader *reader, int axes);

/* What was skipped or assumed in reading text, as one line for the user to see; NULL if nothing. */
const char *io_reader_notice(const struct io_reader *reader);

/* One version of a file. That of a pipe is all zeros. */
struct io_stamp {
    uint64_t device, inode;
    int64_t size, modified; /* in bytes and nanoseconds */
};

/* The version that was opened. Every open and read fails if the open file has been written to. */
struct io_stamp io_reader_stamp(const struct io_reader *reader);

/* Fails if `path` now leads to another version, also one that was renamed into its place. */
bool io_stamp_check(const char *path, const struct io_stamp *stamp, struct io_error *error);

/* True if threads may read any ranges at once. Otherwise (a pipe, gzip, .npz, Matrix Market) reads
 * must come one at a time and in rising order, with gaps allowed. */
bool io_reader_is_random_access(const struct io_reader *reader);

/* Converts `count` slices, from `first`, to `type`. Refuses complex data for a real type. */
bool io_reader_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                    void *data, struct io_error *error);

/* Part of a matrix, and the elements from one row to the next in memory. */
struct io_window {
    int64_t top, rows, left, columns, ld;
};

/* A window of so many rows is read well in either order of the file. */
enum { IO_WINDOW_ROWS = 512 };

/* True of a matrix in a plain .npy file or in HDF5. Threads may then read any windows at once, and
 * no more of the file is read than those. */
bool io_reader_has_windows(const struct io_reader *reader);
bool io_reader_read_window(struct io_reader *reader, const struct io_window *window,
                           gpusolve_type type, void *data, struct io_error *error);
void io_reader_close(struct io_reader *reader);

/* The shape from the start of the file alone, for sharing out work. For text, which has no header,
 * it is a guess that takes the matrix to be square; a pipe is left unread and counts as 1 x 1. */
bool io_probe(const char *path, const struct io_options *options, struct io_shape *shape,
              struct io_error *error);

struct io_writer;

/* The extension picks the format; a NULL path is text on stdout. Nothing appears under `path`,
 * and an older file there is untouched, until the commit. */
struct io_writer *io_writer_open(const char *path, const struct io_shape *shape,
                                 struct io_error *error);
/* Appends the next `count` slices. */
bool io_writer_write(struct io_writer *writer, int64_t count, const void *data,
                     struct io_error *error);
bool io_writer_commit(struct io_writer *writer, struct io_error *error);
/* Discards what was not committed. */
void io_writer_close(struct io_writer *writer);

/* Fails if `path` has no known extension, could not be created, or holds other arrays than the one
 * to be written. Leaves nothing behind. */
bool io_writer_check(const char *path, struct io_error *error);
/* Fails if the format of `path` cannot hold an array of this shape. */
bool io_writer_check_shape(const char *path, const struct io_shape *shape, struct io_error *error);

/* Any other file that must appear whole or not at all, such as the report. */
struct io_output;

struct io_output *io_output_open(const char *path, struct io_error *error);
bool io_output_write(struct io_output *output, const void *bytes, size_t size,
                     struct io_error *error);
bool io_output_commit(struct io_output *output, struct io_error *error);
void io_output_close(struct io_output *output);

/* Fails if `path` could not be created. Leaves nothing behind, and does not open a FIFO. */
bool io_output_check(const char *path, struct io_error *error);

/* Where the file would be made, past any symbolic links. To be freed; NULL without memory. */
char *io_output_destination(const char *path);

/* Removes the temporary files of all open outputs. Safe in a signal handler. */
void io_output_abandon_all(void);

enum { IO_LIST_WORDS = 8 };

/* A line of a list file, its paths resolved against the list's directory. */
struct io_list_entry {
    char *a, *b, *x;          /* b is NULL on a line of two paths */
    const char *x_as_written; /* the end of x */
    char *fault;              /* what is wrong with a line that gives no paths; otherwise NULL */
    char **
        words; /* with a fault: its first IO_LIST_WORDS words as paths, or NULL for each it lacks */
    int64_t line;
};

struct io_list {
    struct io_list_entry *entries;
    int64_t count;
    bool has_folder; /* false for a pipe or a descriptor */
};

/* Whether lines are "A B X", "A X", or either. */
enum io_list_form { IO_LIST_WITH_B, IO_LIST_EITHER, IO_LIST_WITHOUT_B };

/* A file with no line of that form is refused. */
bool io_list_read(const char *path, enum io_list_form form, struct io_list *list,
                  struct io_error *error);
void io_list_free(struct io_list *list);

#endif
