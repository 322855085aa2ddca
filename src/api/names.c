#include <gpusolve.h>

#include "common/element.h"
#include "problem/rules.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    {"unknown", 0},
    [GPUSOLVE_F32] = {"f32", 4},
    [GPUSOLVE_F64] = {"f64", 8},
    [GPUSOLVE_C64] = {"c64", 8},
    [GPUSOLVE_C128] = {"c128", 16},
};

static size_t type_index(gpusolve_type type)
{
    return (size_t)type < sizeof types / sizeof types[0] ? (size_t)type : 0;
}

size_t gpusolve_type_size(gpusolve_type type)
{
    return types[type_index(type)].size;
}

const char *gpusolve_type_name(gpusolve_type type)
{
    return types[type_index(type)].name;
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
