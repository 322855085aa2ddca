#include "settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "common/text.h"

/* Below min_n, a program needs many calls to win back the start of CUDA. A solve from factors does
 * little work for each byte that it sends. */
static struct settings settings = {
    .min_n = 1000, .min_n_for_few = 4000, .min_nrhs = 32, .backend = GPUSOLVE_BACKEND_CUDA};

static void ignore(const char *name, const char *expected)
{
    fprintf(stderr, "gpusolve_lapack: ignoring %s, which must be %s\n", name, expected);
}

static void read_min_n(const char *name)
{
    const char *text = text_variable(name);
    if (!text)
        return;
    char *end = NULL;
    int programs_errno = errno;
    int64_t value = strtoll(text, &end, 10);
    errno = programs_errno;
    if (*end || end == text || value < 0)
        ignore(name, "a whole number, 0 or more");
    else
        settings.min_n = settings.min_n_for_few = value > 0 ? value : 1;
}

static bool is_chosen(const char *name, const char *choice, const char *usual, const char *both)
{
    const char *text = text_variable(name);
    if (text && strcmp(text, choice) != 0 && strcmp(text, usual) != 0)
        ignore(name, both);
    return text && strcmp(text, choice) == 0;
}

static void read_settings(void)
{
    read_min_n("GPUSOLVE_LAPACK_MIN_N");
    settings.reports = is_chosen("GPUSOLVE_LAPACK_REPORT", "1", "0", "1 or 0");
    if (is_chosen("GPUSOLVE_LAPACK_BACKEND", "cpu", "cuda", "cuda or cpu"))
        settings.backend = GPUSOLVE_BACKEND_CPU;
}

const struct settings *settings_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}
