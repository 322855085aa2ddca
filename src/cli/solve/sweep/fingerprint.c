#include "cli/solve/sweep/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/hash.h"
#include "io/io.h"

static uint64_t hash_pair(uint64_t hash, int64_t a, int64_t b)
{
    return hash_bytes(hash_bytes(hash, &a, sizeof a), &b, sizeof b);
}

/* The device is left out, because each node numbers a shared one for itself. */
static uint64_t fold(uint64_t hash, const char *path, struct stat *status)
{
    char name[IO_PATH_SIZE];
    const char *array = io_path_split(path, name);
    if (hash == 0 || stat(name, status) != 0 || !S_ISREG(status->st_mode))
        return 0;
    /* Opening makes NFS ask its server, which stat does not. */
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool is_known = fstat(file, status) == 0;
    close(file);
    hash = hash_pair(hash, (int64_t)status->st_ino, status->st_size);
    hash = hash_pair(hash, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return is_known ? hash_text(hash, array) : 0;
}

uint64_t fingerprint_input(uint64_t hash, const char *path)
{
    struct stat status;
    hash = fold(hash, path, &status);
    /* Where times are whole seconds, a new file can change again and keep its time. */
    if (hash == 0 || (status.st_ctim.tv_nsec == 0 && status.st_ctim.tv_sec >= time(NULL) - 1))
        return 0;
    /* This time also moves when cp -p or rsync puts back the other. */
    return hash_pair(hash, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

uint64_t fingerprint_output(uint64_t hash, const char *path)
{
    struct stat status;
    return fold(hash, path, &status);
}
