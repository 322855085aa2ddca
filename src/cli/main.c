#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/common/failure.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "common/address_space.h"

static const char help[] =
    "Usage: gpusolve COMMAND [ARGUMENT]...\n"
    "Solve dense linear systems on a GPU or the CPU, with every answer checked.\n"
    "\n"
    "Commands:\n"
    "  solve     solve A X = B from files: one system, a batch or a list\n"
    "  inv       invert matrices\n"
    "  logdet    give the sign and the logarithm of determinants\n"
    "  gen       write seeded test systems\n"
    "  info      show the build, the GPUs and the default back end\n"
    "  selftest  check every engine over a sweep of sizes\n"
    "  bench     time the solver against the vendor's libraries\n"
    "\n"
    "  -h, --help     show this help; 'gpusolve COMMAND --help' shows a command's\n"
    "      --version  show the version\n"
    "\n"
    "Examples:\n"
    "  gpusolve gen -n 1000 A.npy B.npy\n"
    "  gpusolve solve A.npy B.npy -o X.npy\n";

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"solve", solve_main}, {"inv", inv_main},           {"logdet", logdet_main}, {"gen", gen_main},
    {"info", info_main},   {"selftest", selftest_main}, {"bench", bench_main},
};

/* Were stderr closed, X could get its number, and our messages with it. Writes to these fail. */
static void occupy_closed_streams(void)
{
    int file = 0;
    do
        file = open("/dev/null", O_RDONLY);
    while (file >= 0 && file <= STDERR_FILENO);
    if (file >= 0)
        close(file);
}

static void abandon_work(void)
{
    progress_hide();
    io_output_abandon_all();
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    bool wants_help = strcmp(argv[1], "help") == 0;
    const char *name = wants_help && argc > 2 ? argv[2] : argv[1];
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        if (wants_help)
            return commands[i].run(2, (char *[]){argv[2], "--help", NULL});
        return commands[i].run(argc - 1, argv + 1);
    }
    if (strcmp(name, "--version") == 0) {
        printf("gpusolve %s\n", gpusolve_get_build_info()->version);
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
               strcmp(name, "help") == 0) {
        fputs(help, stdout);
    } else {
        message_print("'%s' is not a command; see 'gpusolve --help'", name);
        return EXIT_USAGE;
    }
    return finish_stdout(EXIT_SOLVED);
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    signals_catch();
    ranks_before_abort(abandon_work);
    int status = run(argc, argv);
    /* OpenBLAS's threads may still be trying for buffers, and exit would wait for them. */
    if (address_space_is_limited()) {
        fflush(NULL);
        _exit(status);
    }
    return status;
}
