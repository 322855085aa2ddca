#ifndef GPUSOLVE_TESTS_MPS_SUPPORT_H
#define GPUSOLVE_TESTS_MPS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "mps/system/message.h"
#include "mps/system/text.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_cause_has(const struct cause *cause, const char *part)
{
    if (!strstr(cause->text, part))
        fail_msg("'%s' does not hold '%s'", cause->text, part);
}

#endif
