/* gpusolve bench hands the process over to tools/bench's program. A launcher sees no change. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/common/failure.h"

#define SELF "/proc/self/exe"
#define PROGRAM "/libexec/gpusolve/gpusolve-bench"

int bench_main(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX + sizeof PROGRAM] = "";
    struct stat command, program;
    if (readlink(SELF, path, PATH_MAX) < 0 || stat(SELF, &command) != 0) {
        message_print("bench cannot tell where gpusolve is: " SELF ": %s", strerror(errno));
        return EXIT_MACHINE;
    }
    for (int level = 0; level < 2 && strrchr(path, '/'); level++)
        *strrchr(path, '/') = '\0';
    memcpy(path + strlen(path), PROGRAM, sizeof PROGRAM);

    if (stat(path, &program) != 0) {
        message_print("bench needs the program %s: %s; a copy of the command alone lacks it, so "
                      "run the gpusolve of an installed tree",
                      path, strerror(errno));
    } else if (program.st_uid != command.st_uid && program.st_uid != 0) {
        /* Beside a copy in /tmp/me, anyone could have put it there. */
        message_print("bench will not run %s, whose owner is not the command's", path);
    } else {
        argv[0] = path;
        execv(path, argv);
        message_print("bench cannot run %s: %s", path, strerror(errno));
    }
    return EXIT_MACHINE;
}
