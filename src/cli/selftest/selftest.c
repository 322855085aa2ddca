#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/common/progress.h"
#include "cli/selftest/cases.h"
#include "common/clock.h"

static const char help[] =
    "Usage: gpusolve selftest [OPTION]...\n"
    "Solve random systems of sizes 1 to 1000, and 2000 to 10000 in steps of 1000, on\n"
    "each engine and in each type, and check the answers apart from the library.\n"
    "Systems with known solutions test that ok means what it promises. Many\n"
    "sizes also get Cholesky, inverses and log-determinants.\n"
    "\n"
    "      --quick       a few dozen sizes, up to 1000\n"
    "      --sizes LIST  these sizes, as in 4,8-32,100-1000:100\n"
    "      --backend B   auto, cuda or cpu\n"
    "      --engine E    only native, vendor or auto\n"
    "      --type T      only f32, f64, c64 or c128\n"
    "      --factor-type F\n"
    "                    auto, same, or single to try such factors at every size\n"
    "  -q, --quiet       no progress\n"
    "  -h, --help        show this help\n"
    "\n"
    "Exit status: 0 passed; 1 the machine failed; 2 bad usage; 3 wrong answers.\n"
    "\n"
    "Examples:\n"
    "  gpusolve selftest --quick\n"
    "  srun --gpus=1 gpusolve selftest --backend cuda\n"
    "  gpusolve selftest --engine vendor --type c128 --sizes 17-19,310\n";

static const char FULL_SIZES[] = "1-1000,2000-10000:1000";
static const char QUICK_SIZES[] = "1-33,48,64,65,100,128,129,200,310,520,1000";

enum { MOST_ENGINES = 2, MOST_TYPES = 4 };

struct selftest {
    gpusolve_backend backend;
    gpusolve_engine engines[MOST_ENGINES];
    int engine_count;
    gpusolve_type first_type, last_type;
    struct size_list sizes;
    bool quick, quiet, help;

    gpusolve_info info;
    struct sweep sweep;
    struct score {
        int64_t sizes, trials, wrong;
        double worst, seconds;
    } scores[MOST_ENGINES][MOST_TYPES];
};

static bool parse(struct selftest *test, int argc, char **argv, struct failure *failure)
{
    static const struct option options[] = {
        {"quick", no_argument, NULL, 'Q'},
        {"sizes", required_argument, NULL, 's'},
        {"backend", required_argument, NULL, 'b'},
        {"engine", required_argument, NULL, 'e'},
        {"type", required_argument, NULL, 't'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {"factor-type", required_argument, NULL, 'F'},
        {0},
    };
    for (int option; (option = option_next(argc, argv, ":qh", options, failure)) != -1;) {
        test->quick |= option == 'Q';
        test->quiet |= option == 'q';
        test->help |= option == 'h';
        if (option == 's')
            test->sweep.thorough = parse_sizes(optarg, LARGEST_SYSTEM, &test->sizes, failure);
        if (option == 'b')
            test->backend = parse_backend(optarg, failure);
        if (option == 'e') {
            test->engines[0] = parse_engine(optarg, failure);
            test->engine_count = 1;
        }
        if (option == 'F')
            test->sweep.factor_type = parse_factor_type(optarg, failure);
        if (option == 't')
            test->first_type = test->last_type = parse_type(optarg, failure);
    }
    if (optind < argc)
        fail(failure, EXIT_USAGE, "unexpected '%s'; see 'gpusolve selftest --help'", argv[optind]);
    if (test->quick && test->sweep.thorough)
        fail(failure, EXIT_USAGE, "give either --quick or --sizes, not both");
    if (test->sizes.count == 0)
        parse_sizes(test->quick ? QUICK_SIZES : FULL_SIZES, LARGEST_SYSTEM, &test->sizes, failure);
    return failure->status == 0;
}

static bool start(struct selftest *test, struct failure *failure)
{
    gpusolve_context_options options = {.size = sizeof options, .backend = test->backend};
    test->info.size = sizeof test->info;
    gpusolve_error error = gpusolve_create(&test->sweep.context, &options);
    if (!error)
        error = gpusolve_get_info(test->sweep.context, &test->info);
    if (error)
        return fail_library(failure, error);
    test->sweep.is_on_gpu = test->info.backend == GPUSOLVE_BACKEND_CUDA;
    if (test->engine_count == 0) {
        /* Only auto reaches the CPU's own kernels. */
        test->engines[test->engine_count++] =
            test->info.native_max_n > 0 ? GPUSOLVE_ENGINE_NATIVE : GPUSOLVE_ENGINE_AUTO;
        /* One that was pruned for other GPUs lacks it too, but must not pass. */
        if (test->info.has_vendor_engine || strcmp(gpusolve_get_build_info()->link, "slim") != 0)
            test->engines[test->engine_count++] = GPUSOLVE_ENGINE_VENDOR;
    }
    return test->engines[0] != GPUSOLVE_ENGINE_NATIVE || test->info.native_max_n > 0 ||
           fail(failure, EXIT_USAGE,
                "the native engine cannot be chosen on the %s back end; give --engine auto",
                backend_name(test->info.backend));
}

static bool test_engine(struct selftest *test, struct score *score, int64_t *done, int64_t total,
                        struct failure *failure)
{
    struct sweep *sweep = &test->sweep;
    int64_t wrong_before = sweep->wrong;
    double started = clock_seconds();
    sweep->trials = 0;
    sweep->worst = 0;
    for (int64_t i = 0; i < test->sizes.count; i++) {
        progress_set("testing", (*done)++, total, "sizes");
        if (!sweep_size(sweep, test->sizes.sizes[i], failure) ||
            !sweep_tasks(sweep, test->sizes.sizes[i], failure))
            return false;
    }
    if (!sweep_mixed(sweep, &test->sizes, failure))
        return false;
    *score = (struct score){test->sizes.count, sweep->trials, sweep->wrong - wrong_before,
                            sweep->worst, clock_seconds() - started};
    return true;
}

static bool test_all(struct selftest *test, struct failure *failure)
{
    int64_t done = 0;
    int64_t total =
        test->engine_count * test->sizes.count * (test->last_type - test->first_type + 1);
    bool working = true;
    for (gpusolve_type type = test->first_type; type <= test->last_type && working; type++) {
        working = sweep_prepare(&test->sweep, type, &test->sizes, failure);
        for (int i = 0; i < test->engine_count && working; i++) {
            test->sweep.engine = test->engines[i];
            working =
                test_engine(test, &test->scores[i][type - GPUSOLVE_F32], &done, total, failure);
        }
        free(test->sweep.pool);
        test->sweep.pool = NULL;
    }
    return working;
}

static int print_scores(const struct selftest *test)
{
    puts("engine  type  sizes  trials  wrong  error/bound  seconds");
    for (int i = 0; i < test->engine_count; i++) {
        for (gpusolve_type type = test->first_type; type <= test->last_type; type++) {
            const struct score *score = &test->scores[i][type - GPUSOLVE_F32];
            printf("%-6s  %-4s  %5" PRId64 "  %6" PRId64 "  %5" PRId64 "  %11.2g  %7.1f\n",
                   engine_name(test->engines[i]), gpusolve_type_name(type), score->sizes,
                   score->trials, score->wrong, score->worst, score->seconds);
        }
    }
    bool passed = test->sweep.wrong == 0;
    printf("selftest %s on %s (%s)\n", passed ? "passed" : "FAILED",
           backend_name(test->info.backend), test->info.name);
    return finish_stdout(passed ? EXIT_SOLVED : EXIT_FLAGGED);
}

int selftest_main(int argc, char **argv)
{
    struct selftest test = {.first_type = GPUSOLVE_F32, .last_type = GPUSOLVE_C128};
    struct failure failure = {0};
    int status = EXIT_SOLVED;
    if (parse(&test, argc, argv, &failure) && test.help) {
        fputs(help, stdout);
        status = finish_stdout(EXIT_SOLVED);
    } else if (failure.status == 0 && start(&test, &failure)) {
        if (!test.quiet)
            progress_show();
        bool complete = test_all(&test, &failure);
        progress_hide();
        if (complete)
            status = print_scores(&test);
    }
    gpusolve_destroy(test.sweep.context);
    free(test.sizes.sizes);
    return failure.status != 0 ? failure_print(&failure) : status;
}
