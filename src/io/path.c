/* FILE:NAME, which names one array of a file that holds several. */
#include <string.h>
#include <sys/stat.h>

#include "io/formats/table.h"

static void copy_start(char file[IO_PATH_SIZE], const char *path, size_t length)
{
    *(char *)mempcpy(file, path, length < IO_PATH_SIZE ? length : IO_PATH_SIZE - 1) = '\0';
}

const char *io_path_split(const char *path, char file[IO_PATH_SIZE])
{
    struct stat status;
    const char *colon = strchr(path, ':');
    if (colon && lstat(path, &status) == 0)
        colon = NULL;
    for (; colon; colon = strchr(colon + 1, ':')) {
        copy_start(file, path, (size_t)(colon - path));
        const struct format *format = extension_of(file).format;
        /* An input may have any extension. A new run:1.npy beside a file "run" is no part of it. */
        if ((format && format->has_names) ||
            (!extension_of(path).format && stat(file, &status) == 0 && !S_ISDIR(status.st_mode)))
            return colon + 1;
    }
    copy_start(file, path, strlen(path));
    return NULL;
}
