#include "cli/report.h"

#include <inttypes.h>
#include <math.h>

#include "cli/options.h"
#include "common/json.h"

int outcome_exit_status(const struct outcome *outcome)
{
    gpusolve_status least =
        outcome->request->strict ? GPUSOLVE_ILL_CONDITIONED : GPUSOLVE_INACCURATE;
    return tally_at_least(outcome->tally, least) > 0 ? EXIT_FLAGGED : EXIT_SOLVED;
}

/* The ranks that had work, as one: the first one's device, and the slowest in each stage. */
static struct work_record combine_records(const struct outcome *outcome)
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
        all.calls += record->calls;
    }
    return all;
}

static const char *engine_used(const gpusolve_info *info)
{
    if (info->native_systems > 0 && info->vendor_systems > 0)
        return "mixed";
    return engine_name(info->native_systems > 0 ? GPUSOLVE_ENGINE_NATIVE : GPUSOLVE_ENGINE_VENDOR);
}

static const char *type_used(const struct tally *tally)
{
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++)
        if (tally->types == 1U << type)
            return gpusolve_type_name(type);
    return "mixed";
}

static void put_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    json_string(out, text);
}

static void put_errors(FILE *out, double backward_error, double rcond)
{
    fputs("\"backward_error\": ", out);
    json_number(out, backward_error);
    fputs(", \"rcond\": ", out);
    json_number(out, rcond);
}

static void put_flagged(FILE *out, const struct outcome *outcome)
{
    const struct tally *tally = outcome->tally;
    fputs("  \"flagged\": [", out);
    for (int i = 0; i < tally->listed; i++) {
        const struct flagged *system = &tally->flagged[i];
        fprintf(out, "%s\n    {\"index\": %" PRId64 ", \"status\": \"%s\", ", i ? "," : "",
                outcome->entry_starts[system->entry] + system->member,
                gpusolve_status_name((gpusolve_status)system->result.status));
        put_errors(out, system->result.backward_error, system->result.rcond);
        if (outcome->request->list) {
            const struct io_list_entry *entry = &outcome->list->entries[system->entry];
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

static void put_rank(FILE *out, const struct work_record *record)
{
    const gpusolve_info *info = &record->info;
    put_text(out, "{\"host\": ", record->host);
    fprintf(out, ", \"systems\": %" PRId64, record->systems);
    put_text(out, ", \"backend\": ", record->systems ? backend_name(info->backend) : NULL);
    put_text(out, ", \"device\": ", record->systems ? info->name : NULL);
    put_text(out, ", \"uuid\": ", info->uuid[0] ? info->uuid : NULL);
    fprintf(out, ", \"threads\": %d}", info->threads);
}

void outcome_write_json(const struct outcome *outcome, FILE *out)
{
    static const char *const stage_names[STAGES] = {"plan", "start", "read", "solve", "write"};
    const struct tally *tally = outcome->tally;
    struct work_record all = combine_records(outcome);

    put_text(out, "{\n  \"version\": ", gpusolve_get_build_info()->version);
    put_text(out, ",\n  \"backend\": ", backend_name(all.info.backend));
    put_text(out, ",\n  \"device\": ", all.info.name);
    put_text(out, ",\n  \"engine\": ", engine_used(&all.info));
    put_text(out, ",\n  \"type\": ", type_used(tally));
    fprintf(out,
            ",\n  \"mps\": %s,\n  \"ranks\": %d,\n  \"systems\": %" PRId64
            ",\n  \"refined\": %" PRId64 ",\n  \"engines\": {\"native\": %" PRId64
            ", \"vendor\": %" PRId64 "},\n",
            all.info.mps ? "true" : "false", outcome->ranks, tally->systems, tally->refined,
            all.info.native_systems, all.info.vendor_systems);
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
    put_errors(out, tally->worst_backward_error, tally->worst_rcond);
    fputs("},\n", out);
    put_flagged(out, outcome);
    fputs("  \"by_rank\": [", out);
    for (int rank = 0; rank < outcome->ranks; rank++) {
        fputs(rank ? ",\n    " : "\n    ", out);
        put_rank(out, &outcome->records[rank]);
    }
    fputs("\n  ]\n}\n", out);
}

static const char *advice(const struct outcome *outcome, gpusolve_status status)
{
    bool in_single = outcome->tally->types & (1U << GPUSOLVE_F32 | 1U << GPUSOLVE_C64);
    bool balanced = outcome->request->flags & GPUSOLVE_EQUILIBRATE;
    if (status == GPUSOLVE_NON_FINITE)
        return "x is NaN; look for NaN or infinity in A and B, or values too large for the type";
    if (status == GPUSOLVE_SINGULAR)
        return "x is NaN; look for zero or dependent rows and columns in A";
    if (in_single)
        return "x may have no correct digits; try --type f64 or c128";
    return balanced ? "x may have no correct digits, even with rows and columns balanced"
                    : "x may have no correct digits; try --equilibrate";
}

static void warn(const struct outcome *outcome, gpusolve_status status)
{
    const struct tally *tally = outcome->tally;
    const struct flagged *first = tally->flagged;
    while (first < tally->flagged + tally->listed && first->result.status != (int32_t)status)
        first++;
    char where[4096] = "";
    if (first < tally->flagged + tally->listed) {
        int64_t index = outcome->entry_starts[first->entry] + first->member;
        if (outcome->request->list)
            snprintf(where, sizeof where, ", first at index %" PRId64 " (%s:%" PRId64 ")", index,
                     outcome->request->list, outcome->list->entries[first->entry].line);
        else
            snprintf(where, sizeof where, ", first at index %" PRId64, index);
    }
    const char *name = gpusolve_status_name(status);
    if (tally->systems == 1)
        message_print("warning: the system is %s: %s", name, advice(outcome, status));
    else
        message_print("warning: %" PRId64 " of %" PRId64 " systems %s %s%s: %s",
                      tally->counts[status], tally->systems,
                      tally->counts[status] == 1 ? "is" : "are", name, where,
                      advice(outcome, status));
}

static void summarise(const struct outcome *outcome)
{
    const struct tally *tally = outcome->tally;
    struct work_record all = combine_records(outcome);
    char counts[256] = "";
    int length = 0;
    for (int status = 0; status < STATUS_COUNT; status++)
        if (tally->counts[status] > 0)
            length += snprintf(counts + length, sizeof counts - (size_t)length, "%s%" PRId64 " %s",
                               length ? ", " : "", tally->counts[status],
                               gpusolve_status_name((gpusolve_status)status));
    char errors[96] = "";
    if (!isnan(tally->worst_backward_error))
        snprintf(errors, sizeof errors, "; %sbackward error %.1e, rcond %.1e",
                 tally->systems > 1 ? "worst " : "", tally->worst_backward_error,
                 tally->worst_rcond);
    char ranks[32] = "";
    if (outcome->ranks > 1)
        snprintf(ranks, sizeof ranks, ", %d ranks", outcome->ranks);
    message_print("%s%s; %s on %s (%s)%s, %.2f s", counts, errors, type_used(tally),
                  backend_name(all.info.backend), all.info.name, ranks, outcome->seconds);
}

void outcome_print(const struct outcome *outcome)
{
    for (gpusolve_status status = GPUSOLVE_ILL_CONDITIONED; status <= GPUSOLVE_NON_FINITE; status++)
        if (outcome->tally->counts[status] > 0)
            warn(outcome, status);
    if (!outcome->request->quiet)
        summarise(outcome);
}
