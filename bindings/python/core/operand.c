#include "operand.h"

#include <stdlib.h>

int64_t operand_ld(const struct array *array, int axes, gpusolve_layout layout)
{
    int first = array->ndim - axes;
    int64_t bytes = array->element_bytes;
    const int64_t extents[] = {array->shape[first], axes == 2 ? array->shape[first + 1] : 1};
    const int64_t steps[] = {array->strides[first], axes == 2 ? array->strides[first + 1] : 0};
    int along = layout == GPUSOLVE_ROW_MAJOR;
    int across = !along;
    if (extents[0] == 0 || extents[1] == 0)
        return extents[along] + 1;
    if ((uintptr_t)array->data % (uintptr_t)bytes != 0 ||
        (extents[along] > 1 && steps[along] != bytes))
        return 0;
    if (extents[across] == 1)
        return extents[along];
    bool lines_are_apart = steps[across] % bytes == 0 && steps[across] / bytes >= extents[along];
    return lines_are_apart ? steps[across] / bytes : 0;
}

/* In bytes, along an axis of the batch. */
static int64_t batch_step(const struct array *array, int axes, const struct array *report, int axis)
{
    int own = axis - (report->ndim - 1) + (array->ndim - axes);
    return own < 0 || array->shape[own] == 1 ? 0 : array->strides[own];
}

/* Whether one stride, in bytes, leads from each system to the next. */
static bool find_stride(const struct array *array, int axes, const struct array *report,
                        int64_t *stride)
{
    int64_t systems = 1;
    *stride = 0;
    for (int axis = report->ndim - 2; axis >= 0; axis--) {
        if (report->shape[axis] == 1)
            continue;
        int64_t step = batch_step(array, axes, report, axis);
        if (systems == 1)
            *stride = step;
        if (step < 0 || step != *stride * systems)
            return false;
        systems *= report->shape[axis];
    }
    return true;
}

static char **list_systems(const struct array *array, int axes, const struct array *report)
{
    char **systems = calloc((size_t)array_count_rows(report), sizeof *systems);
    if (!systems)
        return NULL;
    systems[0] = array->data;
    int64_t listed = 1;
    for (int axis = report->ndim - 2; axis >= 0; axis--) {
        int64_t step = batch_step(array, axes, report, axis);
        for (int64_t i = listed; i < listed * report->shape[axis]; i++)
            systems[i] = systems[i - listed] + step;
        listed *= report->shape[axis];
    }
    return systems;
}

bool operand_describe(gpusolve_operand *operand, const struct array *array, int axes,
                      const struct array *report)
{
    *operand = (gpusolve_operand){0};
    if (!array->is_given || array->shape[array->ndim - 1] == 0 ||
        array->shape[array->ndim - axes] == 0)
        return true;
    operand->ld = operand_ld(array, axes, GPUSOLVE_COLUMN_MAJOR);
    if (!operand->ld) {
        operand->layout = GPUSOLVE_ROW_MAJOR;
        operand->ld = operand_ld(array, axes, GPUSOLVE_ROW_MAJOR);
    }
    if (!operand->ld)
        return false;
    for (int axis = 0; axis < report->ndim - 1; axis++) {
        if (batch_step(array, axes, report, axis) % array->element_bytes != 0)
            return false;
    }

    int64_t stride = 0;
    if (find_stride(array, axes, report, &stride)) {
        operand->data = array->data;
        operand->stride = stride / array->element_bytes;
        if (stride == 0 && array_count_rows(report) > 1)
            operand->lookup = GPUSOLVE_SHARED;
        return true;
    }
    /* Pointers for a GPU would have to be sent there, which a capture cannot hold. */
    operand->data = array->device == ARRAY_ON_HOST ? list_systems(array, axes, report) : NULL;
    operand->lookup = GPUSOLVE_POINTERS;
    return operand->data;
}
