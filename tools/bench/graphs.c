/* The graphs suite: the host time that a plan saves, and the time and memory that the cache costs.
 */
#include "bench/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/integer.h"

enum {
    CALLS = 100000,
    /* Shapes that never repeat take every size up to this one, with a rising count. */
    UNIQUE_MAX_N = 160,
    CALLS_PER_UNIQUE_SHAPE = 50,
    MOST_UNIQUE_SHAPES = 20000,
    /* In the long run, every fourth call has one of a few shapes that are worth a graph. Those are
     * replaced often enough to overflow the cache. The other calls are small and quick. */
    FREQUENT_EVERY = 4,
    FREQUENT_SHAPES = 8,
    FREQUENT_FOR_CALLS = 2000,
    SMALL_MAX_N = 32,
    FREQUENT_SIZES = 16,
    CHURN_MAX_N = SMALL_MAX_N + FREQUENT_SIZES,
    CHURN_MAX_COUNT = 31,
    CHURN_PLACES = 3,
};

static const char direct[] = "direct launches";

static void measure_host_time(const struct bench *bench, int64_t n)
{
    struct trial trial;
    struct bench_row row = {
        .measure = "host_time", .n = n, .count = 1, .peer = direct, .floor_ms = NAN};
    int64_t repeats = bench->settings->repeats;
    trial_open(&trial, bench, n, 1);
    gpusolve_options options = trial_options(&trial, GPUSOLVE_REFINE);
    struct timing planned = trial_time_library(&trial, options, true, repeats, &row);
    options.flags |= GPUSOLVE_GRAPHS_OFF;
    struct timing launched = trial_time_library(&trial, options, false, repeats, &row);
    row.ms = row.checked_ms = planned.host_ms;
    row.peer_ms = launched.host_ms;
    row.extras[0] = (struct bench_figure){"wall_ms", planned.ms};
    row.extras[1] = (struct bench_figure){"peer_wall_ms", launched.ms};
    bench_print(bench->output, &row);
    trial_close(&trial);
}

/* Packed systems in the arrays of a trial that has room for them. */
static struct batch shape_within(const struct trial *trial, int64_t n, int64_t first, int64_t count)
{
    struct batch batch = trial->batch;
    batch.n = n;
    return batch_slice(batch, first, count);
}

static void solve(const struct trial *trial, const struct batch *batch, uint64_t flags)
{
    gpusolve_batch described = batch_public(batch);
    gpusolve_options options = trial_options(trial, flags);
    check(gpusolve_solve_batch(trial->bench->context, &described, batch->results, &options));
}

static gpusolve_info counters_of(const struct bench *bench)
{
    gpusolve_info info = {.size = sizeof info};
    gpusolve_get_info(bench->context, &info);
    return info;
}

static void add_time(struct trial *trial, const struct batch *batch, uint64_t flags, double *ms)
{
    trial_renew(trial);
    double start = clock_seconds();
    solve(trial, batch, flags);
    trial_wait(trial);
    *ms += 1e3 * (clock_seconds() - start);
    trial_verify(trial, batch);
}

/* Each shape is solved once with the cache and once without, which the cache does not see. The
 * two take turns to go first, so that drift and warm caches favour neither. */
static void time_unique_shapes(struct trial *trial, int64_t shapes, uint64_t flags,
                               double *cached_ms, double *direct_ms)
{
    for (int64_t i = 0; i < shapes; i++) {
        struct batch batch = shape_within(trial, 1 + i % UNIQUE_MAX_N, 0, 1 + i / UNIQUE_MAX_N);
        double warm_up_ms = 0;
        add_time(trial, &batch, flags | GPUSOLVE_GRAPHS_OFF, &warm_up_ms);
        for (int turn = 0; turn < 2; turn++)
            if ((batch.n + batch.count + turn) % 2)
                add_time(trial, &batch, flags, cached_ms);
            else
                add_time(trial, &batch, flags | GPUSOLVE_GRAPHS_OFF, direct_ms);
    }
}

static void measure_unique_shapes(const struct bench *bench, int64_t shapes)
{
    struct trial trial;
    struct bench_row row = {.measure = "unique_shapes",
                            .n = smaller(shapes, UNIQUE_MAX_N),
                            .count = shapes,
                            .peer = direct,
                            .floor_ms = NAN,
                            .extras = {{.name = "peer_checked_ms"}, {.name = "builds"}}};
    int64_t builds = counters_of(bench).graph_builds;
    trial_open(&trial, bench, row.n, 1 + shapes / UNIQUE_MAX_N);
    time_unique_shapes(&trial, shapes, GPUSOLVE_NO_CHECK, &row.ms, &row.peer_ms);
    time_unique_shapes(&trial, shapes, 0, &row.checked_ms, &row.extras[0].value);
    trial_take_errors(&trial, &row);
    row.extras[1].value = (double)(counters_of(bench).graph_builds - builds);
    bench_print(bench->output, &row);
    trial_close(&trial);
}

static struct batch churn_shape(const struct trial *trial, int64_t call)
{
    int64_t turn = call / FREQUENT_EVERY;
    int64_t frequent = call / FREQUENT_FOR_CALLS * FREQUENT_SHAPES + turn % FREQUENT_SHAPES;
    bool is_frequent = call % FREQUENT_EVERY == 0;
    int64_t n = is_frequent ? SMALL_MAX_N + 1 + frequent % FREQUENT_SIZES : 1 + turn % SMALL_MAX_N;
    int64_t count = 1 + (is_frequent ? frequent / FREQUENT_SIZES : call) % CHURN_MAX_COUNT;
    /* The arrays move, so that cached graphs are updated too. */
    return shape_within(trial, n, call % CHURN_PLACES, count);
}

static void churn(const struct trial *trial, int64_t first, int64_t calls)
{
    for (int64_t call = first; call < first + calls; call++) {
        struct batch batch = churn_shape(trial, call);
        solve(trial, &batch, 0);
        trial_verify(trial, &batch);
    }
    trial_wait(trial);
}

static double resident_mib(void)
{
    char line[256];
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return NAN;
    char *resident = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (!resident)
        return NAN;
    (void)strtod(line, &resident);
    return strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE) / 0x1p20;
}

struct snapshot {
    gpusolve_info counters;
    double device_mib, host_mib, seconds;
};

static struct snapshot take_snapshot(const struct bench *bench)
{
    size_t unused = 0, total = 0;
    double device_mib = cudaMemGetInfo(&unused, &total) ? NAN : (double)(total - unused) / 0x1p20;
    return (struct snapshot){counters_of(bench), device_mib, resident_mib(), clock_seconds()};
}

static struct bench_row memory_row(int64_t calls, const struct snapshot *before,
                                   const struct snapshot *after)
{
    const gpusolve_info *from = &before->counters, *to = &after->counters;
    return (struct bench_row){
        .measure = "memory",
        .n = CHURN_MAX_N,
        .count = calls,
        .ms = NAN,
        .checked_ms = 1e3 * (after->seconds - before->seconds),
        .peer_ms = NAN,
        .floor_ms = NAN,
        .extras = {{"device_mib_before", before->device_mib},
                   {"device_mib_after", after->device_mib},
                   {"host_mib_before", before->host_mib},
                   {"host_mib_after", after->host_mib},
                   {"hits", (double)(to->graph_hits - from->graph_hits)},
                   {"builds", (double)(to->graph_builds - from->graph_builds)},
                   {"updates", (double)(to->graph_updates - from->graph_updates)},
                   {"evictions", (double)(to->graph_evictions - from->graph_evictions)}}};
}

/* The first reading follows a tenth as many calls, which load the kernels and fill the cache. */
static void measure_memory(const struct bench *bench, int64_t calls)
{
    struct trial trial;
    trial_open(&trial, bench, CHURN_MAX_N, CHURN_MAX_COUNT + CHURN_PLACES);
    trial_renew(&trial);
    solve(&trial, &trial.batch, GPUSOLVE_GRAPHS_OFF);
    churn(&trial, 0, calls / 10);
    struct snapshot before = take_snapshot(bench);
    churn(&trial, calls / 10, calls);
    struct snapshot after = take_snapshot(bench);
    struct bench_row row = memory_row(calls, &before, &after);
    trial_take_errors(&trial, &row);
    bench_print(bench->output, &row);
    trial_close(&trial);
}

void bench_graphs(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    int64_t calls = settings->count ? settings->count : CALLS;
    int64_t shapes = smaller(larger(calls / CALLS_PER_UNIQUE_SHAPE, 1), MOST_UNIQUE_SHAPES);
    for (int64_t i = 0; i < settings->sizes.count; i++)
        measure_host_time(bench, settings->sizes.sizes[i]);
    measure_unique_shapes(bench, shapes);
    measure_memory(bench, calls);
}
