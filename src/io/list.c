/* List files: the paths of one system on each line. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/foreign.h"
#include "io/lines.h"

enum { MAX_PATHS = 3 };

struct words {
    char *word[IO_LIST_WORDS];
    int count;
};

static bool is_escape(const char *text, char quote)
{
    const char *escapable = quote ? "\"\\" : " \t\"'#\\";
    return *text == '\\' && quote != '\'' && text[1] && strchr(escapable, text[1]);
}

/* Removes a word's quotes and escapes in place. Returns what follows, or NULL for an open quote.
 * An apostrophe quotes only at the start, so that a name may have one. */
static char *unquote(char *word)
{
    char *to = word;
    char *from = word;
    char quote = '\0';
    for (; *from && (quote || !is_blank(*from)); from++) {
        if (is_escape(from, quote))
            *to++ = *++from;
        else if (*from == quote)
            quote = '\0';
        else if (!quote && (*from == '"' || (*from == '\'' && from == word)))
            quote = *from;
        else
            *to++ = *from;
    }
    from += *from != '\0';
    *to = '\0';
    return quote ? NULL : from;
}

/* Returns what is wrong with the line, or NULL. */
static const char *split(char *text, struct words *words)
{
    for (words->count = 0;; words->count++) {
        text += skip_blanks(text) - text;
        if (*text == '\0' || *text == '#')
            return NULL;
        char *word = text;
        text = unquote(word);
        if (!text || !*word)
            return text ? "a path is empty" : "a quote is not closed";
        if (words->count < IO_LIST_WORDS)
            words->word[words->count] = word;
    }
}

static bool has_folder(const struct source *list)
{
    return list->regular && strcmp(list->path, "/dev/stdin") != 0 &&
           strncmp(list->path, "/dev/fd/", strlen("/dev/fd/")) != 0;
}

static char *resolve(const struct source *list, const char *name)
{
    const char *slash = has_folder(list) && *name != '/' ? strrchr(list->path, '/') : NULL;
    int length = slash ? (int)(slash - list->path) + 1 : 0;
    char *path = NULL;
    return asprintf(&path, "%.*s%s", length, list->path, name) < 0 ? NULL : path;
}

static bool keep_words(struct io_list_entry *entry, const struct source *list,
                       const struct words *words)
{
    entry->words = calloc(IO_LIST_WORDS, sizeof *entry->words);
    for (int i = 0; entry->words && i < words->count && i < IO_LIST_WORDS; i++) {
        entry->words[i] = resolve(list, words->word[i]);
        if (!entry->words[i])
            return false;
    }
    return entry->words != NULL;
}

static bool append(struct io_list *list, const struct lines *lines, const struct words *words,
                   const char *fault)
{
    size_t count = (size_t)list->count;
    if ((count & (count - 1)) == 0) { /* full at each power of two */
        struct io_list_entry *entries =
            reallocarray(list->entries, count ? 2 * count : 1, sizeof *entries);
        if (!entries)
            return false;
        list->entries = entries;
    }
    struct io_list_entry *entry = &list->entries[list->count++];
    *entry = (struct io_list_entry){.fault = fault ? strdup(fault) : NULL, .line = lines->number};
    if (fault)
        return entry->fault && keep_words(entry, lines->source, words);
    bool has_b = words->count == MAX_PATHS;
    const char *x = words->word[words->count - 1];
    entry->a = resolve(lines->source, words->word[0]);
    entry->b = has_b ? resolve(lines->source, words->word[1]) : NULL;
    entry->x = resolve(lines->source, x);
    if (entry->x)
        entry->x_as_written = entry->x + strlen(entry->x) - strlen(x);
    return entry->a && entry->x && (entry->b || !has_b);
}

static bool read_entries(struct lines *lines, enum io_list_form form, struct io_list *list,
                         struct io_error *error)
{
    static const char *const forms[] = {"A B X", "A B X or A X", "A X"};
    int least = form == IO_LIST_WITH_B ? MAX_PATHS : 2;
    int most = form == IO_LIST_WITHOUT_B ? 2 : MAX_PATHS;
    const char *path = lines->source->path;
    bool has_paths = false;
    list->has_folder = has_folder(lines->source);
    while (lines_next(lines, error)) {
        struct words words;
        char miscount[128];
        const char *fault = split(lines->text, &words);
        if (!fault && words.count == 0)
            continue;
        if (!fault && (words.count < least || words.count > most)) {
            (void)snprintf(miscount, sizeof miscount, "expected the paths %s, found %d; %s",
                           forms[form], words.count,
                           words.count > most ? "put quotes around a path with spaces"
                                              : "separate them with spaces");
            fault = miscount;
        }
        if (!append(list, lines, &words, fault))
            return io_fail_system(error, path, "read", ENOMEM);
        has_paths = has_paths || !fault;
    }
    if (lines->failed)
        return false;
    if (list->count == 0)
        return io_fail(error, path, 0, "the list is empty; give each system a line %s",
                       forms[form]);
    return has_paths || io_fail(error, path, list->entries->line, "%s", list->entries->fault);
}

bool io_list_read(const char *path, enum io_list_form form, struct io_list *list,
                  struct io_error *error)
{
    *list = (struct io_list){0};
    struct source *source = source_open(path, error);
    if (!source)
        return false;
    struct lines lines;
    lines_start(&lines, source);
    bool ok = foreign_check(source, error) && read_entries(&lines, form, list, error);
    lines_free(&lines);
    source_close(source);
    if (!ok)
        io_list_free(list);
    return ok;
}

void io_list_free(struct io_list *list)
{
    if (!list)
        return;
    for (int64_t i = 0; i < list->count; i++) {
        free(list->entries[i].a);
        free(list->entries[i].b);
        free(list->entries[i].x);
        free(list->entries[i].fault);
        for (int word = 0; list->entries[i].words && word < IO_LIST_WORDS; word++)
            free(list->entries[i].words[word]);
        free(list->entries[i].words);
    }
    free(list->entries);
    *list = (struct io_list){0};
}
