#include "cli/solve/report/results.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/common/ranks.h"
#include "common/integer.h"
#include "io/output.h"

enum { CHUNK_ROWS = 1024, COLUMNS = 4, MOST_COLUMNS = 7, LONGEST_ROW = 190 };

struct results {
    const char *path;
    const struct io_list *list;
    bool has_pivots;
    int columns;

    FILE *spool;
    off_t *offsets;   /* by entry, in the spool */
    int64_t *holders; /* by entry: 1 + the rank whose spool has it, or 0 */

    /* The file is one of these two, and gets a chunk of rows at a time. */
    struct io_writer *npy;
    struct io_output *csv;
    int held;
    double table[CHUNK_ROWS * MOST_COLUMNS];
    char text[CHUNK_ROWS * LONGEST_ROW];
};

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool begin_file(struct results *results, int64_t rows, struct failure *failure)
{
    struct io_error error;
    if (has_extension(results->path, ".npy")) {
        struct io_shape shape = {.type = GPUSOLVE_F64, .axes = 2, .size = {rows, results->columns}};
        results->npy = io_writer_open(results->path, &shape, &error);
        return results->npy || fail_io(failure, &error);
    }
    char header[LONGEST_ROW];
    snprintf(header, sizeof header, "status,backward_error,rcond,error%s%s\n",
             results->list->count > 0 ? ",line,member" : "", results->has_pivots ? ",pivot" : "");
    results->csv = io_output_open(results->path, &error);
    return (results->csv && io_output_write(results->csv, header, strlen(header), &error)) ||
           fail_io(failure, &error);
}

static size_t format_table(struct results *results)
{
    char *end = results->text;
    const double *row = results->table;
    for (int i = 0; i < results->held; i++, row += results->columns) {
        end = stpcpy(end, gpusolve_status_name((int)row[0]));
        for (int column = 1; column < results->columns; column++)
            end += snprintf(end, LONGEST_ROW / MOST_COLUMNS, ",%.17g",
                            isnan(row[column]) ? NAN : row[column]);
        *end++ = '\n';
    }
    return (size_t)(end - results->text);
}

static bool flush_table(struct results *results, struct failure *failure)
{
    struct io_error error;
    bool written =
        results->npy ? io_writer_write(results->npy, results->held, results->table, &error)
                     : io_output_write(results->csv, results->text, format_table(results), &error);
    results->held = 0;
    return written || fail_io(failure, &error);
}

static bool put_row(struct results *results, const struct result_row *row, int64_t line,
                    int64_t member, struct failure *failure)
{
    double cells[MOST_COLUMNS] = {row->status, row->backward_error, row->rcond,
                                  row->error,  (double)line,        (double)member};
    if (results->has_pivots)
        cells[results->columns - 1] =
            row->status == GPUSOLVE_NOT_POSITIVE_DEFINITE ? row->pivot : (double)NAN;
    memcpy(results->table + (ptrdiff_t)results->held * results->columns, cells,
           (size_t)results->columns * sizeof *cells);
    return ++results->held < CHUNK_ROWS || flush_table(results, failure);
}

static bool end_file(struct results *results, struct failure *failure)
{
    struct io_error error;
    return flush_table(results, failure) &&
           ((results->npy ? io_writer_commit(results->npy, &error)
                          : io_output_commit(results->csv, &error)) ||
            fail_io(failure, &error));
}

static const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool fail_spool(struct failure *failure)
{
    return fail(failure, EXIT_MACHINE,
                "%s: cannot hold the rows of --results: %s; set TMPDIR to another folder",
                spool_folder(), strerror(errno));
}

static bool open_spool(struct results *results, struct failure *failure)
{
    results->offsets = calloc((size_t)results->list->count, sizeof *results->offsets);
    results->holders = calloc((size_t)results->list->count, sizeof *results->holders);
    if (!results->offsets || !results->holders)
        return fail_memory(failure);
    char path[IO_PATH_SIZE];
    snprintf(path, sizeof path, "%s/gpusolve-XXXXXX", spool_folder());
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return fail_spool(failure);
    unlink(path);
    results->spool = fdopen(file, "w+");
    if (!results->spool)
        close(file);
    return results->spool || fail_memory(failure);
}

static bool check_path(const char *path, struct failure *failure)
{
    struct io_error error;
    if (!has_extension(path, ".npy") && !has_extension(path, ".csv") && !output_is_in_place(path))
        return fail(failure, EXIT_USAGE, "%s: the name for --results must end in .csv or .npy",
                    path);
    return io_output_check(path, &error) || fail_io(failure, &error);
}

struct results *results_open(const struct request *request, const struct io_list *list,
                             struct failure *failure)
{
    struct results *results = calloc(1, sizeof *results);
    if (!results) {
        fail_memory(failure);
        return NULL;
    }
    results->path = request->results;
    results->list = list;
    results->has_pivots = request->goal.method == GPUSOLVE_CHOLESKY;
    results->columns = COLUMNS + (list->count > 0 ? 2 : 0) + results->has_pivots;
    if ((ranks_self() != 0 || check_path(results->path, failure)) &&
        (list->count == 0 || open_spool(results, failure)))
        return results;
    results_close(results);
    return NULL;
}

bool results_add(struct results *results, const struct result_block *block, int64_t systems,
                 struct failure *failure)
{
    if (!results)
        return true;
    if (block->first == 0 && results->spool)
        results->offsets[block->entry] = ftello(results->spool);
    else if (block->first == 0 && !begin_file(results, systems, failure))
        return false;
    for (int64_t i = 0; i < block->count; i++) {
        struct result_row row = result_row_of(block, i);
        if (!results->spool) {
            if (!put_row(results, &row, 0, 0, failure))
                return false;
        } else if (fwrite_unlocked(&row, sizeof row, 1, results->spool) != 1) {
            return fail_spool(failure);
        }
    }
    return true;
}

bool results_commit(struct results *results, int64_t entry, struct failure *failure)
{
    if (!results)
        return true;
    if (!results->spool)
        return end_file(results, failure);
    results->holders[entry] = 1 + ranks_self();
    return true;
}

/* Rows travel even after a failure, because the other side waits for them. */
static void move_entry(struct results *results, int64_t entry, int64_t systems,
                       struct failure *failure)
{
    int holder = (int)results->holders[entry] - 1;
    if (holder == ranks_self() && fseeko(results->spool, results->offsets[entry], SEEK_SET) != 0)
        fail_spool(failure);
    for (int64_t first = 0; first < systems; first += CHUNK_ROWS) {
        struct result_row rows[CHUNK_ROWS];
        size_t count = (size_t)smaller(CHUNK_ROWS, systems - first);
        if (holder != ranks_self()) {
            ranks_receive(holder, rows, count * sizeof *rows);
        } else if (fread(rows, sizeof *rows, count, results->spool) != count) {
            memset(rows, 0, sizeof rows);
            fail_spool(failure);
        }
        if (ranks_self() != 0)
            ranks_send_to_first(rows, count * sizeof *rows);
        for (size_t i = 0; ranks_self() == 0 && i < count && failure->status == 0; i++)
            put_row(results, &rows[i], results->list->entries[entry].line, first + (int64_t)i,
                    failure);
    }
}

void results_gather(struct results *results, const int64_t *starts, struct failure *failure)
{
    if (!results || !results->spool)
        return;
    int64_t entries = results->list->count;
    ranks_sum(results->holders, entries);
    if (fflush(results->spool) != 0 || ferror(results->spool))
        fail_spool(failure);
    if (ranks_self() == 0)
        begin_file(results, starts[entries], failure);
    for (int64_t i = 0; i < entries; i++)
        if (results->holders[i] == 1 + ranks_self() ||
            (ranks_self() == 0 && results->holders[i] > 0))
            move_entry(results, i, starts[i + 1] - starts[i], failure);
    if (ranks_agree(failure) && ranks_self() == 0)
        end_file(results, failure);
}

void results_close(struct results *results)
{
    if (!results)
        return;
    if (results->spool)
        fclose(results->spool);
    io_writer_close(results->npy);
    io_output_close(results->csv);
    free(results->offsets);
    free(results->holders);
    free(results);
}
