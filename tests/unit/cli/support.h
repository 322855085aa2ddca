/* cmocka, after the headers that it needs. */
#ifndef GPUSOLVE_TESTS_CLI_SUPPORT_H
#define GPUSOLVE_TESTS_CLI_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The command has a function of this name. */
#undef fail

#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
