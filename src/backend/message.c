#include "backend/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_message[768];

gpusolve_error message_set(gpusolve_error error, const char *format, ...)
{
    char text[sizeof last_message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_message, text, strlen(text) + 1);
    return error;
}

const char *gpusolve_last_message(void)
{
    return last_message;
}
