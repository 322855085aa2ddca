/* JSON values that are valid whatever they are given. */
#ifndef GPUSOLVE_COMMON_JSON_H
#define GPUSOLVE_COMMON_JSON_H

#include <stdio.h>

/* Quoted and escaped. A byte that is not UTF-8 becomes U+FFFD, and NULL becomes null. */
void json_string(FILE *out, const char *text);

/* Enough digits to read back exactly; null for NaN and infinity. */
void json_number(FILE *out, double value);

#endif
