#include "problem/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <gpusolve.h>

static _Thread_local char last_message[MESSAGE_BYTES];

const char *gpusolve_last_message(void)
{
    return last_message;
}

gpusolve_error message_set(gpusolve_error error, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_message, text, strlen(text) + 1);
    return error;
}
