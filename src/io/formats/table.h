/* The formats: how each is recognised, and what reads and writes it. */
#ifndef GPUSOLVE_IO_FORMATS_TABLE_H
#define GPUSOLVE_IO_FORMATS_TABLE_H

#include "io/source.h"

struct format {
    const char *name;
    const char *extensions; /* of outputs, each followed by a space */
    bool has_names;         /* takes FILE:NAME */

    /* A binary format is known by its first bytes, a textual one by a comment above its data. */
    bool (*has_magic)(const struct source *source);
    bool (*has_comment)(const char *line);

    /* Both are NULL in a build without the library. Some formats are only read. */
    const struct reader_format *reader;
    const struct writer_format *writer;
    const char *library;
};

/* NULL if there is none. */
const struct format *format_by_magic(const struct source *source);
const struct format *format_by_comment(const char *line);

struct extension {
    const char *text; /* within the name, from its dot, and perhaps followed by .gz */
    bool gzip;
    const struct format *format; /* or NULL */
};

struct extension extension_of(const char *file);

/* For what no other format claims. */
const struct format *format_of_plain_text(void);

/* Fails if this build lacks the format's library. */
bool format_check_built(const struct format *format, const char *path, struct io_error *error);

#endif
