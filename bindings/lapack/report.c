#include "report.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "settings.h"

enum { LINE_BYTES = 1024 };

static _Atomic int64_t counts[ROUTINES][GPUSOLVE_C128 + 1][OUTCOMES];

/* In one write, so that the lines of several ranks do not mix. */
static void print_line(const char *text)
{
    fprintf(stderr, "gpusolve_lapack[%ld]: %s\n", (long)getpid(), text);
}

void report_call(const struct call *call, enum outcome outcome)
{
    if (settings_get()->reports)
        counts[call->routine][call->type][outcome]++;
}

void report_event(const char *format, ...)
{
    if (!settings_get()->reports)
        return;
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    print_line(line);
}

void report_fatal(const char *symbol, const char *cause)
{
    char line[LINE_BYTES];
    (void)snprintf(line, sizeof line, "%s: %s", symbol, cause);
    print_line(line);
    abort();
}

static void print_counts(enum routine routine, gpusolve_type type)
{
    static const char *const reasons[OUTCOMES] = {
        [TOO_SMALL] = "small",
        [NOT_SQUARE] = "not square",
        [ODD_ARGUMENTS] = "bad or unusual arguments",
        [WIDE_INTEGERS] = "64-bit integers",
        [NO_GPU] = "no GPU",
        [FORKED] = "after fork",
        [GPU_FULL] = "GPU full",
        [NO_ANSWER] = "singular, indefinite or not finite",
    };
    char details[LINE_BYTES / 2] = "", line[LINE_BYTES];
    int64_t served = counts[routine][type][SERVED], passed = 0;
    for (enum outcome outcome = SERVED + 1; outcome < OUTCOMES; outcome++) {
        int64_t count = counts[routine][type][outcome];
        size_t used = strlen(details);
        if (count > 0)
            (void)snprintf(details + used, sizeof details - used, "%s%s: %" PRId64,
                           passed ? "; " : " (", reasons[outcome], count);
        passed += count;
    }
    const char *symbol = call_symbol(routine, type);
    (void)snprintf(line, sizeof line, "%.*s: %" PRId64 " served, %" PRId64 " passed on%s%s",
                   (int)strlen(symbol) - 1, symbol, served, passed, details, passed ? ")" : "");
    if (served + passed > 0)
        print_line(line);
}

__attribute__((destructor)) static void print_report(void)
{
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
        for (enum routine routine = 0; routine < ROUTINES; routine++)
            print_counts(routine, type);
    }
}

static void forget_parents_calls(void)
{
    memset((void *)counts, 0, sizeof counts);
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_parents_calls);
}
