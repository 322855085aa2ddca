#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "backend/cuda/runtime/errors.h"

/* By the numbers that users see, and that the admin's guide lists. */
static void each_mps_error_comes_with_its_own_advice(void **state)
{
    (void)state;
    static const struct {
        int number;
        const char *advice;
    } errors[] = {{805, "gpusolve-mps status"},
                  {806, "another client's crash"},
                  {807, "end its other clients"},
                  {808, "is full, so run fewer ranks"},
                  {809, "CUDA_DEVICE_MAX_CONNECTIONS or run fewer ranks"},
                  {810, "told to end this client"},
                  {811, "--comment=nomps"}};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        char number[32];
        (void)snprintf(number, sizeof number, "(error %d); ", errors[i].number);
        assert_int_equal(cuda_check((cudaError_t)errors[i].number, "starting"),
                         GPUSOLVE_ERROR_DEVICE);
        const char *message = gpusolve_last_message(), *rest = strstr(message, number);
        if (!rest || !strstr(rest, errors[i].advice))
            fail_msg("'%s' does not advise '%s'", message, errors[i].advice);
    }
}

static void an_error_without_a_remedy_names_the_work_and_the_cause(void **state)
{
    (void)state;
    assert_int_equal(cuda_check(cudaErrorInvalidValue, "copying A"), GPUSOLVE_ERROR_DEVICE);
    assert_string_equal(gpusolve_last_message(),
                        "CUDA failed while copying A: invalid argument (error 1)");
}

static void lack_of_memory_has_its_own_status(void **state)
{
    (void)state;
    assert_int_equal(cuda_check(cudaSuccess, "allocating"), GPUSOLVE_SUCCESS);
    assert_int_equal(cuda_check(cudaErrorMemoryAllocation, "allocating"), GPUSOLVE_ERROR_MEMORY);
    assert_non_null(strstr(gpusolve_last_message(), "nvidia-smi"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mps_error_comes_with_its_own_advice),
        cmocka_unit_test(an_error_without_a_remedy_names_the_work_and_the_cause),
        cmocka_unit_test(lack_of_memory_has_its_own_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
