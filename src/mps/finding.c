#include "mps/finding.h"

#include <stdarg.h>
#include <stdio.h>

#include "mps/text.h"

void finding_add(struct findings *findings, enum level level, const char *topic, const char *fix,
                 const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "problem"};
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    printf("%-8s %s: %s\n", levels[level], topic, text);
    if (fix)
        printf("%-8s fix: %s\n", "", fix);
    findings->warnings += level == WARNING;
    findings->problems += level == PROBLEM;
}
