#include <gpusolve.h>

#include "common/type.h"
#include "problem/rules.h"

size_t gpusolve_type_size(gpusolve_type type)
{
    return type >= GPUSOLVE_F32 && type <= GPUSOLVE_C128 ? type_size(type) : 0;
}

const char *gpusolve_type_name(gpusolve_type type)
{
    static const char *const names[] = {[GPUSOLVE_F32] = "f32",
                                        [GPUSOLVE_F64] = "f64",
                                        [GPUSOLVE_C64] = "c64",
                                        [GPUSOLVE_C128] = "c128"};
    return gpusolve_type_size(type) ? names[type] : "unknown";
}

const char *gpusolve_status_name(int status)
{
    static const char *const names[] = {
        [GPUSOLVE_OK] = "ok",
        [GPUSOLVE_UNCHECKED] = "unchecked",
        [GPUSOLVE_ILL_CONDITIONED] = "ill_conditioned",
        [GPUSOLVE_INACCURATE] = "inaccurate",
        [GPUSOLVE_SINGULAR] = "singular",
        [GPUSOLVE_NON_FINITE] = "non_finite",
        [GPUSOLVE_NOT_POSITIVE_DEFINITE] = "not_positive_definite",
    };
    return (size_t)status < sizeof names / sizeof names[0] ? names[status] : "unknown";
}

double gpusolve_tolerance(gpusolve_type type)
{
    return rule_tolerance(type_is_single(type));
}

double gpusolve_error_bound(gpusolve_type type, int64_t n)
{
    return rule_error_bound(type_is_single(type), (double)n);
}
