#include "cli/common/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(struct failure *failure, int status, const char *format, ...)
{
    if (failure->status == 0) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(failure->message, sizeof failure->message, format, arguments);
        va_end(arguments);
        failure->status = status;
    }
    return false;
}

bool fail_memory(struct failure *failure)
{
    return fail(failure, EXIT_MACHINE, "out of host memory");
}

bool fail_io(struct failure *failure, const struct io_error *error)
{
    return fail(failure, (int)error->fault, "%s", error->message);
}

bool fail_library(struct failure *failure, gpusolve_error error)
{
    bool usage = error == GPUSOLVE_ERROR_ARGUMENT || error == GPUSOLVE_ERROR_UNSUPPORTED;
    return fail(failure, usage ? EXIT_USAGE : EXIT_MACHINE, "%s", gpusolve_last_message());
}

void failure_prefix(struct failure *failure, const char *format, ...)
{
    char prefix[sizeof failure->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);

    struct failure prefixed = {0};
    fail(&prefixed, failure->status, "%s: %s", prefix, failure->message);
    *failure = prefixed;
}

int failure_print(const struct failure *failure)
{
    if (failure->status != 0)
        message_print("%s", failure->message);
    return failure->status;
}

void message_print(const char *format, ...)
{
    enum { TEXT_SIZE = 8192, ESCAPE_SIZE = 4 };
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char line[TEXT_SIZE * ESCAPE_SIZE + 16] = "gpusolve: ";
    size_t length = strlen(line);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < 0x20 || *c == 0x7f)
            length += (size_t)snprintf(line + length, ESCAPE_SIZE + 1, "\\x%02x", *c);
        else
            line[length++] = (char)*c;
    }
    line[length++] = '\n';
    fwrite(line, 1, length, stderr);
}

int finish_stdout(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    message_print("cannot write to standard output: %s", strerror(errno));
    return EXIT_MACHINE;
}
