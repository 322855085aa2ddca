/* A suite's rows, as a table or JSON. */
#include "bench/suite.h"

#include <inttypes.h>
#include <math.h>

#include "common/json.h"

static void print_json_figures(const struct bench_figure *figures, size_t most)
{
    for (size_t i = 0; i < most && figures[i].name; i++) {
        printf(", \"%s\": ", figures[i].name);
        json_number(stdout, figures[i].value);
    }
}

static void print_json(const struct bench_output *output, const struct bench_row *row)
{
    const struct bench_figure figures[] = {{"ms", row->ms},
                                           {"checked_ms", row->checked_ms},
                                           {"peer_ms", row->peer_ms},
                                           {"floor_ms", row->floor_ms},
                                           {"backward_error", row->backward_error}};
    printf("%s\n  {\"suite\": \"%s\", ", output->rows ? "," : "[", output->suite);
    if (row->measure)
        printf("\"measure\": \"%s\", ", row->measure);
    printf("\"n\": %" PRId64 ", \"count\": %" PRId64, row->n, row->count);
    print_json_figures(figures, sizeof figures / sizeof figures[0]);
    print_json_figures(row->extras, BENCH_MOST_EXTRAS);
    printf(", \"peer\": ");
    json_string(stdout, row->peer);
    printf(", \"type\": \"%s\", \"nrhs\": %" PRId64 ", \"device\": ",
           gpusolve_type_name(output->settings->type), output->settings->nrhs);
    json_string(stdout, output->gpu.name);
    printf("}");
}

static void print_cell(int width, int decimals, double value)
{
    if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f", width, decimals, value);
}

static int size_width(const struct bench_output *output)
{
    return output->settings->suite == BENCH_COMM ? 9 : 5;
}

static void print_heading(const struct bench_output *output, const struct bench_row *row)
{
    printf("%s%s, %s", output->rows ? "\n" : "", output->gpu.name,
           gpusolve_type_name(output->settings->type));
    if (row->measure)
        printf("; %s", row->measure);
    if (row->peer)
        printf("; peer: %s", row->peer);
    printf("\n%*s %9s %9s %10s %9s %8s %9s %14s\n", size_width(output), "n", "count", "ms",
           "checked_ms", "peer_ms", "speed-up", "floor_ms", "backward_error");
}

static void print_table(const struct bench_output *output, const struct bench_row *row)
{
    if (output->rows == 0 || row->measure != output->measure)
        print_heading(output, row);
    printf("%*" PRId64 " %9" PRId64, size_width(output), row->n, row->count);
    print_cell(9, 4, row->ms);
    print_cell(10, 4, row->checked_ms);
    print_cell(9, 4, row->peer_ms);
    print_cell(8, 2, row->peer_ms / row->ms);
    print_cell(9, 4, row->floor_ms);
    printf(" %14.1e", row->backward_error);
    for (int i = 0; i < BENCH_MOST_EXTRAS && row->extras[i].name; i++) {
        const struct bench_figure *extra = &row->extras[i];
        if (!isnan(extra->value))
            printf("%s%s %g", output->settings->suite == BENCH_GRAPHS ? "\n  " : "  ", extra->name,
                   extra->value);
    }
    printf("\n");
}

/* A random f32 system is exactly singular about once in 2^24. */
static bool row_is_right(const struct bench_row *row, gpusolve_type type)
{
    return row->backward_error <= gpusolve_error_bound(type, row->n) && row->inaccurate == 0 &&
           row->singular <= row->count / 100000;
}

void bench_add_figure(struct bench_row *row, const char *name, double value)
{
    struct bench_figure *figure = row->extras;
    while (figure->name && figure < row->extras + BENCH_MOST_EXTRAS - 1)
        figure++;
    *figure = (struct bench_figure){name, value};
}

void bench_print(struct bench_output *output, const struct bench_row *row)
{
    if (!output->is_silent && output->settings->json)
        print_json(output, row);
    else if (!output->is_silent)
        print_table(output, row);
    (void)fflush(stdout);
    output->rows++;
    output->measure = row->measure;
    if (!row_is_right(row, output->settings->type))
        fail(&bench_failure, EXIT_FLAGGED, "wrong answers at n = %" PRId64, row->n);
}

void bench_print_end(const struct bench_output *output)
{
    if (!output->is_silent && output->settings->json)
        printf("%s\n]\n", output->rows ? "" : "[");
}
