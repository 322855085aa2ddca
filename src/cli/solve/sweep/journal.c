#include "cli/solve/sweep/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/common/progress.h"
#include "cli/solve/sweep/fingerprint.h"
#include "common/hash.h"

static const char MAGIC[] = "gpusolve journal 1\n", SUFFIX[] = ".journal";

/* A record is a head, a result_row for each system, the notices, and a tail. */
struct head {
    int64_t type, n, nrhs, count, notice_bytes;
};

struct tail {
    uint64_t key, checksum;
};

static uint64_t hash_options(const struct request *request)
{
    uint64_t same_bits = GPUSOLVE_GRAPHS_ON | GPUSOLVE_GRAPHS_OFF;
    const struct goal *goal = &request->goal;
    uint64_t asked = goal->type | goal->task << 8 | goal->method << 16 | goal->triangle << 24;
    /* The job scripts say cuda where their users, resuming by hand, say nothing. */
    uint64_t options[] = {request->backend == GPUSOLVE_BACKEND_CPU,
                          request->engine | request->factor_type << 8,
                          asked,
                          request->flags & ~same_bits,
                          request->reading.labels,
                          request->reading.decimal,
                          request->reading.batch_axis};
    return hash_bytes(hash_text(HASH_START, gpusolve_get_build_info()->version), options,
                      sizeof options);
}

static bool is_required(const struct journal *journal)
{
    return journal->request->resume || journal->request->journal;
}

/* A run that did not ask for the journal goes on without one. */
static bool give_up(struct journal *journal, struct failure *failure)
{
    if (is_required(journal))
        return fail(failure, journal->file ? EXIT_MACHINE : EXIT_USAGE,
                    "%s: cannot keep the journal here: %s; name another folder with --journal",
                    journal->folder, strerror(errno));
    if (journal->file)
        progress_print("warning: cannot write the journal, so --resume would solve the remaining "
                       "lines again");
    journal_close(journal);
    return true;
}

bool journal_path(const struct journal *journal, const char *name, bool create,
                  char path[IO_PATH_SIZE])
{
    errno = ENAMETOOLONG;
    return snprintf(path, IO_PATH_SIZE, "%s/%s", journal->folder, name) < IO_PATH_SIZE &&
           (!create || mkdir(journal->folder, 0777) == 0 || errno == EEXIST);
}

bool journal_open(struct journal *journal, const struct request *request,
                  const struct io_list *list, struct failure *failure)
{
    *journal = (struct journal){.request = request, .options = hash_options(request)};
    if (request->journal) {
        journal->folder = strdup(request->journal);
    } else if (list->has_folder) {
        const char *slash = strrchr(request->list, '/');
        const char *name = slash ? slash + 1 : request->list;
        if (asprintf(&journal->folder, "%.*s.%s.gpusolve", (int)(name - request->list),
                     request->list, name) < 0)
            journal->folder = NULL;
    } else {
        return !request->resume ||
               fail(failure, EXIT_USAGE,
                    "%s: a list from a pipe has no journal for --resume; name a folder for one "
                    "with --journal",
                    request->list);
    }
    if (!journal->folder)
        return fail_memory(failure);
    char inside[IO_PATH_SIZE];
    return !is_required(journal) ||
           (journal_path(journal, ".", true, inside) && access(inside, W_OK) == 0) ||
           give_up(journal, failure);
}

void journal_close(struct journal *journal)
{
    if (journal->file)
        fclose(journal->file);
    for (int i = 0; i < journal->older_count; i++)
        free(journal->older[i]);
    free(journal->older);
    free(journal->folder);
    *journal = (struct journal){.request = journal->request};
}

uint64_t journal_key(const struct journal *journal, uint64_t inputs, const char *x_path)
{
    return inputs ? fingerprint_output(hash_bytes(journal->options, &inputs, sizeof inputs), x_path)
                  : 0;
}

/* How the names of this run's files start. */
static int name_part(const struct request *request, char *name, size_t size)
{
    return request->parts > 1 ? snprintf(name, size, "%d-of-%d-", request->part, request->parts)
                              : snprintf(name, size, "all-");
}

static bool create_file(struct journal *journal)
{
    struct timespec now;
    char name[256] = "", path[IO_PATH_SIZE];
    clock_gettime(CLOCK_REALTIME, &now);
    gethostname(name, sizeof name - 1);
    int64_t facts[] = {getpid(), now.tv_sec, now.tv_nsec};
    uint64_t unique = hash_bytes(hash_text(HASH_START, name), facts, sizeof facts);
    int length = name_part(journal->request, name, sizeof name);
    snprintf(name + length, sizeof name - (size_t)length, "%016" PRIx64 "%s", unique, SUFFIX);
    journal->file = journal_path(journal, name, true, path) ? fopen(path, "wxe") : NULL;
    journal->record_start = sizeof MAGIC - 1;
    return journal->file && fputs(MAGIC, journal->file) >= 0;
}

static void put(struct journal *journal, const void *bytes, size_t size)
{
    journal->checksum = hash_bytes(journal->checksum, bytes, size);
    fwrite_unlocked(bytes, 1, size, journal->file);
}

static const char *notices_of(const struct problem *problem)
{
    return problem->notices ? problem->notices : "";
}

bool journal_add(struct journal *journal, const struct problem *problem,
                 const struct result_block *block, struct failure *failure)
{
    if (!journal->folder)
        return true;
    if (block->first == 0) {
        if ((!journal->file && !create_file(journal)) ||
            fseeko(journal->file, journal->record_start, SEEK_SET) != 0)
            return give_up(journal, failure);
        struct head head = {block->type, block->n, block->nrhs, problem->shapes.count,
                            (int64_t)strlen(notices_of(problem))};
        journal->checksum = HASH_START;
        put(journal, &head, sizeof head);
    }
    for (int64_t i = 0; i < block->count; i++) {
        struct result_row row = result_row_of(block, i);
        put(journal, &row, sizeof row);
    }
    return !ferror(journal->file) || give_up(journal, failure);
}

bool journal_commit(struct journal *journal, const struct problem *problem, struct failure *failure)
{
    if (!journal->folder)
        return true;
    uint64_t key = journal_key(journal, problem->fingerprint, problem->x_path);
    put(journal, notices_of(problem), strlen(notices_of(problem)));
    struct tail tail = {key, hash_bytes(journal->checksum, &key, sizeof key)};
    put(journal, &tail, sizeof tail);
    if (fflush(journal->file) != 0 || ferror(journal->file))
        return give_up(journal, failure);
    journal->record_start = ftello(journal->file);
    return true;
}

struct record {
    struct head head;
    char notices[MESSAGE_SIZE];
    uint64_t key;
};

static bool get(FILE *file, void *bytes, size_t size, uint64_t *checksum)
{
    if (fread_unlocked(bytes, 1, size, file) != size)
        return false;
    *checksum = hash_bytes(*checksum, bytes, size);
    return true;
}

static bool get_row(FILE *file, struct result_row *row, uint64_t *checksum)
{
    return get(file, row, sizeof *row, checksum) && row->status >= 0 && row->status < STATUS_COUNT;
}

/* False at the end of the file, and at a record that is cut short or damaged. */
static bool check_record(FILE *file, struct record *record)
{
    struct head *head = &record->head;
    uint64_t checksum = HASH_START;
    if (!get(file, head, sizeof *head, &checksum) || head->type < GPUSOLVE_F32 ||
        head->type > GPUSOLVE_C128 || head->count < 0 || head->notice_bytes < 0 ||
        head->notice_bytes >= MESSAGE_SIZE)
        return false;
    struct result_row row;
    for (int64_t i = 0; i < head->count; i++)
        if (!get_row(file, &row, &checksum))
            return false;
    struct tail tail;
    record->notices[head->notice_bytes] = '\0';
    if (!get(file, record->notices, (size_t)head->notice_bytes, &checksum) ||
        fread(&tail, sizeof tail, 1, file) != 1)
        return false;
    record->key = tail.key;
    return tail.checksum == hash_bytes(checksum, &tail.key, sizeof tail.key);
}

static bool replay(FILE *file, off_t start, const struct record *record, int64_t entry,
                   const struct journal_reader *reader, struct failure *failure)
{
    const struct head *head = &record->head;
    struct result_row row = {0};
    gpusolve_result result = {0};
    struct result_block block = {.type = (gpusolve_type)head->type,
                                 .n = head->n,
                                 .nrhs = head->nrhs,
                                 .entry = entry,
                                 .count = head->count > 0,
                                 .results = &result,
                                 .errors = &row.error,
                                 .pivots = &row.pivot};
    uint64_t checksum = 0;
    off_t end = ftello(file);
    if (fseeko(file, start + (off_t)sizeof *head, SEEK_SET) != 0)
        return false;
    /* An empty batch has one block too. */
    do {
        if (block.count > 0 && !get_row(file, &row, &checksum))
            return false;
        result = result_of_row(&row);
        if (!reader->add(reader->user, &block, failure))
            return false;
    } while (++block.first < head->count);
    return fseeko(file, end, SEEK_SET) == 0 &&
           reader->commit(reader->user, entry, record->notices, failure);
}

/* True if it had a record that was wanted. */
static bool read_file(const char *path, const struct journal_reader *reader,
                      struct failure *failure)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char magic[sizeof MAGIC];
    bool is_needed = false;
    bool goes_on = fgets(magic, sizeof magic, file) && strcmp(magic, MAGIC) == 0;
    struct record record;
    for (off_t start = ftello(file); goes_on && check_record(file, &record); start = ftello(file)) {
        int64_t entry = record.key ? reader->find(reader->user, record.key) : -1;
        is_needed = is_needed || entry >= 0;
        goes_on = entry < 0 || replay(file, start, &record, entry, reader, failure);
    }
    fclose(file);
    return is_needed;
}

static int is_journal_file(const struct dirent *file)
{
    const char *dot = strrchr(file->d_name, '.');
    const char *dash = strrchr(file->d_name, '-');
    return dot && dash && strcmp(dot, SUFFIX) == 0 && dot - dash == 17 &&
           strspn(dash + 1, "0123456789abcdef") == 16;
}

bool journal_read(struct journal *journal, const struct journal_reader *reader,
                  struct failure *failure)
{
    int count =
        journal->folder ? scandir(journal->folder, &journal->older, is_journal_file, NULL) : 0;
    if (count < 0)
        return !is_required(journal) || give_up(journal, failure);
    journal->older_count = count;
    for (int i = 0; reader && i < count && failure->status == 0; i++) {
        char path[IO_PATH_SIZE];
        if (journal_path(journal, journal->older[i]->d_name, false, path) &&
            read_file(path, reader, failure)) {
            free(journal->older[i]);
            journal->older[i] = NULL;
        }
    }
    return failure->status == 0;
}

void journal_prune(struct journal *journal)
{
    for (int i = 0; i < journal->older_count; i++) {
        char own[64], path[IO_PATH_SIZE];
        int length = journal->request->parts > 1 ? name_part(journal->request, own, sizeof own) : 0;
        const struct dirent *file = journal->older[i];
        if (file && strncmp(file->d_name, own, (size_t)length) == 0 &&
            journal_path(journal, file->d_name, false, path))
            unlink(path);
    }
}
