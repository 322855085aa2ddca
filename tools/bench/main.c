/* The program behind `gpusolve bench`: its options, its ranks and its GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/magma_library.h"
#include "bench/suite.h"
#include "cli/common/ranks.h"
#include "common/address_space.h"
#include "common/type.h"

struct failure bench_failure;
static struct bench_output output;

static const char help[] =
    "Usage: gpusolve bench SUITE [OPTION]...\n"
    "Time the solver on the GPU beside other libraries, and check every answer.\n"
    "The speed-up is that of the call with no flags over the fastest of them.\n"
    "\n"
    "Suites:\n"
    "  single           one large system of each size, against cuSOLVER\n"
    "  batch            2^26/n^2 random systems of each size, against cuBLAS\n"
    "  mixed            one system of each size in one call, against a cuSOLVER loop\n"
    "  replay           one system in a plan, against cuSOLVER in a graph\n"
    "  graphs           what graphs save and cost in host time and in memory\n"
    "  comm             under mpirun: MPI on a stream, against waiting on the host\n"
    "  distributed      under mpirun: one system on all ranks, against one rank\n"
    "\n"
    "Options:\n"
    "  --json           print an array of rows, not a table\n"
    "  --sizes LIST     such as 4,8,16-32:8; each suite has its own default\n"
    "  --count N        systems of each size; in the graphs suite, calls\n"
    "  --nrhs K         right-hand sides (default 1)\n"
    "  --assume KIND    general (default), or pos: definite systems, by Cholesky\n"
    "  --task TASK      solve (default); in batch and single, inv or logdet;\n"
    "                   in batch, factor, or resolve from kept factors\n"
    "  --type TYPE      f32, f64 (default), c64 or c128\n"
    "  --engine ENGINE  auto (default), native or vendor\n"
    "  --factor-type F  auto (default), same or single\n"
    "  --graphs WHEN    auto (default), on or off\n"
    "  --peer PEER      direct (default): cuBLAS or cuSOLVER; vendor: our vendor engine\n"
    "  --magma LIBRARY  in the batch and mixed suites, time this MAGMA too\n"
    "  --row-major      give gpusolve row-major arrays\n"
    "  --repeats N      timed calls behind each median\n"
    "  -h, --help       print this help\n"
    "\n"
    "In the batch suite:\n"
    "  --doubtful SHARE make that share of the systems need refining, such as 0.01\n"
    "\n"
    "In the single suite:\n"
    "  --conditions LIST\n"
    "                   time each size at these condition numbers, such as 1e2,1e6,1e10\n"
    "  --no-peer        skip the peer\n"
    "  --no-checked     skip the checked call; with --no-peer, one matrix is all it holds\n"
    "  --no-keep        skip the calls that keep the factors and solve with them\n"
    "  --host           also time the call from pageable host arrays\n"
    "\n"
    "Examples:\n"
    "  gpusolve bench single\n"
    "  gpusolve bench single --sizes 50000 --no-peer --no-checked\n"
    "  gpusolve bench single --sizes 20000 --conditions 1e2,1e4,1e6,1e8 --no-keep\n"
    "  gpusolve bench batch --magma /opt/magma/lib/libmagma.so\n"
    "  gpusolve bench batch --sizes 10,53,128 --task resolve\n"
    "  gpusolve bench batch --sizes 8,32,128 --assume pos\n"
    "  gpusolve bench single --sizes 4000 --task inv\n"
    "  gpusolve bench batch --sizes 8,32 --type c64 --json\n"
    "  gpusolve bench batch --sizes 100,1000 --count 1 --peer vendor\n"
    "  mpirun -np 2 gpusolve-mps exec --start -- gpusolve bench comm\n";

enum { LARGEST_N = 8192, LARGEST_MESSAGE = 1 << 30 };
enum { LARGEST_NRHS = 1 << 16, LARGEST_COUNT = 1 << 30, SLOW_REPEATS = 3 };

static const struct suite {
    const char *name, *sizes;
    int64_t repeats;
} suites[] = {
    [BENCH_BATCH] = {"batch", "1-33,48,64,100,128,200,256,512,1000", 11},
    [BENCH_MIXED] = {"mixed", "1-1000", 11},
    [BENCH_REPLAY] = {"replay", "8,32,128,512", 101},
    [BENCH_GRAPHS] = {"graphs", "512", 101},
    [BENCH_SINGLE] = {"single", "1000,2000,4000,10000,20000,32768", 11},
    [BENCH_COMM] = {"comm", "8,256,4096,32768,131072,524288,2097152,8388608,67108864", 11},
    [BENCH_DISTRIBUTED] = {"distributed", "32768", 3},
};

static double parse_share(const char *text, struct failure *failure)
{
    char *end = NULL;
    double share = strtod(text, &end);
    if (end == text || *end || !(share >= 0 && share <= 1))
        fail(failure, EXIT_USAGE, "--doubtful takes a share from 0 to 1, not '%s'", text);
    return share;
}

/* Beyond 1e13, rounding would change the least singular value. */
static void parse_conditions(const char *text, struct bench_settings *settings,
                             struct failure *failure)
{
    const char *rest = text;
    char *end = NULL;
    settings->condition_count = 0;
    do {
        double condition = strtod(rest, &end);
        if ((*end && *end != ',') || !(condition >= 1 && condition <= 1e13) ||
            settings->condition_count == BENCH_MOST_CONDITIONS) {
            fail(failure, EXIT_USAGE,
                 "--conditions takes up to %d numbers from 1 to 1e13, as in 1e2,1e6, not '%s'",
                 BENCH_MOST_CONDITIONS, text);
            return;
        }
        settings->conditions[settings->condition_count++] = condition;
        rest = end + 1;
    } while (*end);
}

static void take_option(int option, struct bench_settings *settings, struct failure *failure)
{
    static const char *const peers[] = {"direct", "vendor", NULL};
    switch (option) {
    case 's':
        parse_sizes(optarg, LARGEST_MESSAGE, &settings->sizes, failure);
        break;
    case 'c':
        parse_integer("--count", optarg, 1, LARGEST_COUNT, &settings->count, failure);
        break;
    case 'k':
        parse_integer("--nrhs", optarg, 1, LARGEST_NRHS, &settings->nrhs, failure);
        break;
    case 'r':
        parse_integer("--repeats", optarg, 1, BENCH_MOST_REPEATS, &settings->repeats, failure);
        break;
    case 't':
        settings->type = parse_type(optarg, failure);
        break;
    case 'e':
        settings->engine = parse_engine(optarg, failure);
        break;
    case 'F':
        settings->factor_type = parse_factor_type(optarg, failure);
        break;
    case 'N':
        parse_conditions(optarg, settings, failure);
        break;
    case 'g':
        settings->graphs = parse_graphs(optarg, failure);
        break;
    case 'p':
        settings->against_vendor_engine = parse_choice("--peer", optarg, peers, failure) == 1;
        break;
    case 'M':
        settings->magma_path = optarg;
        break;
    case 'T':
        settings->task = (enum bench_task)parse_choice("--task", optarg, bench_task_names, failure);
        break;
    case 'a':
        settings->method =
            (gpusolve_method)parse_choice("--assume", optarg, bench_assumptions, failure);
        break;
    case 'd':
        settings->doubtful = parse_share(optarg, failure);
        break;
    case 'm':
        settings->layout = GPUSOLVE_ROW_MAJOR;
        break;
    case 'P':
        settings->skips_peer = true;
        break;
    case 'C':
        settings->skips_checked = true;
        break;
    case 'K':
        settings->skips_keep = true;
        break;
    case 'H':
        settings->adds_host = true;
        break;
    case 'j':
        settings->json = true;
        break;
    default:
        settings->help = true;
    }
}

static bool task_suits(const struct bench_settings *settings, struct failure *failure)
{
    const char *task = bench_task_names[settings->task];
    bool is_of_a_alone = settings->task == BENCH_INVERT || settings->task == BENCH_LOGDET;
    bool is_definite = settings->method == GPUSOLVE_CHOLESKY;
    if (settings->suite != BENCH_BATCH && settings->task && !is_of_a_alone)
        return fail(failure, EXIT_USAGE, "only the batch suite takes --task %s", task);
    if (settings->suite != BENCH_BATCH && settings->suite != BENCH_SINGLE && is_of_a_alone)
        return fail(failure, EXIT_USAGE, "only the batch and single suites take --task %s", task);
    if (is_of_a_alone && (settings->nrhs > 1 || settings->adds_host))
        return fail(failure, EXIT_USAGE, "--task %s takes no --nrhs or --host", task);
    if (is_definite && (settings->suite == BENCH_GRAPHS || settings->suite >= BENCH_COMM))
        return fail(failure, EXIT_USAGE,
                    "only the single, batch, mixed and replay suites take --assume pos");
    if (is_definite && settings->suite == BENCH_MIXED && settings->magma_path)
        return fail(failure, EXIT_USAGE, "with --assume pos, only the batch suite takes --magma");
    if (settings->doubtful == 0)
        return true;
    if (settings->suite != BENCH_BATCH)
        return fail(failure, EXIT_USAGE, "only the batch suite takes --doubtful");
    if (settings->task == BENCH_FACTOR || settings->task == BENCH_LOGDET)
        return fail(failure, EXIT_USAGE, "--task %s refines nothing, so it takes no --doubtful",
                    task);
    if (is_definite)
        return fail(failure, EXIT_USAGE,
                    "--doubtful makes matrices unsymmetric, so it takes no --assume pos");
    if (type_is_single(settings->type))
        return fail(
            failure, EXIT_USAGE,
            "--doubtful needs f64 or c128; in single precision such systems would not all end ok");
    return true;
}

static bool options_suit(const struct bench_settings *settings, struct failure *failure)
{
    bool is_single = settings->suite == BENCH_SINGLE;
    if (settings->suite == BENCH_GRAPHS && (settings->against_vendor_engine || settings->graphs))
        return fail(failure, EXIT_USAGE,
                    "the graphs suite sets graphs against none, so it takes no --peer or --graphs");
    if (!is_single && (settings->skips_peer || settings->skips_checked || settings->skips_keep ||
                       settings->adds_host))
        return fail(failure, EXIT_USAGE,
                    "only the single suite takes --no-peer, --no-checked, --no-keep and --host");
    if (settings->suite >= BENCH_COMM && (settings->count || settings->against_vendor_engine))
        return fail(failure, EXIT_USAGE, "the suites for several ranks take no --count or --peer");
    if (settings->suite >= BENCH_COMM && settings->factor_type)
        return fail(failure, EXIT_USAGE, "the suites for several ranks take no --factor-type");
    if (settings->condition_count > 0 && (!is_single || type_is_single(settings->type)))
        return fail(failure, EXIT_USAGE,
                    "only the single suite takes --conditions, in f64 or c128");
    if (is_single && settings->count > 1)
        return fail(failure, EXIT_USAGE,
                    "the single suite solves one system, so it takes no --count");
    if (settings->skips_peer && settings->against_vendor_engine)
        return fail(failure, EXIT_USAGE, "give --peer or --no-peer, not both");
    if (settings->magma_path && settings->suite != BENCH_BATCH && settings->suite != BENCH_MIXED)
        return fail(failure, EXIT_USAGE, "only the batch and mixed suites take --magma");
    return task_suits(settings, failure);
}

/* Names the suite, and takes its defaults for what the options left open. */
static bool take_suite(const char *name, struct bench_settings *settings, struct failure *failure)
{
    const struct suite *suite = suites, *end = suites + sizeof suites / sizeof suites[0];
    while (suite < end && strcmp(suite->name, name) != 0)
        suite++;
    if (suite == end)
        return fail(failure, EXIT_USAGE,
                    "there is no suite '%s'; this version has: single, batch, mixed, replay, "
                    "graphs, comm, distributed",
                    name);
    settings->suite = (enum bench_suite)(suite - suites);
    if (!options_suit(settings, failure))
        return false;
    settings->slow_repeats = settings->repeats ? settings->repeats : SLOW_REPEATS;
    settings->repeats = settings->repeats ? settings->repeats : suite->repeats;
    /* Verifying a larger inverse takes minutes. */
    bool inverts_one = settings->suite == BENCH_SINGLE && settings->task == BENCH_INVERT;
    const char *sizes = inverts_one ? "1000,2000,4000,10000" : suite->sizes;
    if (settings->sizes.count == 0 &&
        !parse_sizes(sizes, LARGEST_MESSAGE, &settings->sizes, failure))
        return false;
    int largest = settings->suite == BENCH_COMM     ? LARGEST_MESSAGE
                  : settings->suite >= BENCH_SINGLE ? LARGEST_SYSTEM
                                                    : LARGEST_N;
    for (int64_t i = 0; i < settings->sizes.count; i++) {
        if (settings->sizes.sizes[i] > largest)
            return fail(failure, EXIT_USAGE, "the %s suite takes sizes up to %d", name, largest);
        if (settings->sizes.sizes[i] == 1 && settings->doubtful > 0)
            return fail(failure, EXIT_USAGE,
                        "--doubtful needs two rows, so give --sizes from 2 up");
    }
    return true;
}

static bool parse_arguments(int argc, char **argv, struct bench_settings *settings,
                            struct failure *failure)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"sizes", required_argument, NULL, 's'},
        {"count", required_argument, NULL, 'c'},
        {"nrhs", required_argument, NULL, 'k'},
        {"type", required_argument, NULL, 't'},
        {"engine", required_argument, NULL, 'e'},
        {"graphs", required_argument, NULL, 'g'},
        {"peer", required_argument, NULL, 'p'},
        {"row-major", no_argument, NULL, 'm'},
        {"repeats", required_argument, NULL, 'r'},
        {"no-peer", no_argument, NULL, 'P'},
        {"no-checked", no_argument, NULL, 'C'},
        {"no-keep", no_argument, NULL, 'K'},
        {"host", no_argument, NULL, 'H'},
        {"magma", required_argument, NULL, 'M'},
        {"task", required_argument, NULL, 'T'},
        {"assume", required_argument, NULL, 'a'},
        {"doubtful", required_argument, NULL, 'd'},
        {"factor-type", required_argument, NULL, 'F'},
        {"conditions", required_argument, NULL, 'N'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = option_next(argc, argv, ":h", options, failure)) != -1;)
        take_option(option, settings, failure);
    if (failure->status || settings->help)
        return !failure->status;
    if (argc - optind != 1)
        return fail(failure, EXIT_USAGE, "bench takes one suite, as in `gpusolve bench batch`");
    return take_suite(argv[optind], settings, failure);
}

static _Noreturn void leave(void)
{
    int status = ranks_self() == 0 ? failure_print(&bench_failure) : bench_failure.status;
    ranks_leave();
    status = finish_stdout(status);
    /* OpenBLAS's threads may still be trying for buffers, and exit would wait for them. */
    if (address_space_is_limited())
        _exit(status);
    exit(status);
}

void bench_stop(void)
{
    bench_print_end(&output);
    if (ranks_have_joined())
        ranks_abort(&bench_failure);
    leave();
}

static void run_suite(const struct bench_settings *settings, struct failure *failure)
{
    bool has_ranks = settings->suite >= BENCH_COMM;
    struct launch launch = has_ranks ? launch_detect(isatty(STDIN_FILENO)) : (struct launch){0};
    if (has_ranks && !ranks_join(&launch, true, failure))
        return;
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {
        .size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA, .use_device = 1};
    int gpus = gpusolve_device_count();
    if (gpus == 0) {
        fail(failure, EXIT_MACHINE, "bench needs a GPU: %s", gpusolve_last_message());
    } else {
        options.device = launch.local_task % gpus;
        gpusolve_error error = gpusolve_create(&context, &options);
        if (error)
            fail_library(failure, error);
    }
    if (ranks_agree(failure)) {
        output = (struct bench_output){.settings = settings,
                                       .suite = suites[settings->suite].name,
                                       .is_silent = ranks_self() != 0};
        bench_run(context, &output);
        bench_print_end(&output);
    }
    gpusolve_destroy(context);
}

int main(int argc, char **argv)
{
    struct failure *failure = &bench_failure;
    struct bench_settings settings = {.type = GPUSOLVE_F64, .nrhs = 1};
    struct magma magma;
    argv[0] = "bench"; /* as messages name it */
    if (parse_arguments(argc, argv, &settings, failure) && settings.help)
        (void)fputs(help, stdout);
    else if (!failure->status && settings.magma_path &&
             magma_load(&magma, settings.magma_path, settings.type, failure))
        settings.magma = &magma;
    if (!failure->status && !settings.help)
        run_suite(&settings, failure);
    free(settings.sizes.sizes);
    leave();
}
