#include "mps/doctor/finding.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "mps/system/text.h"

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

void finding_add_if_closed(struct findings *findings, const char *topic, const char *path,
                           mode_t needed, const char *use)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real))
        return;
    for (; real[0]; needed = S_IXOTH) {
        if (stat(real, &status) == 0 && (status.st_mode & needed) != needed) {
            finding_add(findings, WARNING, topic, "chmod o+rX it",
                        "%s is closed to other users, so their %s may fail", real, use);
            return;
        }
        *strrchr(real, '/') = '\0';
    }
}
