/* How the command fails: an exit status and one line of text, printed once by whoever ends it. */
#ifndef GPUSOLVE_CLI_COMMON_FAILURE_H
#define GPUSOLVE_CLI_COMMON_FAILURE_H

#include <stdbool.h>

#include <gpusolve.h>

#include "io/io.h"

enum exit_status { EXIT_SOLVED = 0, EXIT_MACHINE = 1, EXIT_USAGE = 2, EXIT_FLAGGED = 3 };
/* Plus a signal's number: what a shell shows for a process that it ended. */
enum { EXIT_SIGNAL_BASE = 128 };

enum { MESSAGE_SIZE = 8192 };

struct failure {
    int status; /* the exit status; 0 until something fails */
    char message[MESSAGE_SIZE];
};

/* These record a failure unless one is there already, and return false. */
bool fail(struct failure *failure, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool fail_memory(struct failure *failure);
bool fail_io(struct failure *failure, const struct io_error *error);
/* Takes the text from gpusolve_last_message, so call it on the thread that got the error. */
bool fail_library(struct failure *failure, gpusolve_error error);

/* Puts "PREFIX: " before the message. */
void failure_prefix(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints the message, if there is one, and returns the exit status. */
int failure_print(const struct failure *failure);

/* One line on stderr, in one write, as "gpusolve: TEXT" with control characters escaped. */
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Flushes stdout. Returns `status`, or EXIT_MACHINE with a message if the output was lost. */
int finish_stdout(int status);

#endif
