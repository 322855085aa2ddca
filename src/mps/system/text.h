#ifndef GPUSOLVE_MPS_SYSTEM_TEXT_H
#define GPUSOLVE_MPS_SYSTEM_TEXT_H

#include <stddef.h>

#include "common/text.h"

#define WHITE_SPACE " \t\r\n\v\f"

/* Like snprintf; false if the text was cut. */
__attribute__((format(printf, 3, 4))) bool text_format(char *out, size_t size, const char *format,
                                                       ...);
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)

/* `file` in the directory of `neighbour`, unless it is absolute. False if the path was cut. */
bool text_path_beside(char *path, size_t size, const char *neighbour, const char *file);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* Replaces control characters, so that the text stays one line and cannot steer a terminal. */
void text_make_printable(char *text);

/* The same for `length` bytes before a terminator, keeping line ends and tabs. */
void text_make_lines_printable(char *text, size_t length);

/* Decimal digits alone, of a value up to `most`. NULL is no number. */
bool text_to_number(const char *text, uint64_t most, uint64_t *number);

/* Whether `word` stands whole between `separators`, in any case. NULL has no words. */
bool text_has_word(const char *text, const char *separators, const char *word);

/* Splits in place at white space outside quotes, and ends `words` with NULL. Returns their number,
 * or -1 for an open quote or more than `size` - 1 words. */
int text_split_words(char *text, const char **words, int size);

/* Splits "key = value" in place and trims both. False without an equals sign. */
bool text_split_pair(char *line, char **key, char **value);

#endif
