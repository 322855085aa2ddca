/* A suite's rows, as a table or JSON. */
#include "bench/suite.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/json.h"

const char *const bench_task_names[] = {"solve", "factor", "resolve", "inv", "logdet", NULL};
const char *const bench_assumptions[] = {"general", "pos", NULL};

/* Every peer of a row, the suite's first one included. */
struct peers {
    struct bench_figure each[1 + BENCH_MOST_OTHER_PEERS], fastest;
    int count;
};

static struct peers peers_of(const struct bench_row *row)
{
    struct peers peers = {.fastest = {NULL, NAN}};
    if (row->peer)
        peers.each[peers.count++] = (struct bench_figure){row->peer, row->peer_ms};
    for (int i = 0; i < row->other_peer_count; i++)
        peers.each[peers.count++] =
            (struct bench_figure){row->other_peers[i].name, row->other_peers[i].ms};
    for (int i = 0; i < peers.count; i++)
        if (peers.each[i].value == fmin(peers.each[i].value, peers.fastest.value))
            peers.fastest = peers.each[i];
    return peers;
}

/* The graphs and comm suites set one mechanism against another, not a checked solve against a peer.
 */
static bool leads_with_default(const struct bench_output *output)
{
    return output->settings->suite != BENCH_GRAPHS && output->settings->suite != BENCH_COMM;
}

static double speed_up(const struct bench_output *output, const struct bench_row *row)
{
    return peers_of(row).fastest.value / (leads_with_default(output) ? row->checked_ms : row->ms);
}

static void print_json_peers(const struct peers *peers)
{
    printf(", \"fastest_peer\": ");
    json_string(stdout, peers->fastest.name);
    printf(", \"peers\": [");
    for (int i = 0; i < peers->count; i++) {
        printf("%s{\"name\": ", i ? ", " : "");
        json_string(stdout, peers->each[i].name);
        printf(", \"ms\": ");
        json_number(stdout, peers->each[i].value);
        printf("}");
    }
    printf("]");
}

static void print_json_figures(const struct bench_figure *figures, size_t most)
{
    for (size_t i = 0; i < most && figures[i].name; i++) {
        printf(", \"%s\": ", figures[i].name);
        json_number(stdout, figures[i].value);
    }
}

static void print_json(const struct bench_output *output, const struct bench_row *row)
{
    struct peers peers = peers_of(row);
    const struct bench_figure figures[] = {{"checked_ms", row->checked_ms},
                                           {"speed_up", speed_up(output, row)},
                                           {"ms", row->ms},
                                           {"fastest_peer_ms", peers.fastest.value},
                                           {"peer_ms", row->peer_ms},
                                           {"floor_ms", row->floor_ms},
                                           {"backward_error", row->backward_error}};
    printf("%s\n  {\"suite\": \"%s\", ", output->rows ? "," : "[", output->suite);
    if (row->measure)
        printf("\"measure\": \"%s\", ", row->measure);
    if (row->transport)
        printf("\"transport\": \"%s\", ", row->transport);
    printf("\"n\": %" PRId64 ", \"count\": %" PRId64, row->n, row->count);
    print_json_figures(figures, sizeof figures / sizeof figures[0]);
    print_json_figures(row->extras, BENCH_MOST_EXTRAS);
    printf(", \"peer\": ");
    json_string(stdout, row->peer);
    print_json_peers(&peers);
    enum bench_task task = output->settings->task;
    if (output->settings->suite == BENCH_BATCH || output->settings->suite == BENCH_SINGLE)
        printf(", \"task\": \"%s\"", bench_task_names[task]);
    printf(", \"assume\": \"%s\"", bench_assumptions[output->settings->method]);
    printf(", \"factor_type\": \"%s\"", factor_type_name(output->settings->factor_type));
    printf(", \"layout\": \"%s\"",
           output->settings->layout == GPUSOLVE_ROW_MAJOR ? "row-major" : "column-major");
    printf(", \"type\": \"%s\", \"nrhs\": %" PRId64 ", \"device\": ",
           gpusolve_type_name(output->settings->type),
           task == BENCH_INVERT   ? row->n
           : task == BENCH_LOGDET ? 0
                                  : output->settings->nrhs);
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
    const struct bench_settings *settings = output->settings;
    struct peers peers = peers_of(row);
    printf("%s%s, %s", output->rows ? "\n" : "", output->gpu.name,
           gpusolve_type_name(settings->type));
    if (settings->method == GPUSOLVE_CHOLESKY)
        printf(", positive definite");
    if (settings->nrhs > 1)
        printf(", %" PRId64 " right-hand sides", settings->nrhs);
    if (settings->layout == GPUSOLVE_ROW_MAJOR)
        printf(", row-major");
    if (settings->factor_type)
        printf(", --factor-type %s", factor_type_name(settings->factor_type));
    if (settings->task)
        printf("; %s", bench_task_names[settings->task]);
    if (row->measure)
        printf("; %s", row->measure);
    if (row->transport)
        printf("; transport: %s", row->transport);
    if (peers.count == 1)
        printf("; peer: %s", peers.each[0].name);
    for (int i = 0; peers.count > 1 && i < peers.count; i++)
        printf("\npeer %d: %s", i + 1, peers.each[i].name);
    bool leads = leads_with_default(output);
    printf("\n%*s %9s %10s %8s %12s", size_width(output), "n", "count", leads ? "default_ms" : "ms",
           "speed-up", leads ? "unchecked_ms" : "checked_ms");
    if (peers.count <= 1)
        printf(" %9s", "peer_ms");
    for (int i = 0; peers.count > 1 && i < peers.count; i++)
        printf("  peer%d_ms", i + 1);
    printf(" %9s %14s\n", "floor_ms", "backward_error");
}

static void print_table(const struct bench_output *output, const struct bench_row *row)
{
    struct peers peers = peers_of(row);
    bool leads = leads_with_default(output);
    if (output->rows == 0 || row->measure != output->measure || peers.count != output->peer_count)
        print_heading(output, row);
    printf("%*" PRId64 " %9" PRId64, size_width(output), row->n, row->count);
    print_cell(10, 4, leads ? row->checked_ms : row->ms);
    print_cell(8, 2, speed_up(output, row));
    print_cell(12, 4, leads ? row->ms : row->checked_ms);
    if (peers.count == 0)
        print_cell(9, 4, NAN);
    for (int i = 0; i < peers.count; i++)
        print_cell(9, 4, peers.each[i].value);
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

void bench_add_peer(struct bench_row *row, const char *name, double ms)
{
    if (row->other_peer_count == BENCH_MOST_OTHER_PEERS)
        abort();
    struct bench_peer *peer = &row->other_peers[row->other_peer_count++];
    (void)snprintf(peer->name, sizeof peer->name, "%s", name);
    peer->ms = ms;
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
    output->peer_count = peers_of(row).count;
    output->log_speed_ups += log(speed_up(output, row));
    if (!row_is_right(row, output->settings->type))
        fail(&bench_failure, EXIT_FLAGGED, "wrong answers at n = %" PRId64, row->n);
}

void bench_print_end(const struct bench_output *output)
{
    if (!output->is_silent && output->settings->json)
        printf("%s\n]\n", output->rows ? "" : "[");
    else if (output->settings->suite == BENCH_BATCH && output->rows > 1 &&
             isfinite(output->log_speed_ups))
        printf("geometric mean of the speed-ups: %.2f\n",
               exp(output->log_speed_ups / (double)output->rows));
}
