#include "mps/doctor/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "mps/system/text.h"

enum { DEEPEST = 16 };

struct substitution {
    char end, outer_quote;
};

struct reader {
    const char *in;
    char *out;
    char quote;
    bool is_in_word;
    int depth;
    struct substitution open[DEEPEST];
};

static void put_literal(struct reader *reader, char letter)
{
    *reader->out++ = (char)(strchr(WHITE_SPACE, letter) ? ' ' : letter);
    reader->is_in_word = true;
}

static void put_break(struct reader *reader, char mark)
{
    *reader->out++ = mark;
    reader->is_in_word = false;
}

/* Whether `letter` began or ended one. */
static bool take_substitution(struct reader *reader, char letter)
{
    if (reader->depth > 0 && !reader->quote && letter == reader->open[reader->depth - 1].end) {
        reader->quote = reader->open[--reader->depth].outer_quote;
        put_break(reader, '\t');
        put_literal(reader, '$');
        return true;
    }
    bool has_bracket = letter == '$' && *reader->in == '(';
    if ((!has_bracket && letter != '`') || reader->depth == DEEPEST)
        return false;
    reader->in += has_bracket;
    reader->open[reader->depth++] = (struct substitution){has_bracket ? ')' : '`', reader->quote};
    reader->quote = '\0';
    put_break(reader, '\t');
    put_literal(reader, '`');
    put_break(reader, '\t');
    return true;
}

static void take_unquoted(struct reader *reader, char letter)
{
    if (letter == '"' || letter == '\'') {
        reader->quote = letter;
        reader->is_in_word = true;
    } else if (letter == '#' && !reader->is_in_word) {
        reader->in += strcspn(reader->in, "\n");
    } else if (strchr("\n;&|()", letter)) {
        put_break(reader, '\n');
    } else if (letter == '<' || letter == '>') {
        put_break(reader, '\t');
        put_literal(reader, letter);
        reader->in += *reader->in == '&';
    } else if (strchr(WHITE_SPACE, letter)) {
        put_break(reader, '\t');
    } else {
        put_literal(reader, letter);
    }
}

static void take_letter(struct reader *reader, char letter)
{
    bool is_special = reader->quote != '\'';
    if (letter == reader->quote) {
        reader->quote = '\0';
    } else if (is_special && letter == '\\' && *reader->in) {
        char escaped = *reader->in++;
        if (escaped != '\n')
            put_literal(reader, escaped);
    } else if (!is_special || !take_substitution(reader, letter)) {
        (reader->quote ? put_literal : take_unquoted)(reader, letter);
    }
}

char *shell_commands(const char *script)
{
    /* No letter writes more than three. */
    char *commands = calloc(strlen(script) + 1, 3);
    struct reader reader = {.in = script, .out = commands};
    while (commands && *reader.in)
        take_letter(&reader, *reader.in++);
    return commands;
}

bool shell_precedes_command(const char *word)
{
    size_t name_length = 0;
    while (isalnum((unsigned char)word[name_length]) || word[name_length] == '_')
        name_length++;
    return (name_length > 0 && word[name_length] == '=') ||
           text_has_word("if then elif else while until do ! {", " ", word);
}

bool shell_runs_no_argument(const char *command)
{
    if (text_has_word(command, "\t", "`"))
        return false;
    char word[64];
    do {
        command += strspn(command, "\t");
        size_t length = strcspn(command, "\t");
        TEXT_FORMAT(word, "%.*s", (int)length, command);
        command += length;
    } while (shell_precedes_command(word));
    /* What begins with a dash is the rest of a [[ ... && ... ]]. */
    return word[0] == '-' ||
           text_has_word("[ [[ test echo printf logger", " ", text_last_name(word));
}
