/* What the tests of src/io share. Each test runs in an empty directory of its own. */
#ifndef GPUSOLVE_TESTS_IO_SUPPORT_H
#define GPUSOLVE_TESTS_IO_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "io/io.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define IO_TEST(function) cmocka_unit_test_setup_teardown(function, enter_scratch, leave_scratch)

int enter_scratch(void **state);
int leave_scratch(void **state);

/* These return the path. put_gzip adds a member to the file. */
const char *put_bytes(const char *path, const void *bytes, size_t size);
const char *put_text(const char *path, const char *text);
const char *put_gzip(const char *path, const void *bytes, size_t size);
/* The path of a pipe that holds a few bytes, good until the next call. */
const char *put_pipe(const void *bytes, size_t size);

void assert_file_holds(const char *path, const char *text);
void assert_contains(const char *text, const char *part);
void assert_error(const struct io_error *error, enum io_fault fault, const char *part);
int files_here(void);

/* A file, and what must come of it: "f64 2x2: 1 2 3 4", or a part of the message that refuses it.
 * A notice must be given if and only if `notice` is set, and contain it. */
struct example {
    const char *content, *outcome, *notice;
};

/* Takes a reader that may have failed to open, and closes it. */
void assert_outcome(struct io_reader *reader, struct io_error *error,
                    const struct example *example);
void assert_file_outcome(const char *path, const char *outcome);
/* Each as the file "f". */
void assert_examples(const struct example *examples, size_t count);

/* The same sequence in every test. */
uint64_t random_bits(void);
int64_t random_below(int64_t bound);

#endif
