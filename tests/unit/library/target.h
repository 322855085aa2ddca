/* One suite runs on every target: a back end, an engine, and a place for the arrays. */
#ifndef TESTS_LIBRARY_TARGET_H
#define TESTS_LIBRARY_TARGET_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gpusolve.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH_TYPE(type)                                                                        \
    for (gpusolve_type type = GPUSOLVE_F32; (type) <= GPUSOLVE_C128; (type)++)

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)

/* Sizes that the native engine takes on chip, and in tiles, in every type and on every card. */
enum { ON_CHIP_N = 43, TILED_N = 243 };
/* A system that gets the whole card, also in a mixed batch. */
enum { LARGE_N = 2100 };

struct target {
    const char *name;
    gpusolve_backend backend;
    gpusolve_engine engine;
    bool on_device;
};

extern struct target target;
/* GPUSOLVE_TEST_SMALL keeps a run under compute-sanitizer short; GPUSOLVE_TEST_FULL adds the cases
 * that take gigabytes. */
extern bool small_run, full_run;

/* Skips the test where the target needs a GPU and there is none. */
gpusolve_context *target_context(void);
/* A new one, which the caller destroys. */
gpusolve_context *context_with(int64_t memory_limit);
gpusolve_info context_info(const gpusolve_context *context);
int64_t target_multiprocessors(void);
/* `n`, or less in a small run. */
int64_t affordable_size(int64_t n);

/* The array where the target wants it; `host` itself unless that is the device. */
void *target_send(void *host, size_t bytes);
/* Waits for the device, brings the array back and frees the copy. */
void target_fetch(void *host, void *sent, size_t bytes);

#define assert_succeeds(call) check_error(call, GPUSOLVE_SUCCESS, "", __FILE__, __LINE__)
#define assert_refused(call, error, text) check_error(call, error, text, __FILE__, __LINE__)
void check_error(gpusolve_error got, gpusolve_error wanted, const char *text, const char *file,
                 int line);

/* Each returns its number of failures. */
int run_argument_tests(void);
int run_blocked_tests(void);
int run_cache_tests(void);
int run_case_tests(void);
int run_cholesky_tests(void);
int run_device_tests(void);
int run_factor_tests(void);
int run_graph_tests(void);
int run_inverse_tests(void);
int run_large_tests(void);
int run_logdet_tests(void);
int run_lu_tests(void);
int run_mixed_tests(void);
int run_operand_tests(void);
int run_panel_tests(void);
int run_pivot_tests(void);
int run_plan_tests(void);
int run_promise_tests(void);
int run_screen_tests(void);
int run_single_tests(void);
int run_split_tests(void);
int run_small_tests(void);
int run_solve_tests(void);
int run_stream_tests(void);

#endif
