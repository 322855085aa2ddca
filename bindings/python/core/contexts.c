#include "contexts.h"

#include <pthread.h>
#include <stdlib.h>

struct loan {
    gpusolve_context *context;
    gpusolve_backend backend;
    int device;
    struct loan *next;
};

/* The GIL guards both. */
static struct loan *idle;
static bool gpu_has_failed;

/* Host arrays are worth copying to a GPU from this many multiply-adds, in systems of this size. */
static const double least_gpu_work = 3e8;
enum { LEAST_GPU_N = 64 };

/* A child cannot use its parent's CUDA contexts, not even to destroy them. */
static void forget_contexts(void)
{
    idle = NULL;
}

void contexts_start(void)
{
    (void)pthread_atfork(NULL, NULL, forget_contexts);
}

static gpusolve_error borrow(gpusolve_backend backend, int device, struct loan **loan)
{
    for (struct loan **link = &idle; *link; link = &(*link)->next) {
        if ((*link)->backend == backend && (*link)->device == device) {
            *loan = *link;
            *link = (*loan)->next;
            return GPUSOLVE_SUCCESS;
        }
    }
    gpusolve_context_options options = {.size = sizeof options,
                                        .backend = backend,
                                        .use_device = device != ARRAY_ON_HOST,
                                        .device = device == ARRAY_ON_HOST ? 0 : device};
    gpusolve_context *context = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    gpusolve_error error = gpusolve_create(&context, &options);
    PyEval_RestoreThread(thread);
    if (error)
        return error;
    *loan = malloc(sizeof **loan);
    if (!*loan) {
        gpusolve_destroy(context);
        PyErr_NoMemory();
        return GPUSOLVE_ERROR_MEMORY;
    }
    **loan = (struct loan){context, backend, device, NULL};
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error run(struct loan *loan, const gpusolve_problem *problem,
                          const gpusolve_options *options)
{
    PyThreadState *thread = PyEval_SaveThread();
    gpusolve_error error = gpusolve_run(loan->context, problem, options);
    PyEval_RestoreThread(thread);
    loan->next = idle;
    idle = loan;
    return error;
}

/* The library's message, with the command's option spelled as ours. */
static PyObject *last_message(void)
{
    PyObject *text = PyUnicode_FromFormat("%s", gpusolve_last_message());
    PyObject *ours =
        text ? PyObject_CallMethod(text, "replace", "ss", "--backend cpu", "backend='cpu'") : NULL;
    Py_XDECREF(text);
    return ours;
}

static bool report(gpusolve_error error)
{
    PyObject *message = error && !PyErr_Occurred() ? last_message() : NULL;
    if (message)
        PyErr_SetObject(error == GPUSOLVE_ERROR_ARGUMENT ? PyExc_ValueError
                        : error == GPUSOLVE_ERROR_MEMORY ? PyExc_MemoryError
                                                         : PyExc_RuntimeError,
                        message);
    Py_XDECREF(message);
    return !error;
}

/* False if the program has made the warning an error. */
static bool warn_of_cpu(void)
{
    PyObject *message = last_message();
    bool may_go_on = message && PyErr_WarnFormat(PyExc_RuntimeWarning, 1,
                                                 "gpusolve is using the CPU: %U", message) == 0;
    Py_XDECREF(message);
    return may_go_on;
}

static bool run_on(gpusolve_backend backend, int device, const gpusolve_problem *problem,
                   const gpusolve_options *options)
{
    struct loan *loan = NULL;
    gpusolve_error error = borrow(backend, device, &loan);
    return report(error ? error : run(loan, problem, options));
}

static double gpu_work(int64_t n, int64_t nrhs, bool factors)
{
    double size = (double)n;
    return n < LEAST_GPU_N ? 0 : size * size * ((factors ? size / 3 : 0) + (double)nrhs);
}

static bool is_worth_copying(const gpusolve_problem *problem)
{
    bool factors = problem->task != GPUSOLVE_TASK_SOLVE_FACTORED;
    double work = (double)problem->count * gpu_work(problem->n, problem->nrhs, factors);
    for (int64_t i = 0; problem->systems && i < problem->count; i++)
        work += gpu_work(problem->systems[i].n, problem->systems[i].nrhs, factors);
    return work >= least_gpu_work;
}

/* The CPU takes host arrays that are small, and those for which the GPU has no room. */
static bool run_where_faster(const gpusolve_problem *problem, const gpusolve_options *options)
{
    const gpusolve_build_info *build = gpusolve_get_build_info();
    if (!build->has_cpu)
        return run_on(GPUSOLVE_BACKEND_CUDA, ARRAY_ON_HOST, problem, options);
    if (build->has_cuda && !gpu_has_failed && is_worth_copying(problem)) {
        struct loan *loan = NULL;
        gpusolve_error error = borrow(GPUSOLVE_BACKEND_AUTO, ARRAY_ON_HOST, &loan);
        gpu_has_failed = error && error != GPUSOLVE_ERROR_MEMORY;
        if (!error)
            error = run(loan, problem, options);
        if (!error || PyErr_Occurred() || (loan && error != GPUSOLVE_ERROR_MEMORY))
            return report(error);
        if (!warn_of_cpu())
            return false;
    }
    return run_on(GPUSOLVE_BACKEND_CPU, ARRAY_ON_HOST, problem, options);
}

bool contexts_run(gpusolve_backend backend, int device, const gpusolve_problem *problem,
                  const gpusolve_options *options)
{
    bool is_on_gpu = device != ARRAY_ON_HOST;
    if (is_on_gpu && backend == GPUSOLVE_BACKEND_CPU) {
        PyErr_SetString(PyExc_ValueError, "backend is 'cpu', but the arrays are on a GPU");
        return false;
    }
    if (is_on_gpu)
        backend = GPUSOLVE_BACKEND_CUDA;
    if (backend == GPUSOLVE_BACKEND_CUDA && !gpusolve_get_build_info()->has_cuda) {
        PyErr_SetString(PyExc_RuntimeError, "this gpusolve was built without CUDA; install it "
                                            "again where there is a CUDA toolkit");
        return false;
    }
    return backend == GPUSOLVE_BACKEND_AUTO ? run_where_faster(problem, options)
                                            : run_on(backend, device, problem, options);
}

void contexts_destroy_idle(void)
{
    struct loan *loan = idle;
    idle = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    while (loan) {
        struct loan *next = loan->next;
        gpusolve_destroy(loan->context);
        free(loan);
        loan = next;
    }
    PyEval_RestoreThread(thread);
}
