#include "cli/solve/report/diagnostics.h"

#include <stdlib.h>
#include <string.h>

#include "cli/common/ranks.h"

bool diagnostics_add(struct diagnostics *list, int64_t entry, int status, const char *text,
                     size_t length, struct failure *failure)
{
    size_t count = (size_t)list->count;
    if ((count & (count - 1)) == 0) { /* full at each power of two */
        struct diagnostic *items = reallocarray(list->items, count ? 2 * count : 1, sizeof *items);
        if (!items)
            return fail_memory(failure);
        list->items = items;
    }
    char *copy = strndup(text, length < MESSAGE_SIZE ? length : MESSAGE_SIZE);
    if (!copy)
        return fail_memory(failure);
    list->items[list->count++] = (struct diagnostic){entry, status, copy};
    return true;
}

struct envelope {
    int64_t entry, status, length;
};

static void send_all(const struct diagnostics *list)
{
    ranks_send_to_first(&list->count, sizeof list->count);
    for (int64_t i = 0; i < list->count; i++) {
        const struct diagnostic *item = &list->items[i];
        struct envelope envelope = {item->entry, item->status, (int64_t)strlen(item->text)};
        ranks_send_to_first(&envelope, sizeof envelope);
        ranks_send_to_first(item->text, (size_t)envelope.length);
    }
}

static void receive_all(struct diagnostics *list, int rank, struct failure *failure)
{
    int64_t count = 0;
    ranks_receive(rank, &count, sizeof count);
    for (int64_t i = 0; i < count; i++) {
        struct envelope envelope;
        char text[MESSAGE_SIZE];
        ranks_receive(rank, &envelope, sizeof envelope);
        ranks_receive(rank, text, (size_t)envelope.length);
        diagnostics_add(list, envelope.entry, (int)envelope.status, text, (size_t)envelope.length,
                        failure);
    }
}

static int by_entry(const void *left, const void *right)
{
    const struct diagnostic *a = left, *b = right;
    if (a->entry != b->entry)
        return a->entry < b->entry ? -1 : 1;
    return strcmp(a->text, b->text);
}

void diagnostics_gather(struct diagnostics *list, struct failure *failure)
{
    if (ranks_self() != 0) {
        send_all(list);
        return;
    }
    for (int rank = 1; rank < ranks_count(); rank++)
        receive_all(list, rank, failure);
    if (list->count > 0)
        qsort(list->items, (size_t)list->count, sizeof *list->items, by_entry);
}

int64_t diagnostics_bad_lines(const struct diagnostics *list)
{
    int64_t lines = 0;
    for (int64_t i = 0; i < list->count; i++)
        lines += list->items[i].status != 0;
    return lines;
}

void diagnostics_free(struct diagnostics *list)
{
    for (int64_t i = 0; i < list->count; i++)
        free(list->items[i].text);
    free(list->items);
    *list = (struct diagnostics){0};
}
