/* The outcome of a run for people: warnings, and a summary or the failure. */
#include <inttypes.h>
#include <math.h>

#include "cli/common/options.h"
#include "cli/solve/report/remedy.h"
#include "cli/solve/report/report.h"
#include "common/element.h"

struct phrase {
    char text[256];
};

static struct phrase explain(const struct goal *goal, const struct flagged *system)
{
    static const char *const answers[] = {"x", "the inverse", "the log-determinant"};
    int status = system->row.status;
    const char *value = status < GPUSOLVE_SINGULAR ? "may have no correct digits"
                        : status == GPUSOLVE_SINGULAR && goal->task == TASK_LOGDET ? "is -inf"
                                                                                   : "is NaN";
    struct phrase out;
    size_t used = (size_t)snprintf(out.text, sizeof out.text, "%s %s", answers[goal->task], value);
    if (status == GPUSOLVE_NOT_POSITIVE_DEFINITE && system->row.pivot > 0)
        snprintf(out.text + used, sizeof out.text - used,
                 "; pivot %" PRId32 " is not positive, so A is indefinite or nearly singular",
                 system->row.pivot);
    return out;
}

static struct phrase advise(const struct outcome *outcome, gpusolve_status status)
{
    const struct goal *goal = &outcome->request->goal;
    const struct flagged *first = &outcome->tally->first[status];
    struct phrase out = {""};
    /* No trial can tell which matrix was meant. */
    if (status == GPUSOLVE_NOT_POSITIVE_DEFINITE && first->row.pivot == 0) {
        snprintf(
            out.text, sizeof out.text,
            "; A is not %s: give --assume general, or --triangle lower or upper if only that half "
            "is filled in",
            type_is_complex(first->type) ? "Hermitian" : "symmetric");
        return out;
    }
    const char *remedy = remedy_find(outcome, first);
    if (remedy)
        snprintf(out.text, sizeof out.text, "; %s is ok %s",
                 outcome->tally->counts[status] == 1 ? "it" : "the first", remedy);
    else if (status == GPUSOLVE_NON_FINITE)
        snprintf(out.text, sizeof out.text,
                 "; look for NaN or infinity in A%s, or values too large for the type",
                 goal->task == TASK_SOLVE ? " and B" : "");
    else if (status == GPUSOLVE_SINGULAR)
        snprintf(out.text, sizeof out.text, "; look for zero or dependent rows and columns in A%s",
                 goal->type && type_is_single(first->type) ? ", as rounded by --type" : "");
    else if (status == GPUSOLVE_NOT_POSITIVE_DEFINITE)
        snprintf(out.text, sizeof out.text,
                 "; look for a wrong sign or dependent rows, as from repeated points, or add a "
                 "little to the diagonal");
    return out;
}

static void warn(const struct outcome *outcome, gpusolve_status status)
{
    const struct tally *tally = outcome->tally;
    const struct flagged *first = &tally->first[status];
    char line[4096] = "";
    if (outcome->request->list)
        snprintf(line, sizeof line, " (%s:%" PRId64 ")", outcome->request->list,
                 outcome->plan->list.entries[first->entry].line);
    const char *name = gpusolve_status_name(status);
    struct phrase meaning = explain(&outcome->request->goal, first);
    struct phrase advice = advise(outcome, status);
    if (tally->systems == 1)
        message_print("warning: the system%s is %s: %s%s", line, name, meaning.text, advice.text);
    else
        message_print(
            "warning: %" PRId64 " of %" PRId64 " systems %s %s, first at index %" PRId64 "%s: %s%s",
            tally->counts[status], tally->systems, tally->counts[status] == 1 ? "is" : "are", name,
            outcome->entry_starts[first->entry] + first->member, line, meaning.text, advice.text);
}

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

static struct phrase format_factors(const struct request *request, const struct work_record *all)
{
    struct phrase out = {""};
    if (all->single_systems > 0 && all->single_systems < all->systems)
        snprintf(out.text, sizeof out.text, ", %" PRId64 " from single-precision factors,",
                 all->single_systems);
    else if (all->single_systems > 0)
        snprintf(out.text, sizeof out.text, " from single-precision factors");
    else if (all->systems > 0 && request->factor_type == GPUSOLVE_FACTOR_SINGLE)
        snprintf(out.text, sizeof out.text, " from factors of the same precision");
    return out;
}

static void summarise(const struct outcome *outcome)
{
    const struct tally *tally = outcome->tally;
    struct work_record all = outcome_work(outcome);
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
    char device[sizeof all.info.name + 32] = "";
    if (all.systems > 0)
        snprintf(device, sizeof device, " on %s (%s)", backend_name(all.info.backend),
                 all.info.name);
    char resumed[64] = "";
    if (outcome->resumed > 0)
        snprintf(resumed, sizeof resumed, "; %" PRId64 " of %" PRId64 " lines done before",
                 outcome->resumed, outcome->plan->lines);
    char columns[sizeof(struct phrase) + 32] = "";
    if (outcome->request->goal.task == TASK_SOLVE)
        snprintf(columns, sizeof columns, ", %s right-hand side%s", format_range(tally->nrhs).text,
                 tally->nrhs.most == 1 ? "" : "s");
    message_print("%s; n = %s%s%s%s; %s%s%s%s, %.2f s", counts, format_range(tally->n).text,
                  columns, worst, resumed, outcome_type(outcome),
                  format_factors(outcome->request, &all).text, device, ranks, outcome->seconds);
}

static void print_failure(const struct outcome *outcome)
{
    int64_t done = outcome->solved + outcome->resumed;
    if (outcome->request->list && done > 0)
        message_print("%s; %" PRId64 " of %" PRId64 " lines are done%s", outcome->failure->message,
                      done, outcome->plan->lines,
                      outcome->can_resume ? ", which --resume skips" : "");
    else
        failure_print(outcome->failure);
}

void outcome_print(const struct outcome *outcome)
{
    for (int status = GPUSOLVE_ILL_CONDITIONED; status < STATUS_COUNT; status++)
        if (outcome->tally->counts[status] > 0)
            warn(outcome, (gpusolve_status)status);
    if (outcome->failure) {
        print_failure(outcome);
        return;
    }
    const struct request *request = outcome->request;
    if (!request->quiet && outcome->tally->systems > 0)
        summarise(outcome);
    else if (!request->quiet && outcome->solved + outcome->resumed > 0)
        message_print("the batch has no systems, so X is empty");
    if (!request->quiet && outcome->plan->lines == 0)
        message_print("part %d of %d has no lines", request->part, request->parts);
    int64_t bad = diagnostics_bad_lines(&outcome->plan->diagnostics);
    if (bad > 0 && outcome->plan->lines > 1)
        message_print("%s: %" PRId64 " of %" PRId64 " lines could not be solved%s", request->list,
                      bad, outcome->plan->lines,
                      outcome->can_resume && bad < outcome->plan->lines
                          ? "; once that is mended, --resume skips the others"
                          : "");
}
