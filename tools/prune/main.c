/* gpusolve-prune. The build compiles it first, and runs it on the toolkit's libraries. */
#include <getopt.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/threads.h"
#include "prune/cache.h"
#include "prune/library.h"
#include "prune/system.h"

static const char help[] =
    "Usage: gpusolve-prune [OPTION]... LIBRARY...\n"
    "Cut static CUDA libraries down to the device code that some GPUs can need, and\n"
    "print the files to link in their place, one a line, in the same order.\n"
    "\n"
    "      --arch LIST  GPU architectures, as in sm_80,sm_90 (those present; with no\n"
    "                   GPU, " ARCH_WITHOUT_GPU ")\n"
    "      --cuda DIR   the toolkit (CUDA_HOME, CUDA_PATH, nvcc on PATH, then\n"
    "                   /usr/local/cuda)\n"
    "      --cache DIR  where the pruned copies are kept (GPUSOLVE_PRUNE_CACHE, else\n"
    "                   gpusolve/pruned in XDG_CACHE_HOME or ~/.cache)\n"
    "      --plan       prune nothing; print the code that each library must keep\n"
    "      --where      print the cache's folder\n"
    "      --version    print the version\n"
    "  -h, --help       show this help\n"
    "\n"
    "Exit status: 0 done; 1 a library cannot serve a GPU, or a step failed; 2 bad\n"
    "usage or input.\n"
    "\n"
    "Example:\n"
    "  gpusolve-prune --arch sm_90 \"$CUDA_HOME\"/lib64/libcublas{,Lt}_static.a >libraries\n"
    "  nvcc main.o $(<libraries) -lculibos\n";

enum { EXIT_USAGE = 2, THREADS = 4 };

struct command {
    struct request request;
    const char *cuda, *cache, *answer;
    bool where;
    struct library *libraries;
    int count;
    atomic_int next;
    atomic_bool failed;
};

static bool parse(struct command *command, int argc, char **argv)
{
    static const struct option options[] = {
        {"arch", required_argument, NULL, 'a'},  {"cuda", required_argument, NULL, 'c'},
        {"cache", required_argument, NULL, 'C'}, {"plan", no_argument, NULL, 'p'},
        {"where", no_argument, NULL, 'w'},       {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == '?')
            return complain("see --help");
        if (optarg && !*optarg)
            return complain("--arch, --cuda and --cache need a value; see --help");
        if (option == 'a' && !targets_parse(&command->request.targets, optarg))
            return complain("--arch takes a list like sm_80,sm_90, not '%s'", optarg);
        if (option == 'c')
            command->cuda = optarg;
        if (option == 'C')
            command->cache = optarg;
        if (option == 'h' || option == 'V')
            command->answer = option == 'h' ? help : "gpusolve-prune " BUILD_VERSION "\n";
        command->request.plan_only |= option == 'p';
        command->where |= option == 'w';
    }
    if (command->answer)
        return true;
    if (command->where)
        return optind == argc || complain("--where takes no library; see --help");
    if (optind == argc)
        return complain("name a static library; see --help");
    command->libraries = calloc((size_t)(argc - optind), sizeof *command->libraries);
    bool ok = command->libraries || complain("out of memory");
    while (ok && optind < argc)
        ok = library_open(&command->libraries[command->count++], argv[optind++], &command->request);
    return ok;
}

static void *serve_libraries(void *context)
{
    struct command *command = context;
    for (int i; !command->failed && (i = command->next++) < command->count;)
        if (!library_serve(&command->libraries[i]))
            command->failed = true;
    return NULL;
}

static double megabytes(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (double)file.st_size / 1e6 : 0;
}

static void report(const struct command *command)
{
    double all_before = 0, all_after = 0;
    for (int i = 0; i < command->count; i++) {
        const struct library *library = &command->libraries[i];
        const char *linked = library->pruned ? library->pruned : library->path;
        char kept[CODES_TEXT_SIZE];
        codes_text(&library->plan.kept, ',', kept);
        if (command->request.plan_only) {
            printf("%s\t%s\n", *kept ? kept : "-", library->path);
            continue;
        }
        double before = megabytes(library->path), after = megabytes(linked);
        fprintf(stderr, "%-28s %7.1f MB -> %7.1f MB  %s%s\n", basename(library->path), before,
                after,
                library->plan.needs_link_time_code ? "all, for its link-time code"
                : *kept                            ? kept
                                                   : "no device code",
                library->pruned && !library->was_pruned_now ? " (cached)" : "");
        puts(linked);
        all_before += before;
        all_after += after;
    }
    if (!command->request.plan_only && command->count > 1)
        fprintf(stderr, "%-28s %7.1f MB -> %7.1f MB\n", "in all", all_before, all_after);
}

static bool run(struct command *command)
{
    struct request *request = &command->request;
    if (command->answer)
        return fputs(command->answer, stdout) >= 0;
    if (command->where)
        return (request->cache = cache_open(command->cache)) && puts(request->cache) >= 0;
    if (!toolkit_find(&request->toolkit, command->cuda))
        return false;
    if (request->targets.count == 0)
        targets_default(&request->targets);
    if (!toolkit_has_targets(&request->toolkit, &request->targets) ||
        !(request->cache = cache_open(command->cache)))
        return false;
    threads_run(THREADS, serve_libraries, command);
    if (!command->failed)
        report(command);
    return !command->failed;
}

int main(int argc, char **argv)
{
    /* Ignored, as a parent may leave it, it would hide the programs' exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    struct command command = {0};
    int status = !parse(&command, argc, argv) ? EXIT_USAGE
                 : run(&command)              ? EXIT_SUCCESS
                                              : EXIT_FAILURE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write to standard output");
        status = EXIT_FAILURE;
    }
    for (int i = 0; i < command.count; i++)
        library_release(&command.libraries[i]);
    free(command.libraries);
    free(command.request.cache);
    toolkit_release(&command.request.toolkit);
    return status;
}
