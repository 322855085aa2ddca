#include "mps/system/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "mps/system/text.h"

static bool uses_syslog;

void cause_set(struct cause *cause, const char *format, ...)
{
    struct cause fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    text_make_printable(fresh.text);
    *cause = fresh;
}

void say(int priority, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    if (priority <= LOG_NOTICE)
        fprintf(stderr, "gpusolve-mps: %s\n", line);
    if (uses_syslog)
        syslog(priority, "%s", line);
}

void say_to_syslog_too(void)
{
    openlog("gpusolve-mps", LOG_PID, LOG_DAEMON);
    uses_syslog = true;
}
