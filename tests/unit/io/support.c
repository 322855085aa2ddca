#include "support.h"

#include <dirent.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static char scratch[PATH_MAX];
static uint64_t random_state;

int enter_scratch(void **state)
{
    (void)state;
    random_state = 1;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/gpusolve-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch(void **state)
{
    (void)state;
    return chdir("/") || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *put_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *put_text(const char *path, const char *text)
{
    return put_bytes(path, text, strlen(text));
}

const char *put_gzip(const char *path, const void *bytes, size_t size)
{
    gzFile file = gzopen(path, "ab1");
    assert_non_null(file);
    assert_int_equal(gzwrite(file, bytes, (unsigned)size), size);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

const char *put_pipe(const void *bytes, size_t size)
{
    static char path[32];
    static int ends[2] = {-1, -1};
    if (ends[0] >= 0)
        close(ends[0]);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes, size), size);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    return path;
}

void assert_file_holds(const char *path, const char *text)
{
    char found[1024] = "";
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(found, 1, sizeof found - 1, file);
    fclose(file);
    assert_string_equal(found, text);
    assert_int_equal(size, strlen(text));
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("expected \"%s\" in \"%s\"", part, text ? text : "");
}

void assert_error(const struct io_error *error, enum io_fault fault, const char *part)
{
    assert_contains(error->message, part);
    assert_int_equal(error->fault, fault);
}

int files_here(void)
{
    int count = -2;
    DIR *directory = opendir(".");
    while (directory && readdir(directory))
        count++;
    if (directory)
        closedir(directory);
    return count;
}

static bool describe(struct io_reader *reader, FILE *text, struct io_error *error)
{
    const struct io_shape *shape = io_reader_shape(reader);
    bool is_complex = shape->type == GPUSOLVE_C64 || shape->type == GPUSOLVE_C128;
    int64_t elements = 1;
    fputs(gpusolve_type_name(shape->type), text);
    for (int axis = 0; axis < shape->axes; axis++) {
        fprintf(text, "%c%" PRId64, axis ? 'x' : ' ', shape->size[axis]);
        elements *= shape->size[axis];
    }
    fputc(':', text);

    double values[128];
    assert_in_range(elements, 0, COUNT(values) / 2);
    if (!io_reader_read(reader, 0, shape->size[0], is_complex ? GPUSOLVE_C128 : GPUSOLVE_F64,
                        values, error))
        return false;
    for (int64_t i = 0; i < elements; i++) {
        if (is_complex)
            fprintf(text, " %.15g%+.15gj", values[2 * i], values[2 * i + 1]);
        else
            fprintf(text, " %.15g", values[i]);
    }
    return true;
}

void assert_outcome(struct io_reader *reader, struct io_error *error, const struct example *example)
{
    char found[2048] = "";
    FILE *text = fmemopen(found, sizeof found, "w");
    bool read = reader && describe(reader, text, error);
    fclose(text);
    if (read ? strcmp(found, example->outcome) != 0 : !strstr(error->message, example->outcome))
        fail_msg("%s\ngave     %s\nexpected %s", example->content, read ? found : error->message,
                 example->outcome);

    const char *notice = read ? io_reader_notice(reader) : NULL;
    if (!read)
        assert_int_equal(error->fault, IO_FAULT_INPUT);
    if (example->notice)
        assert_contains(notice, example->notice);
    else if (notice)
        fail_msg("%s\ngave the notice %s", example->content, notice);
    io_reader_close(reader);
}

void assert_file_outcome(const char *path, const char *outcome)
{
    struct io_error error;
    assert_outcome(io_reader_open(path, NULL, &error), &error,
                   &(struct example){path, outcome, NULL});
}

void assert_examples(const struct example *examples, size_t count)
{
    struct io_error error;
    for (size_t i = 0; i < count; i++)
        assert_outcome(io_reader_open(put_text("f", examples[i].content), NULL, &error), &error,
                       &examples[i]);
}

uint64_t random_bits(void)
{
    uint64_t halves[2];
    for (int i = 0; i < 2; i++) {
        random_state = random_state * 6364136223846793005U + 1442695040888963407U;
        halves[i] = random_state >> 32;
    }
    return halves[0] << 32 | halves[1];
}

int64_t random_below(int64_t bound)
{
    return (int64_t)((random_bits() >> 16) % (uint64_t)bound);
}
