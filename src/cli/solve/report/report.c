#include "cli/solve/report/report.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/options.h"
#include "common/json.h"

int outcome_exit_status(const struct outcome *outcome)
{
    if (outcome->failure)
        return outcome->failure->status;
    const struct diagnostics *diagnostics = &outcome->plan->diagnostics;
    for (int64_t i = 0; i < diagnostics->count; i++)
        if (diagnostics->items[i].status == EXIT_MACHINE)
            return EXIT_MACHINE;
    if (diagnostics_bad_lines(diagnostics) > 0)
        return EXIT_USAGE;
    gpusolve_status least =
        outcome->request->strictness == STRICT_OFF ? GPUSOLVE_INACCURATE : GPUSOLVE_ILL_CONDITIONED;
    return tally_at_least(outcome->tally, least) > 0 ? EXIT_FLAGGED : EXIT_SOLVED;
}

struct work_record outcome_work(const struct outcome *outcome)
{
    struct work_record all = {0};
    for (int rank = 0; rank < outcome->ranks; rank++) {
        const struct work_record *record = &outcome->records[rank];
        for (int stage = 0; stage < STAGES; stage++)
            all.seconds[stage] = fmax(all.seconds[stage], record->seconds[stage]);
        if (all.systems == 0) {
            all.info = record->info;
        } else if (record->systems > 0) {
            all.info.mps = all.info.mps && record->info.mps;
            all.info.native_systems += record->info.native_systems;
            all.info.vendor_systems += record->info.vendor_systems;
            all.info.graph_hits += record->info.graph_hits;
            all.info.graph_builds += record->info.graph_builds;
            all.info.graph_updates += record->info.graph_updates;
            all.info.graph_evictions += record->info.graph_evictions;
        }
        all.systems += record->systems;
        all.single_systems += record->single_systems;
        all.calls += record->calls;
        all.factorisations += record->factorisations;
    }
    return all;
}

static const char *engine_used(const gpusolve_info *info)
{
    if (info->native_systems > 0 && info->vendor_systems > 0)
        return "mixed";
    return engine_name(info->native_systems > 0 ? GPUSOLVE_ENGINE_NATIVE : GPUSOLVE_ENGINE_VENDOR);
}

static const char *factor_type_used(const struct work_record *record)
{
    if (record->systems == 0)
        return NULL;
    if (record->single_systems > 0 && record->single_systems < record->systems)
        return "mixed";
    return factor_type_name(record->single_systems ? GPUSOLVE_FACTOR_SINGLE : GPUSOLVE_FACTOR_SAME);
}

const char *outcome_type(const struct outcome *outcome)
{
    const struct tally *tally = outcome->tally;
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++)
        if (tally->types == 1U << type)
            return gpusolve_type_name(type);
    return tally->types ? "mixed" : NULL;
}

static void put_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    json_string(out, text);
}

static void put_errors(FILE *out, double backward_error, double rcond, double error)
{
    fputs("\"backward_error\": ", out);
    json_number(out, backward_error);
    fputs(", \"rcond\": ", out);
    json_number(out, rcond);
    /* JSON has no infinity, and null would say that it was not measured. */
    fputs(", \"error\": ", out);
    json_number(out, isinf(error) ? DBL_MAX : error);
}

static void put_range(FILE *out, const char *name, struct range range)
{
    fprintf(out, ",\n  \"%s\": {\"min\": %" PRId64 ", \"max\": %" PRId64 "}", name, range.least,
            range.most);
}

static void put_flagged(FILE *out, const struct outcome *outcome)
{
    const struct tally *tally = outcome->tally;
    struct flagged in_order[FLAGGED_CAP];
    memcpy(in_order, tally->flagged, (size_t)tally->listed * sizeof *in_order);
    qsort(in_order, (size_t)tally->listed, sizeof *in_order, flagged_compare);
    fputs("  \"flagged\": [", out);
    for (int i = 0; i < tally->listed; i++) {
        const struct flagged *system = &in_order[i];
        fprintf(out, "%s\n    {\"index\": %" PRId64 ", \"status\": \"%s\", ", i ? "," : "",
                outcome->entry_starts[system->entry] + system->member,
                gpusolve_status_name((gpusolve_status)system->row.status));
        put_errors(out, system->row.backward_error, system->row.rcond, system->row.error);
        if (system->row.status == GPUSOLVE_NOT_POSITIVE_DEFINITE)
            fprintf(out, ", \"pivot\": %" PRId32, system->row.pivot);
        if (outcome->request->list) {
            const struct io_list_entry *entry = &outcome->plan->list.entries[system->entry];
            fprintf(out, ", \"line\": %" PRId64 ", \"member\": %" PRId64, entry->line,
                    system->member);
            put_text(out, ", \"file\": ", entry->a);
        }
        fputc('}', out);
    }
    bool truncated = tally_at_least(tally, GPUSOLVE_ILL_CONDITIONED) > tally->listed;
    fprintf(out, "%s],\n  \"flagged_cap\": %d,\n  \"flagged_truncated\": %s,\n",
            tally->listed ? "\n  " : "", FLAGGED_CAP, truncated ? "true" : "false");
}

static void put_diagnostics(FILE *out, const struct outcome *outcome, const char *name, bool bad)
{
    const struct plan *plan = outcome->plan;
    bool has_any = false;
    fprintf(out, "  \"%s\": [", name);
    for (int64_t i = 0; i < plan->diagnostics.count; i++) {
        const struct diagnostic *item = &plan->diagnostics.items[i];
        if ((item->status != 0) != bad)
            continue;
        fputs(has_any ? ",\n    {" : "\n    {", out);
        if (outcome->request->list)
            fprintf(out, "\"line\": %" PRId64 ", ", plan->list.entries[item->entry].line);
        put_text(out, "\"message\": ", item->text);
        fputc('}', out);
        has_any = true;
    }
    fputs(has_any ? "\n  ],\n" : "],\n", out);
}

static void put_ending(FILE *out, const struct outcome *outcome)
{
    const struct request *request = outcome->request;
    const struct failure *failure = outcome->failure;
    int64_t bad = diagnostics_bad_lines(&outcome->plan->diagnostics);
    fprintf(out, ",\n  \"complete\": %s,\n  \"exit_status\": ", failure || bad ? "false" : "true");
    json_number(out, failure && failure->status == 0 ? NAN : (double)outcome_exit_status(outcome));
    put_text(out, ",\n  \"failure\": ", failure ? failure->message : NULL);
    if (request->list)
        fprintf(out,
                ",\n  \"lines\": {\"total\": %" PRId64 ", \"solved\": %" PRId64
                ", \"resumed\": %" PRId64 ", \"bad\": %" PRId64 "}",
                outcome->plan->lines, outcome->solved, outcome->resumed, bad);
    if (request->parts > 0)
        fprintf(out, ",\n  \"part\": [%d, %d]", request->part, request->parts);
}

static void put_rank(FILE *out, const struct work_record *record)
{
    const gpusolve_info *info = &record->info;
    put_text(out, "{\"host\": ", record->host);
    fprintf(out, ", \"systems\": %" PRId64, record->systems);
    put_text(out, ", \"backend\": ", record->systems ? backend_name(info->backend) : NULL);
    put_text(out, ", \"device\": ", record->systems ? info->name : NULL);
    put_text(out, ", \"uuid\": ", info->uuid[0] ? info->uuid : NULL);
    fprintf(out, ", \"threads\": %d", info->threads);
    put_text(out, ", \"factor_type\": ", factor_type_used(record));
    fputc('}', out);
}

static void put_distribution(FILE *out, const struct work_record *first)
{
    const int32_t *grid = first->distributed.grid;
    const char *fallback = first->distributed.fallback;
    fprintf(out, ",\n  \"grid\": [%d, %d]", grid[0] ? grid[0] : 1, grid[0] ? grid[1] : 1);
    put_text(out, ",\n  \"solver\": ", grid[0] ? first->distributed.solver : NULL);
    put_text(out, ",\n  \"transport\": ", grid[0] ? first->distributed.transport : NULL);
    put_text(out, ",\n  \"transport_fallback\": ", *fallback ? fallback : NULL);
}

void outcome_write_json(const struct outcome *outcome, FILE *out)
{
    static const char *const stage_names[STAGES] = {"plan", "start", "read", "solve", "write"};
    const struct tally *tally = outcome->tally;
    struct work_record all = outcome_work(outcome);

    put_text(out, REPORT_START, gpusolve_get_build_info()->version);
    put_ending(out, outcome);
    const struct goal *goal = &outcome->request->goal;
    put_text(out, ",\n  \"task\": ", task_names[goal->task]);
    put_text(out, ",\n  \"assume\": ", assumption_names[goal->method]);
    put_text(out, ",\n  \"triangle\": ", triangle_names[goal->triangle]);
    put_text(out, ",\n  \"backend\": ", all.systems ? backend_name(all.info.backend) : NULL);
    put_text(out, ",\n  \"device\": ", all.systems ? all.info.name : NULL);
    put_text(out, ",\n  \"engine\": ", all.systems ? engine_used(&all.info) : NULL);
    if (outcome->request->distribute && all.systems)
        put_distribution(out, outcome->records);
    put_text(out, ",\n  \"type\": ", outcome_type(outcome));
    put_text(out, ",\n  \"factor_type\": ", factor_type_used(&all));
    put_range(out, "n", tally->n);
    put_range(out, "nrhs", tally->nrhs);
    fprintf(out,
            ",\n  \"mps\": %s,\n  \"ranks\": %d,\n  \"systems\": %" PRId64
            ",\n  \"refined\": %" PRId64 ",\n  \"engines\": {\"native\": %" PRId64
            ", \"vendor\": %" PRId64 "},\n",
            all.info.mps ? "true" : "false", outcome->ranks, tally->systems, tally->refined,
            all.info.native_systems, all.info.vendor_systems);
    fprintf(out, "  \"factor_types\": {\"same\": %" PRId64 ", \"single\": %" PRId64 "},\n",
            all.systems - all.single_systems, all.single_systems);
    fprintf(out, "  \"factorisations\": %" PRId64 ",\n", all.factorisations);
    fprintf(out,
            "  \"calls\": %" PRId64 ",\n  \"graphs\": {\"hits\": %" PRId64 ", \"builds\": %" PRId64
            ", \"updates\": %" PRId64 ", \"evictions\": %" PRId64 "},\n  \"seconds\": {",
            all.calls, all.info.graph_hits, all.info.graph_builds, all.info.graph_updates,
            all.info.graph_evictions);
    for (int stage = 0; stage < STAGES; stage++)
        fprintf(out, "\"%s\": %.6f, ", stage_names[stage], all.seconds[stage]);
    fprintf(out, "\"total\": %.6f},\n  \"counts\": {", outcome->seconds);
    for (int status = 0; status < STATUS_COUNT; status++)
        fprintf(out, "%s\"%s\": %" PRId64, status ? ", " : "",
                gpusolve_status_name((gpusolve_status)status), tally->counts[status]);
    fputs("},\n  \"worst\": {", out);
    put_errors(out, tally->worst_backward_error, tally->worst_rcond, tally->worst_error);
    fputs("},\n", out);
    put_flagged(out, outcome);
    put_diagnostics(out, outcome, "bad_lines", true);
    put_diagnostics(out, outcome, "notices", false);
    fputs("  \"by_rank\": [", out);
    for (int rank = 0; rank < outcome->ranks; rank++) {
        fputs(rank ? ",\n    " : "\n    ", out);
        put_rank(out, &outcome->records[rank]);
    }
    fputs("\n  ]\n}\n", out);
}
