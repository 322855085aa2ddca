/* matio, called through matio between matio_enter and library_leave. */
#ifndef GPUSOLVE_IO_FORMATS_MAT_API_H
#define GPUSOLVE_IO_FORMATS_MAT_API_H

#include <matio.h>

#include "io/formats/library.h"

/* clang-format off */
#define MATIO_SYMBOLS(X) \
    X(Mat_LogInitFunc) X(Mat_Open) X(Mat_CreateVer) X(Mat_Close) X(Mat_GetVersion) X(Mat_Rewind) \
    X(Mat_SizeOf) X(Mat_VarReadNextInfo) X(Mat_VarRead) X(Mat_VarCreate) X(Mat_VarWrite) \
    X(Mat_VarFree) X(Mat_VarGetNumberOfFields) X(Mat_VarGetStructFieldnames) \
    X(Mat_VarGetStructFieldByIndex)
/* clang-format on */

extern struct matio_api {
    MATIO_SYMBOLS(LIBRARY_MEMBER)
} matio;

bool matio_enter(const char *path, struct io_error *error);

/* The first complaint since matio_enter, or NULL. Some failures show in no other way. */
const char *matio_complaint(void);

#endif
