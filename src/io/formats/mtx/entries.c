/* The entries of a Matrix Market file. Threads take parts of the text in turn and parse them at
 * once. Only when the parts before one are done is it known where its entries and lines belong. */
#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/host.h"
#include "common/integer.h"
#include "common/threads.h"
#include "io/error.h"
#include "io/formats/mtx/mtx.h"
#include "io/number.h"

enum { PART_BYTES = 256 << 10, ENTRIES_PER_THREAD = 50000, MAX_THREADS = 16 };

struct entry {
    int64_t row, column, line;
    double value[2];
};

struct job {
    struct io_reader *reader;
    const struct dense *dense;
    struct io_error *error;

    pthread_mutex_t input; /* for the reader's lines, and these: */
    int64_t parts_taken;
    struct io_error input_error;

    pthread_mutex_t turn; /* for the rest */
    pthread_cond_t turn_changed;
    int64_t parts_done, lines_done, found, first_extra_line;
    struct entry next; /* the place of an array's next entry */
    bool failed;
};

struct part {
    struct lines lines;
    struct entry *entries;
    int64_t count, capacity;
};

static bool fail_form(const struct io_reader *reader, const char *line, const struct entry *entry,
                      struct io_error *error)
{
    static const char *const indices[] = {"", " ROW", " ROW COLUMN"};
    static const char *const numbers[] = {"", " VALUE", " REAL IMAGINARY"};
    const struct mtx *mtx = reader->state;
    assert(mtx->indices <= 2 && mtx->numbers <= 2);
    return io_fail(error, reader->path, entry->line,
                   "the banner calls for lines of%s%s, but this one is '%.*s'",
                   indices[mtx->indices], numbers[mtx->numbers], io_excerpt(strlen(line)), line);
}

static bool parse_entry(const struct io_reader *reader, const char *line, struct entry *entry,
                        struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    const char *text = line;
    int64_t index[2] = {1, 1};
    for (int i = 0; text && i < mtx->indices; i++)
        text = mtx_scan_whole(skip_blanks(text), &index[i]);
    for (int i = 0; text && i < mtx->numbers; i++) {
        const char *word = skip_blanks(text);
        text = end_of_word(number_scan(word, &entry->value[i]));
        if (!text && *word)
            return io_fail(error, reader->path, entry->line, "'%.*s' is not a number%s",
                           io_excerpt(word_length(word)), word,
                           strchr(word, ',') ? "; Matrix Market has no commas" : "");
    }
    if (!text || !at_line_end(text))
        return fail_form(reader, line, entry, error);
    if (mtx->indices == 0)
        return true;

    if (index[0] < 1 || index[0] > mtx->rows || index[1] < 1 || index[1] > mtx->columns)
        return io_fail(error, reader->path, entry->line,
                       "the index (%" PRId64 ", %" PRId64 ") is out of range for a %" PRId64
                       " x %" PRId64 " matrix; indices count from 1",
                       index[0], index[1], mtx->rows, mtx->columns);
    entry->row = index[0] - 1;
    entry->column = index[1] - 1;
    return true;
}

/* Stores an entry on its own side of the diagonal, so that one given on both sides shows. */
static bool store_entry(const struct io_reader *reader, const struct dense *dense,
                        const struct entry *entry, struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    assert(dense->parts <= 2);
    double *dtype = element_at(mtx, dense, entry->row, entry->column);
    if (mtx->indices == 0) {
        memcpy(dtype, entry->value, (size_t)dense->parts * sizeof *dtype);
        return true;
    }
    if (mtx->symmetry != GENERAL && !is_zero(entry->value, dense->parts)) {
        int64_t row = entry->row + 1;
        int64_t column = entry->column + 1;
        if (row == column && mtx->symmetry == SKEW_SYMMETRIC)
            return io_fail(error, reader->path, entry->line,
                           "a skew-symmetric matrix has a zero diagonal, but (%" PRId64 ", %" PRId64
                           ") is not zero",
                           row, column);
        if (row != column && !is_zero(element_at(mtx, dense, column - 1, row - 1), dense->parts))
            return io_fail(error, reader->path, entry->line,
                           "both (%" PRId64 ", %" PRId64 ") and (%" PRId64 ", %" PRId64
                           ") are given, but a %s file lists one triangle; if it holds the whole "
                           "matrix, write general in the banner",
                           column, row, row, column, mtx_symmetry_name(mtx->symmetry));
    }
    for (int part = 0; part < dense->parts; part++)
        dtype[part] += entry->value[part];
    return true;
}

/* An array goes down the columns, and below the diagonal only if it has a symmetry. */
static int64_t first_row(const struct mtx *mtx, int64_t column)
{
    return mtx->symmetry == GENERAL ? 0 : column + (mtx->symmetry == SKEW_SYMMETRIC);
}

static void advance(const struct mtx *mtx, struct entry *place, int64_t count)
{
    for (place->row += count; place->row >= mtx->rows && place->column < mtx->columns;)
        place->row += first_row(mtx, ++place->column) - mtx->rows;
}

/* Takes the next line straight from the buffer if it is an entry in the usual spelling. */
static bool parse_usual_line(const struct mtx *mtx, struct lines *lines, struct entry *entry)
{
    const char *text = lines->buffer + lines->start, *end = lines->buffer + lines->end;
    text += lines->after_return && *text == '\n';
    int64_t index[2] = {1, 1};
    for (int i = 0; i < mtx->indices; i++)
        if (!(text = number_scan_count(skip_blanks(text), &index[i])) || (unsigned char)*text > ' ')
            return false;
    entry->value[0] = 1;
    entry->value[1] = 0;
    for (int i = 0; i < mtx->numbers; i++) {
        text = skip_blanks(text);
        if (end - text < NUMBER_LOOKAHEAD || !(text = number_scan_usual(text, &entry->value[i])))
            return false;
    }
    text += *text == '\r';
    if (*text != '\n' || index[0] < 1 || index[0] > mtx->rows || index[1] < 1 ||
        index[1] > mtx->columns)
        return false;
    entry->row = index[0] - 1;
    entry->column = index[1] - 1;
    entry->line = ++lines->number;
    lines->start = (size_t)(text + 1 - lines->buffer);
    lines->after_return = false;
    return true;
}

static bool make_room(struct part *part)
{
    int64_t capacity = 2 * part->capacity + 256;
    struct entry *entries = reallocarray(part->entries, (size_t)capacity, sizeof *entries);
    if (entries) {
        part->entries = entries;
        part->capacity = capacity;
    }
    return entries;
}

/* Stops before a bad line, which finish_part reads again once its number is known. */
static void parse_part(const struct io_reader *reader, struct part *part)
{
    struct lines *lines = &part->lines;
    struct io_error ignored;
    for (part->count = 0; part->count < part->capacity || make_room(part); part->count++) {
        struct entry *entry = &part->entries[part->count];
        if (parse_usual_line(reader->state, lines, entry))
            continue;
        const char *line = mtx_next_content(lines, &ignored);
        if (!line)
            return;
        *entry = (struct entry){.line = lines->number, .value = {1, 0}};
        if (!parse_entry(reader, line, entry, &ignored)) {
            lines_repeat(lines);
            return;
        }
    }
}

/* Entries past the promised number are only counted. */
static bool accept(struct job *job, struct entry *entry)
{
    const struct mtx *mtx = job->reader->state;
    if (job->found++ >= mtx->entries) {
        job->first_extra_line = job->first_extra_line ? job->first_extra_line : entry->line;
        return true;
    }
    if (mtx->indices == 0) {
        entry->row = job->next.row;
        entry->column = job->next.column;
        advance(mtx, &job->next, 1);
    }
    return !job->dense->values || store_entry(job->reader, job->dense, entry, job->error);
}

/* In the part's turn. The entries of an array cannot collide, so they are left for after it, and
 * the others are not: part->count is what remains. */
static bool finish_part(struct job *job, struct part *part)
{
    const struct mtx *mtx = job->reader->state;
    if (mtx->indices == 0 && job->dense->values && job->found + part->count <= mtx->entries) {
        job->found += part->count;
        advance(mtx, &job->next, part->count);
    } else {
        for (int64_t i = 0; i < part->count; i++) {
            part->entries[i].line += job->lines_done;
            if (!accept(job, &part->entries[i]))
                return false;
        }
        part->count = 0;
    }
    struct lines *lines = &part->lines;
    lines->number += job->lines_done;
    for (const char *line; (line = mtx_next_content(lines, job->error));) {
        struct entry entry = {.line = lines->number, .value = {1, 0}};
        if ((job->found < mtx->entries && !parse_entry(job->reader, line, &entry, job->error)) ||
            !accept(job, &entry))
            return false;
    }
    job->lines_done = lines->number;
    return !lines->failed;
}

/* Where columns are of one length, a row's entries are stored together, as they share cache lines.
 */
static void store_part(const struct job *job, const struct part *part, struct entry place)
{
    const struct mtx *mtx = job->reader->state;
    int parts = job->dense->parts;
    int64_t step = mtx->symmetry == GENERAL ? mtx->rows : part->count;
    for (int64_t first = 0; first < smaller(step, part->count); first++) {
        double *dtype = element_at(mtx, job->dense, place.row, place.column);
        for (int64_t i = first; i < part->count; i += step, dtype += parts) {
            dtype[parts - 1] = part->entries[i].value[1];
            dtype[0] = part->entries[i].value[0];
        }
        advance(mtx, &place, 1);
    }
}

static void *work(void *argument)
{
    struct job *job = argument;
    struct part part = {0};
    for (bool ok = true; ok;) {
        pthread_mutex_lock(&job->input);
        ok = lines_split(&job->reader->lines, PART_BYTES, &part.lines, &job->input_error);
        int64_t turn = job->parts_taken++;
        pthread_mutex_unlock(&job->input);
        if (!ok)
            break;
        parse_part(job->reader, &part);

        pthread_mutex_lock(&job->turn);
        while (job->parts_done != turn)
            pthread_cond_wait(&job->turn_changed, &job->turn);
        struct entry place = job->next;
        ok = !job->failed && finish_part(job, &part);
        job->failed = !ok;
        job->parts_done++;
        pthread_cond_broadcast(&job->turn_changed);
        pthread_mutex_unlock(&job->turn);
        if (ok)
            store_part(job, &part, place);
    }
    lines_free(&part.lines);
    free(part.entries);
    return NULL;
}

bool mtx_read_entries(struct io_reader *reader, const struct dense *dense, struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    struct job job = {.reader = reader,
                      .dense = dense,
                      .error = error,
                      .input = PTHREAD_MUTEX_INITIALIZER,
                      .turn = PTHREAD_MUTEX_INITIALIZER,
                      .turn_changed = PTHREAD_COND_INITIALIZER,
                      .lines_done = reader->lines.number,
                      .next.row = first_row(mtx, 0)};
    int64_t wanted = smaller(mtx->entries / ENTRIES_PER_THREAD, MAX_THREADS);
    int64_t threads = wanted > 1 ? smaller(wanted, host_core_count()) : 1;
    threads_run((int)threads, work, &job);

    if (!job.failed && reader->lines.failed)
        *error = job.input_error;
    if (job.failed || reader->lines.failed)
        return false;
    return job.found == mtx->entries ||
           io_fail(error, reader->path,
                   job.first_extra_line ? job.first_extra_line : job.lines_done,
                   "the header on line %" PRId64 " promises %" PRId64
                   " entries, but the file has %" PRId64 "; %s",
                   mtx->size_line, mtx->entries, job.found,
                   job.first_extra_line ? "correct the header or remove the rest"
                                        : "it is cut short, or the header is wrong");
}
