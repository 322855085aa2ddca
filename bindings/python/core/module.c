/* gpusolve._core: turns arrays into a gpusolve_problem and runs it. The package has checked their
 * shapes and types, and made the outputs; _core.pyi describes the functions. */
#include "contexts.h"
#include "operand.h"

/* The arguments of run, which are also the bits of its result. */
enum { A, B, FACTORS, PIVOTS, X, LOGDETS, REPORT, ARRAYS };

struct call {
    gpusolve_problem problem;
    gpusolve_options options;
    gpusolve_backend backend;
};

/* Reads the arguments that both kinds of run have. They are a Call, a stream and the arrays. */
static bool read_call(struct call *call, struct array *report, PyObject *const *arguments,
                      Py_ssize_t given)
{
    enum { TASK, METHOD, TRIANGLE, TRANSPOSE, FLAGS, BACKEND, FACTOR_TYPE, FIELDS };
    long fields[FIELDS];
    if (given != 2 + ARRAYS) {
        PyErr_Format(PyExc_TypeError, "%d arguments are needed", 2 + ARRAYS);
        return false;
    }
    for (int i = 0; i < FIELDS; i++) {
        PyObject *field = PyTuple_GetItem(arguments[0], i);
        fields[i] = field ? PyLong_AsLong(field) : -1;
        if (fields[i] == -1 && PyErr_Occurred())
            return false;
    }
    void *stream = PyLong_AsVoidPtr(arguments[1]);
    struct array logdets;
    if (PyErr_Occurred() || !array_read(report, arguments[2 + REPORT]) ||
        !array_read(&logdets, arguments[2 + LOGDETS]))
        return false;
    int64_t count = array_count_rows(report);
    gpusolve_result *results = (gpusolve_result *)report->data;
    double *errors = results ? (double *)(results + count) : NULL;
    *call = (struct call){
        .problem = {.size = sizeof call->problem,
                    .task = (gpusolve_task)fields[TASK],
                    .transpose = (gpusolve_transpose)fields[TRANSPOSE],
                    .count = count,
                    .results = results,
                    .error_estimates = errors,
                    .logdets = logdets.data,
                    .factors_used = errors ? (int32_t *)(errors + count) : NULL},
        .options = {.size = sizeof call->options,
                    .flags = (uint64_t)fields[FLAGS],
                    .stream = stream,
                    .method = (gpusolve_method)fields[METHOD],
                    .triangle = (gpusolve_triangle)fields[TRIANGLE],
                    .factor_type = (gpusolve_factor_type)fields[FACTOR_TYPE]},
        .backend = (gpusolve_backend)fields[BACKEND],
    };
    return true;
}

static void free_pointers(const gpusolve_operand *operand)
{
    if (operand->lookup == GPUSOLVE_POINTERS)
        free((void *)operand->data);
}

/* The library takes pivots packed, and shared exactly where the factors are. */
static long place_pivots(gpusolve_problem *problem, const struct array *arrays)
{
    gpusolve_operand pivots;
    bool fits = operand_describe(&pivots, &arrays[PIVOTS], 1, &arrays[REPORT]) &&
                pivots.layout == GPUSOLVE_COLUMN_MAJOR;
    problem->pivots = (int32_t *)arrays[PIVOTS].data;
    if (fits && !pivots.data)
        return 0;
    bool is_packed = fits && pivots.lookup == GPUSOLVE_STRIDED &&
                     (problem->count == 1 || pivots.stride == problem->n);
    bool is_shared = fits && pivots.lookup == GPUSOLVE_SHARED;
    free_pointers(&pivots);
    if (problem->factors.lookup == GPUSOLVE_SHARED)
        return is_shared ? 0 : 1 << FACTORS | 1 << PIVOTS;
    return is_packed ? 0 : 1 << PIVOTS;
}

static PyObject *run(PyObject *module, PyObject *const *arguments, Py_ssize_t given)
{
    (void)module;
    struct call call;
    struct array arrays[ARRAYS];
    struct array *report = &arrays[REPORT];
    if (!read_call(&call, report, arguments, given))
        return NULL;
    for (int role = A; role <= X; role++) {
        if (!array_read(&arrays[role], arguments[2 + role]) ||
            !array_is_beside(&arrays[role], report))
            return NULL;
    }
    gpusolve_problem *problem = &call.problem;
    if (problem->count == 0)
        return PyLong_FromLong(0);

    const struct array *square = &arrays[arrays[A].is_given ? A : FACTORS];
    int x_axes = arrays[X].ndim - (report->ndim - 1);
    problem->type = square->type;
    problem->n = square->shape[square->ndim - 1];
    problem->nrhs = !arrays[X].is_given ? 0 : x_axes == 1 ? 1 : arrays[X].shape[report->ndim];
    long misfits = !operand_describe(&problem->a, &arrays[A], 2, report) << A |
                   !operand_describe(&problem->b, &arrays[B], x_axes, report) << B |
                   !operand_describe(&problem->factors, &arrays[FACTORS], 2, report) << FACTORS |
                   !operand_describe(&problem->x, &arrays[X], x_axes, report) << X;
    misfits |= place_pivots(problem, arrays);
    /* Copied factors are no longer shared. */
    if (misfits & 1 << FACTORS && arrays[PIVOTS].is_given)
        misfits |= 1 << PIVOTS;
    bool has_failed =
        !misfits && !contexts_run(call.backend, report->device, problem, &call.options);
    free_pointers(&problem->a);
    free_pointers(&problem->b);
    free_pointers(&problem->factors);
    return has_failed ? NULL : PyLong_FromLong(misfits);
}

static void place_member(gpusolve_system *system, int role, const struct array *array, int64_t ld)
{
    int64_t columns = array->ndim == 2 ? array->shape[1] : 1;
    if (role == A)
        system->n = columns, system->a = array->data, system->lda = ld;
    else if (role == B)
        system->b = array->data, system->ldb = ld;
    else
        system->nrhs = columns, system->x = array->data, system->ldx = ld;
}

/* 1 if every array of the list has that layout, 0 if not, and -1 with an exception set. */
static int place_members(gpusolve_problem *problem, gpusolve_system *systems, int role,
                         PyObject *list, const struct array *report, gpusolve_layout layout)
{
    (role == A ? &problem->a : role == B ? &problem->b : &problem->x)->layout = layout;
    for (int64_t i = 0; list != Py_None && i < problem->count; i++) {
        struct array array;
        PyObject *member = PyList_GetItem(list, i);
        if (!member || !array_read(&array, member) || !array_is_beside(&array, report))
            return -1;
        int64_t ld = operand_ld(&array, array.ndim, layout);
        if (!ld)
            return 0;
        problem->type = array.type;
        place_member(&systems[i], role, &array, ld);
    }
    return 1;
}

static PyObject *run_mixed(PyObject *module, PyObject *const *arguments, Py_ssize_t given)
{
    (void)module;
    static const int roles[] = {A, B, X};
    struct call call;
    struct array report;
    if (!read_call(&call, &report, arguments, given))
        return NULL;
    gpusolve_system *systems = calloc((size_t)call.problem.count + 1, sizeof *systems);
    if (!systems)
        return PyErr_NoMemory();
    call.problem.systems = systems;
    long misfits = 0;
    int fits = 1;
    for (size_t i = 0; fits >= 0 && i < sizeof roles / sizeof *roles; i++) {
        PyObject *list = arguments[2 + roles[i]];
        fits =
            place_members(&call.problem, systems, roles[i], list, &report, GPUSOLVE_COLUMN_MAJOR);
        if (fits == 0)
            fits =
                place_members(&call.problem, systems, roles[i], list, &report, GPUSOLVE_ROW_MAJOR);
        misfits |= (fits == 0) << roles[i];
    }
    bool has_failed = fits < 0 || (!misfits && !contexts_run(call.backend, report.device,
                                                             &call.problem, &call.options));
    free(systems);
    return has_failed ? NULL : PyLong_FromLong(misfits);
}

static PyObject *largest_status(PyObject *module, PyObject *object)
{
    (void)module;
    struct array report;
    if (!array_read(&report, object))
        return NULL;
    const gpusolve_result *results = (const gpusolve_result *)report.data;
    int64_t count = results ? array_count_rows(&report) : 0;
    long largest = GPUSOLVE_OK;
    for (int64_t i = 0; i < count; i++)
        largest = results[i].status > largest ? results[i].status : largest;
    return PyLong_FromLong(largest);
}

static PyObject *release_memory(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    contexts_destroy_idle();
    return Py_BuildValue("");
}

static PyObject *build_info(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    const gpusolve_build_info *build = gpusolve_get_build_info();
    return Py_BuildValue("ssssN", build->version, build->link, build->architectures,
                         build->cuda_version, PyBool_FromLong(build->has_cpu));
}

static PyMethodDef functions[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {"run_mixed", (PyCFunction)(void (*)(void))run_mixed, METH_FASTCALL, NULL},
    {"largest_status", largest_status, METH_O, NULL},
    {"release_memory", release_memory, METH_NOARGS, NULL},
    {"build_info", build_info, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpusolve._core",
                                     .m_size = -1, .m_methods = functions};
    _Static_assert(sizeof(gpusolve_result) == 6 * sizeof(int32_t), "as _info.py reads a report");
    if (!array_start())
        return NULL;
    contexts_start();
    return PyModule_Create(&definition);
}
