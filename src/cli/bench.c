/* gpusolve bench: options, and the rows as a table or JSON. */
#include "cli/bench.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench_suite.h"
#include "cli/options.h"
#include "common/json.h"

static const char help[] =
    "Usage: gpusolve bench SUITE [OPTION]...\n"
    "Time the solver on the GPU beside the vendor's library, and check every answer.\n"
    "\n"
    "Suites:\n"
    "  batch            2^26/n^2 random systems of each size, against cuBLAS\n"
    "\n"
    "Options:\n"
    "  --json           print an array of rows, not a table\n"
    "  --sizes LIST     such as 4,8,16-32:8 (default 1-32)\n"
    "  --count N        systems of each size\n"
    "  --nrhs K         right-hand sides (default 1)\n"
    "  --type TYPE      f32, f64 (default), c64 or c128\n"
    "  --engine ENGINE  auto (default), native or vendor\n"
    "  --row-major      give gpusolve row-major arrays\n"
    "  --repeats N      timed calls behind each median (default 11)\n"
    "  -h, --help       print this help\n"
    "\n"
    "Examples:\n"
    "  gpusolve bench batch\n"
    "  gpusolve bench batch --sizes 8,32 --type c64 --json\n";

enum { LARGEST_N = 8192, LARGEST_NRHS = 1 << 16, LARGEST_COUNT = 1 << 30 };

struct request {
    struct bench_settings settings;
    struct size_list sizes;
    bool json, help;
};

static bool take_option(int option, struct request *request, struct failure *failure)
{
    struct bench_settings *settings = &request->settings;
    switch (option) {
    case 's':
        return parse_sizes(optarg, &request->sizes, failure);
    case 'c':
        return parse_integer("--count", optarg, 1, LARGEST_COUNT, &settings->count, failure);
    case 'k':
        return parse_integer("--nrhs", optarg, 1, LARGEST_NRHS, &settings->nrhs, failure);
    case 'r':
        return parse_integer("--repeats", optarg, 1, BENCH_MOST_REPEATS, &settings->repeats,
                             failure);
    case 't':
        return parse_type(optarg, &settings->type, failure);
    case 'e':
        return parse_engine(optarg, &settings->engine, failure);
    case 'm':
        settings->layout = GPUSOLVE_ROW_MAJOR;
        return true;
    case 'j':
        request->json = true;
        return true;
    default:
        request->help = true;
        return true;
    }
}

static bool parse_request(int argc, char **argv, struct request *request, struct failure *failure)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},        {"sizes", required_argument, NULL, 's'},
        {"count", required_argument, NULL, 'c'}, {"nrhs", required_argument, NULL, 'k'},
        {"type", required_argument, NULL, 't'},  {"engine", required_argument, NULL, 'e'},
        {"row-major", no_argument, NULL, 'm'},   {"repeats", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    parse_sizes("1-32", &request->sizes, failure);
    for (int option;
         !failure->status && (option = option_next(argc, argv, ":h", options, failure)) != -1;)
        take_option(option, request, failure);
    if (failure->status || request->help)
        return !failure->status;
    if (argc - optind != 1)
        return fail(failure, EXIT_USAGE, "bench takes one suite, as in `gpusolve bench batch`");
    if (strcmp(argv[optind], "batch") != 0)
        return fail(failure, EXIT_USAGE, "there is no suite '%s'; this version has: batch",
                    argv[optind]);
    for (int64_t i = 0; i < request->sizes.count; i++) {
        if (request->sizes.sizes[i] > LARGEST_N)
            return fail(failure, EXIT_USAGE, "the batch suite takes sizes up to %d", LARGEST_N);
    }
    return true;
}

static void print_json_row(const struct bench_row *row, const struct bench_settings *settings,
                           const char *device)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {{"ms", row->ms},
                   {"checked_ms", row->checked_ms},
                   {"peer_ms", row->peer_ms},
                   {"floor_ms", row->floor_ms},
                   {"backward_error", row->backward_error}};
    printf("{\"suite\": \"batch\", \"n\": %" PRId64 ", \"count\": %" PRId64, row->n, row->count);
    for (size_t i = 0; i < sizeof figures / sizeof figures[0]; i++) {
        printf(", \"%s\": ", figures[i].name);
        json_number(stdout, figures[i].value);
    }
    printf(", \"peer\": \"%s\", \"type\": \"%s\", \"nrhs\": %" PRId64 ", \"device\": ", row->peer,
           gpusolve_type_name(settings->type), settings->nrhs);
    json_string(stdout, device);
    printf("}");
}

static void print_table_row(const struct bench_row *row)
{
    printf("%5" PRId64 " %9" PRId64 " %9.3f %10.3f %9.3f %7.1fx %9.3f %14.1e\n", row->n, row->count,
           row->ms, row->checked_ms, row->peer_ms, row->peer_ms / row->ms, row->floor_ms,
           row->backward_error);
}

/* A random f32 system is exactly singular about once in 2^24. */
static bool row_is_right(const struct bench_row *row, gpusolve_type type)
{
    return row->backward_error <= gpusolve_error_bound(type, row->n) &&
           row->singular <= row->count / 100000;
}

static void run_suite(gpusolve_context *context, const struct request *request,
                      struct failure *failure)
{
    const struct bench_settings *settings = &request->settings;
    gpusolve_info info = {.size = sizeof info};
    gpusolve_get_info(context, &info);
    if (request->json)
        printf("[");
    for (int64_t i = 0; i < request->sizes.count; i++) {
        struct bench_row row;
        if (!bench_batch(context, settings, request->sizes.sizes[i], &row, failure))
            break;
        if (request->json) {
            printf("%s\n  ", i ? "," : "");
            print_json_row(&row, settings, info.name);
        } else {
            if (i == 0)
                printf("%s, %s; peer: %s\n%5s %9s %9s %10s %9s %8s %9s %14s\n", info.name,
                       gpusolve_type_name(settings->type), row.peer, "n", "count", "ms",
                       "checked_ms", "peer_ms", "speed-up", "floor_ms", "backward_error");
            print_table_row(&row);
        }
        (void)fflush(stdout);
        if (!row_is_right(&row, settings->type))
            fail(failure, EXIT_FLAGGED, "wrong answers at n = %" PRId64, row.n);
    }
    if (request->json)
        printf("\n]\n");
}

int bench_main(int argc, char **argv)
{
    struct failure failure = {0};
    struct request request = {.settings = {.type = GPUSOLVE_F64, .nrhs = 1, .repeats = 11}};
    if (parse_request(argc, argv, &request, &failure) && request.help) {
        (void)fputs(help, stdout);
    } else if (!failure.status && gpusolve_device_count() == 0) {
        fail(&failure, EXIT_MACHINE, "bench needs a GPU: %s", gpusolve_last_message());
    } else if (!failure.status) {
        gpusolve_context *context = NULL;
        gpusolve_context_options options = {.size = sizeof options,
                                            .backend = GPUSOLVE_BACKEND_CUDA};
        gpusolve_error error = gpusolve_create(&context, &options);
        if (error)
            fail_library(&failure, error);
        else
            run_suite(context, &request, &failure);
        gpusolve_destroy(context);
    }
    free(request.sizes.sizes);
    return finish_stdout(failure_print(&failure));
}
