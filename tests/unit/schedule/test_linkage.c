#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "backend/cuda/runtime/linkage.h"

static const gpusolve_info ada = {.name = "L40S", .architecture = 89};

static void pruned_libraries_serve_only_their_architectures(void **state)
{
    (void)state;
    gpusolve_build_info build = {.link = "pruned", .architectures = "sm_80,sm_100"};
    assert_true(linkage_has_vendor(&build, 80));
    assert_true(linkage_has_vendor(&build, 100));
    assert_false(linkage_has_vendor(&build, 10));
    assert_false(linkage_has_vendor(&build, 89));
    assert_int_equal(linkage_refuse_vendor(&build, &ada), GPUSOLVE_ERROR_UNSUPPORTED);
    assert_string_equal(
        gpusolve_last_message(),
        "this gpusolve was built for sm_80,sm_100, but the L40S is sm_89, so it has "
        "no vendor engine there; rebuild it with ./install.sh --link pruned --arch "
        "sm_80,sm_100,sm_89 and your other options");
}

static void shared_libraries_serve_all_and_slim_has_none(void **state)
{
    (void)state;
    gpusolve_build_info build = {.link = "shared", .architectures = "sm_80"};
    assert_true(linkage_has_vendor(&build, 89));
    build.link = "slim";
    assert_false(linkage_has_vendor(&build, 80));
    assert_int_equal(linkage_refuse_vendor(&build, &ada), GPUSOLVE_ERROR_UNSUPPORTED);
    assert_non_null(strstr(gpusolve_last_message(), "a slim build has no cuSOLVER"));
    assert_int_equal(linkage_refuse_gpu(&build, &ada), GPUSOLVE_ERROR_NO_BACKEND);
    assert_non_null(strstr(gpusolve_last_message(), "--link slim --arch sm_80,sm_89"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pruned_libraries_serve_only_their_architectures),
        cmocka_unit_test(shared_libraries_serve_all_and_slim_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
