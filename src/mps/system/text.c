#include "mps/system/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

bool text_path_beside(char *path, size_t size, const char *neighbour, const char *file)
{
    int length = file[0] == '/' ? 0 : (int)(basename(neighbour) - neighbour);
    return text_format(path, size, "%.*s%s", length, neighbour, file);
}

char *text_trim(char *text)
{
    text += strspn(text, WHITE_SPACE);
    size_t length = strlen(text);
    while (length > 0 && strchr(WHITE_SPACE, text[length - 1]))
        text[--length] = '\0';
    return text;
}

void text_make_lines_printable(char *text, size_t length)
{
    for (unsigned char *c = (unsigned char *)text; length > 0; c++, length--) {
        bool is_utf8_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        if (is_utf8_control)
            c[0] = c[1] = '?';
        else if ((*c < 0x20 && *c != '\n' && *c != '\t') || *c == 0x7f)
            *c = '?';
    }
}

void text_make_printable(char *text)
{
    for (char *space = text; (space = strpbrk(space, WHITE_SPACE)); space++)
        *space = ' ';
    text_make_lines_printable(text, strlen(text));
}

bool text_to_number(const char *text, uint64_t most, uint64_t *number)
{
    if (!text || !*text)
        return false;
    uint64_t value = 0;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > 9 || digit > most || value > (most - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

bool text_has_word(const char *text, const char *separators, const char *word)
{
    while (text && *text) {
        size_t length = strcspn(text, separators);
        if (length == strlen(word) && strncasecmp(text, word, length) == 0)
            return true;
        text += length;
        text += strspn(text, separators);
    }
    return false;
}

int text_split_words(char *text, const char **words, int size)
{
    int count = 0;
    for (text += strspn(text, WHITE_SPACE); *text; text += strspn(text, WHITE_SPACE)) {
        if (count == size - 1)
            return -1;
        char *out = text, quote = '\0';
        words[count++] = out;
        for (; *text && (quote || !strchr(WHITE_SPACE, *text)); text++) {
            if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else
                *out++ = *text;
        }
        if (quote)
            return -1;
        text += *text != '\0';
        *out = '\0';
    }
    words[count] = NULL;
    return count;
}

bool text_split_pair(char *line, char **key, char **value)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return false;
    *equals = '\0';
    *key = text_trim(line);
    *value = text_trim(equals + 1);
    return true;
}
