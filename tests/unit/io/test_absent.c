/* Linked with a table of formats that was compiled without the optional libraries. */
#include "support.h"

#include "io/formats/library.h"

static void inputs_name_the_missing_library(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"PK\3\4......arr_0.npy", "f: .npz files need libzip, and this gpusolve was built without",
         NULL},
        {"MATLAB 5.0 MAT-file, Platform", "f: MATLAB files need matio", NULL},
        {"MATLAB 7.3 MAT-file, Platform", "f: MATLAB 7.3 files need libhdf5", NULL},
        {"\x89HDF\r\n\x1a\n", "f: HDF5 files need libhdf5", NULL},
    };
    assert_examples(examples, COUNT(examples));
    assert_file_outcome("f:/step/Z", "f:/step/Z: HDF5 files need libhdf5");
    const uint32_t matlab_4[] = {0, 2, 2, 0, 2, 'A', 0};
    assert_file_outcome(put_bytes("f", matlab_4, sizeof matlab_4), "MATLAB files need matio");
}

static void so_do_outputs(void **state)
{
    (void)state;
    static const char *const paths[] = {"x.npz", "x.h5:/step/X", "x.HDF5.gz", "x.mat:X"};
    struct io_error error;
    for (size_t i = 0; i < COUNT(paths); i++) {
        assert_false(io_writer_check(paths[i], &error));
        assert_error(&error, IO_FAULT_INPUT, "built without it; install it again");
    }
    assert_int_equal(files_here(), 0);
}

static void a_library_that_has_gone_is_the_fault_of_the_machine(void **state)
{
    (void)state;
    static const char *const names[] = {"zlibVersion", NULL};
    void *members[1] = {NULL};
    struct library gone = {".", "libgone.so.1", names, members, false};
    struct io_error error;
    assert_false(library_enter(&gone, "f", &error));
    assert_error(&error, IO_FAULT_MACHINE, "f: this format needs libgone.so.1, which cannot be");

    struct library moved = {"/absent", "libz.so.1", names, members, false};
    assert_true(library_enter(&moved, "f", &error));
    library_leave();
    assert_non_null(members[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(inputs_name_the_missing_library),
        IO_TEST(so_do_outputs),
        IO_TEST(a_library_that_has_gone_is_the_fault_of_the_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
