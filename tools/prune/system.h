/* Messages, texts and other programs. Running out of memory ends the command. */
#ifndef GPUSOLVE_PRUNE_SYSTEM_H
#define GPUSOLVE_PRUNE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

/* Prints one line on stderr, and returns false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The caller frees every text that these return. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* NULL if it cannot be read. */
char *file_read(const char *path);
/* Mixes in the file's place, size and time: whatever replaces the file changes the result. */
uint64_t file_fingerprint(uint64_t hash, const char *path);
bool folder_make(const char *path);

/* Runs a program to its end, and gives what it printed on either stream. True if it succeeded. */
bool program_run(const char *const *arguments, char **said);

#endif
