#include "dispatch.h"

#include <string.h>

#include "common/element.h"
#include "next.h"
#include "report.h"
#include "settings.h"
#include "solver.h"

/* Our CPU back end calls LAPACK, and LAPACK's gesv may call getrf. Those calls go straight on. */
static _Thread_local bool is_inside;

static bool is_large(const struct call *call)
{
    const struct settings *settings = settings_get();
    bool has_few = call_is_factored(call) && *call->nrhs < settings->min_nrhs;
    return *call->n >= (has_few ? settings->min_n_for_few : settings->min_n);
}

/* LAPACKs differ in whether they factor A when there is no right-hand side. */
static bool has_usual_arguments(const struct call *call)
{
    int letter = call_letter(call);
    bool has_letter = letter && strchr(call_is_cholesky(call) ? "UL" : "NTC", letter);
    return (!call->letter || has_letter) && *call->lda >= *call->n &&
           (!call->nrhs || (*call->nrhs > 0 && *call->ldb >= *call->n));
}

/* LAPACK also takes factors that it would not have made: pivots that point upwards, and a Cholesky
 * factor with a complex diagonal. */
static bool has_usual_factors(const struct call *call)
{
    for (int64_t i = 0; call_is_factored(call) && i < *call->n; i++) {
        if (call_is_cholesky(call) ? element_load(call->a, call->type, i * *call->lda + i).im != 0
                                   : call->ipiv[i] <= i || call->ipiv[i] > *call->n)
            return false;
    }
    return true;
}

static enum outcome screen(const struct call *call, lapack_function next)
{
    if (!is_large(call))
        return TOO_SMALL;
    if (!call_has_narrow_integers(call, next))
        return WIDE_INTEGERS;
    if (call->m && *call->m != *call->n)
        return NOT_SQUARE;
    return has_usual_arguments(call) && has_usual_factors(call) ? SERVED : ODD_ARGUMENTS;
}

void dispatch(const struct call *call, const void *caller)
{
    lapack_function next = next_lapack(call, caller);
    if (is_inside) {
        call_forward(call, next);
        return;
    }
    enum outcome outcome = screen(call, next);
    /* Not for bad arguments, since a program's XERBLA need not return. */
    is_inside = outcome == SERVED;
    if (is_inside)
        outcome = solver_serve(call);
    report_call(call, outcome);
    if (outcome == SERVED)
        *call->info = 0;
    else
        call_forward(call, next);
    is_inside = false;
}
