#include "cli/report.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"
#include "common/json.h"

int outcome_exit_status(const struct outcome *outcome)
{
    gpusolve_status least =
        outcome->request->strictness == STRICT_OFF ? GPUSOLVE_INACCURATE : GPUSOLVE_ILL_CONDITIONED;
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
                gpusolve_status_name((gpusolve_status)system->result.status));
        put_errors(out, system->result.backward_error, system->result.rcond, system->error);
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
    put_range(out, "n", tally->n);
    put_range(out, "nrhs", tally->nrhs);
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
    put_errors(out, tally->worst_backward_error, tally->worst_rcond, tally->worst_error);
    fputs("},\n", out);
    put_flagged(out, outcome);
    fputs("  \"by_rank\": [", out);
    for (int rank = 0; rank < outcome->ranks; rank++) {
        fputs(rank ? ",\n    " : "\n    ", out);
        put_rank(out, &outcome->records[rank]);
    }
    fputs("\n  ]\n}\n", out);
}

/* Only what the results show to be of use. */
static const char *advice(const struct tally *tally, gpusolve_status status)
{
    if (status == GPUSOLVE_NON_FINITE)
        return "; look for NaN or infinity in A and B, or values too large for the type";
    if (status == GPUSOLVE_SINGULAR)
        return "; look for zero or dependent rows and columns in A";
    if (tally->short_of_digits[status] == 0)
        return "";
    return tally->types & (1U << GPUSOLVE_C64 | 1U << GPUSOLVE_C128) ? "; try --type c128"
                                                                     : "; try --type f64";
}

static void warn(const struct outcome *outcome, gpusolve_status status)
{
    const struct tally *tally = outcome->tally;
    const struct flagged *first = &tally->first[status];
    char line[4096] = "";
    if (outcome->request->list)
        snprintf(line, sizeof line, " (%s:%" PRId64 ")", outcome->request->list,
                 outcome->list->entries[first->entry].line);
    const char *name = gpusolve_status_name(status);
    const char *meaning = status >= GPUSOLVE_SINGULAR ? "x is NaN" : "x may have no correct digits";
    if (tally->systems == 1)
        message_print("warning: the system%s is %s: %s%s", line, name, meaning,
                      advice(tally, status));
    else
        message_print(
            "warning: %" PRId64 " of %" PRId64 " systems %s %s, first at index %" PRId64 "%s: %s%s",
            tally->counts[status], tally->systems, tally->counts[status] == 1 ? "is" : "are", name,
            outcome->entry_starts[first->entry] + first->member, line, meaning,
            advice(tally, status));
}

struct phrase {
    char text[64];
};

static struct phrase format_range(struct range range)
{
    struct phrase out;
    if (range.least == range.most)
        snprintf(out.text, sizeof out.text, "%" PRId64, range.most);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 " to %" PRId64, range.least, range.most);
    return out;
}

static struct phrase format_measure(const char *name, double value)
{
    struct phrase out = {""};
    if (!isnan(value))
        snprintf(out.text, sizeof out.text, ", %s %.1e", name, value);
    return out;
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
    char measures[3 * sizeof(struct phrase)];
    snprintf(measures, sizeof measures, "%s%s%s",
             format_measure("error estimate", tally->worst_error).text,
             format_measure("backward error", tally->worst_backward_error).text,
             format_measure("rcond", tally->worst_rcond).text);
    char worst[sizeof measures + 16] = "";
    if (*measures)
        snprintf(worst, sizeof worst, ";%s%s", tally->systems > 1 ? " worst" : "", measures + 1);
    char ranks[32] = "";
    if (outcome->ranks > 1)
        snprintf(ranks, sizeof ranks, ", %d ranks", outcome->ranks);
    message_print("%s; n = %s, %s right-hand side%s%s; %s on %s (%s)%s, %.2f s", counts,
                  format_range(tally->n).text, format_range(tally->nrhs).text,
                  tally->nrhs.most > 1 ? "s" : "", worst, type_used(tally),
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
