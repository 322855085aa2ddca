#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/common/options.h"
#include "cli/common/ranks.h"
#include "cli/solve/distribute/distribute.h"
#include "common/json.h"

static const char help[] =
    "Usage: gpusolve info [--json]\n"
    "Show how gpusolve was built, the GPUs and the libraries for ranks that it finds,\n"
    "and which back end it will use and why. It succeeds without a GPU too.\n"
    "\n"
    "      --json  print one JSON object\n"
    "  -h, --help  show this help\n"
    "\n"
    "Examples:\n"
    "  gpusolve info\n"
    "  srun --gpus=1 gpusolve info --json\n";

struct survey {
    const gpusolve_build_info *build;
    int gpus;
    gpusolve_info chosen; /* the default context's */
    const char *backend;  /* NULL if there is none that works */
    char reason[1024];
    char no_vendor[1024]; /* why that back end has no vendor engine, or empty */
};

/* The library gives the reason when it is asked for that engine. */
static void ask_for_vendor(gpusolve_context *context, struct survey *survey)
{
    double a = 1, x = 1;
    gpusolve_result result;
    gpusolve_options options = {.size = sizeof options, .engine = GPUSOLVE_ENGINE_VENDOR};
    if (gpusolve_solve(context, GPUSOLVE_F64, 1, 1, &a, 0, &x, 0, &x, 0, &result, &options))
        snprintf(survey->no_vendor, sizeof survey->no_vendor, "%s", gpusolve_last_message());
}

static void take_survey(struct survey *survey)
{
    survey->build = gpusolve_get_build_info();
    survey->gpus = gpusolve_device_count();
    snprintf(survey->reason, sizeof survey->reason, "%s",
             survey->gpus > 0 ? "a GPU is usable" : gpusolve_last_message());

    gpusolve_context *context = NULL;
    survey->chosen.size = sizeof survey->chosen;
    if (gpusolve_create(&context, NULL) || gpusolve_get_info(context, &survey->chosen))
        snprintf(survey->reason, sizeof survey->reason, "%s", gpusolve_last_message());
    else
        survey->backend = backend_name(survey->chosen.backend);
    if (survey->backend && !survey->chosen.has_vendor_engine)
        ask_for_vendor(context, survey);
    gpusolve_destroy(context);
}

static gpusolve_info describe_gpu(int gpu)
{
    gpusolve_info info = {.size = sizeof info};
    if (gpusolve_get_device_info(gpu, &info) != GPUSOLVE_SUCCESS) {
        info = (gpusolve_info){0};
        snprintf(info.name, sizeof info.name, "%s", gpusolve_last_message());
    }
    return info;
}

static void print_field(const char *name, const char *text)
{
    printf("  \"%s\": ", name);
    json_string(stdout, text && *text ? text : NULL);
    puts(",");
}

static const struct {
    const char *key, *label;
} LIBRARIES[RANK_LIBRARIES] = {
    {"nccl", "NCCL:     "}, {"cusolvermp", "cuSOLVERMp:"}, {"scalapack", "ScaLAPACK:"}};

static void print_libraries(bool as_json)
{
    for (int i = 0; i < RANK_LIBRARIES; i++) {
        const char *reason = NULL, *path = distribute_find_library(i, &reason);
        if (as_json)
            print_field(LIBRARIES[i].key, path);
        else if (path)
            printf("%s %s\n", LIBRARIES[i].label, path);
        else if (ranks_library())
            printf("%s none; %s\n", LIBRARIES[i].label, reason);
    }
}

static void print_json(const struct survey *survey)
{
    const gpusolve_build_info *build = survey->build;
    puts("{");
    print_field("version", build->version);
    print_field("link", build->link);
    print_field("architectures", build->architectures);
    print_field("cuda_version", build->cuda_version);
    print_field("vendor_code", build->vendor_code);
    print_field("mpi", ranks_library());
    print_libraries(true);
    printf("  \"backends\": [%s%s%s],\n", build->has_cuda ? "\"cuda\"" : "",
           build->has_cuda && build->has_cpu ? ", " : "", build->has_cpu ? "\"cpu\"" : "");
    print_field("backend", survey->backend);
    print_field("reason", survey->reason);
    print_field("no_vendor_engine", survey->no_vendor);
    print_field("device", survey->chosen.name);
    printf("  \"threads\": %d,\n  \"native_max_n\": %" PRId64 ",\n  \"mps\": %s,\n  \"devices\": [",
           survey->chosen.threads, survey->chosen.native_max_n,
           survey->chosen.mps ? "true" : "false");
    for (int gpu = 0; gpu < survey->gpus; gpu++) {
        gpusolve_info info = describe_gpu(gpu);
        printf("%s\n    {\"index\": %d, \"name\": ", gpu ? "," : "", gpu);
        json_string(stdout, info.name);
        fputs(", \"uuid\": ", stdout);
        json_string(stdout, info.uuid);
        printf(", \"architecture\": \"sm_%d\", \"memory\": %" PRId64 "}", info.architecture,
               info.memory);
    }
    puts(survey->gpus ? "\n  ]\n}" : "]\n}");
}

static void print_text(const struct survey *survey)
{
    const gpusolve_build_info *build = survey->build;
    const gpusolve_info *chosen = &survey->chosen;
    const char *mpi = ranks_library();
    printf("version:   %s\nlink:      %s\n", build->version, build->link);
    if (build->has_cuda)
        printf("CUDA:      %s, for %s\n", build->cuda_version, build->architectures);
    if (*build->vendor_code)
        printf("pruned to: %s\n", build->vendor_code);
    printf("MPI:       %s\n", mpi ? mpi : "none");
    print_libraries(false);
    printf("back ends:%s%s\n", build->has_cuda ? " cuda" : "", build->has_cpu ? " cpu" : "");
    printf("default:   %s (%s)\n", survey->backend ? survey->backend : "none", survey->reason);
    if (chosen->backend == GPUSOLVE_BACKEND_CPU)
        printf("CPU:       %s, threads: %d\n", chosen->name, chosen->threads);
    if (*survey->no_vendor)
        printf("engines:   native, for every size (%s)\n", survey->no_vendor);
    else if (chosen->native_max_n > 0)
        puts("engines:   native and vendor, each for every size");
    for (int gpu = 0; gpu < survey->gpus; gpu++) {
        gpusolve_info info = describe_gpu(gpu);
        printf("GPU %d:     %s, sm_%d, %.1f GiB, %s\n", gpu, info.name, info.architecture,
               (double)info.memory / 0x1p30, info.uuid);
    }
    printf("MPS:       %s\n", chosen->mps ? "yes" : "no");
}

int info_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    struct failure failure = {0};
    bool as_json = false;
    for (int option; (option = option_next(argc, argv, ":h", options, &failure)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return finish_stdout(EXIT_SOLVED);
        }
        as_json = true;
    }
    if (optind < argc)
        fail(&failure, EXIT_USAGE, "unexpected '%s'; see 'gpusolve info --help'", argv[optind]);
    if (failure.status != 0)
        return failure_print(&failure);

    struct survey survey = {0};
    take_survey(&survey);
    if (as_json)
        print_json(&survey);
    else
        print_text(&survey);
    return finish_stdout(EXIT_SOLVED);
}
