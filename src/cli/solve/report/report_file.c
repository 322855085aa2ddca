#include "cli/solve/report/report_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/output_lock.h"
#include "io/output.h"

static bool write_json(const char *path, const struct outcome *outcome, struct failure *failure)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (memory)
        outcome_write_json(outcome, memory);
    if (!memory || fclose(memory) != 0) {
        free(text);
        return fail_memory(failure);
    }
    struct io_error error;
    struct io_output *output = io_output_open(path, &error);
    bool written =
        output && io_output_write(output, text, size, &error) && io_output_commit(output, &error);
    io_output_close(output);
    free(text);
    return written || fail_io(failure, &error);
}

/* What stays after SIGKILL. */
static bool write_placeholder(const struct request *request, struct failure *failure)
{
    struct tally tally;
    tally_init(&tally);
    struct failure unknown = {.message = "the run has not ended, or was killed"};
    struct outcome outcome = {
        .request = request, .plan = &(struct plan){0}, .tally = &tally, .failure = &unknown};
    return write_json(request->report, &outcome, failure);
}

static bool would_be_replaced(const char *path)
{
    return access(path, F_OK) == 0 && !output_is_in_place(path);
}

bool report_file_take(struct report_file *file, struct failure *failure)
{
    const char *path = file->request->report;
    if (!path || file->is_ours)
        return true;
    struct io_error error;
    if (file->farm && !output_lock_take(LOCK_OF_REPORT, path, file->farm, failure))
        return false;
    file->is_ours = would_be_replaced(path)
                        ? write_placeholder(file->request, failure)
                        : io_output_check(path, &error) || fail_io(failure, &error);
    return file->is_ours;
}

void report_file_retire(struct report_file *file, struct failure *failure)
{
    const char *path = file->request->report;
    FILE *earlier = path && would_be_replaced(path) ? fopen(path, "re") : NULL;
    if (!earlier)
        return;
    char start[sizeof REPORT_START - 1];
    bool is_report = fread(start, sizeof start, 1, earlier) == 1 &&
                     memcmp(start, REPORT_START, sizeof start) == 0;
    fclose(earlier);
    if (is_report)
        report_file_take(file, failure);
}

void report_file_write(struct report_file *file, const struct outcome *outcome,
                       struct failure *failure)
{
    output_lock_release(LOCK_OF_REPORT,
                        file->is_ours && write_json(file->request->report, outcome, failure));
}
