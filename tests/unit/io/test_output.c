#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE = 1 << 17, CANNOT_MOUNT = 77 };

static const double zeros[LARGE];
static bool without_tmpfile;

int __wrap_open(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...) __attribute__((alias("__wrap_open")));

int __wrap_open(const char *path, int flags, ...)
{
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = nameless || (flags & O_CREAT) ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (nameless && without_tmpfile) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

static struct io_writer *open_vector(const char *path, int64_t size, struct io_error *error)
{
    return io_writer_open(path, &(struct io_shape){GPUSOLVE_F64, 1, .size = {size}}, error);
}

static bool write_zeros(const char *path, int64_t size, struct io_error *error)
{
    struct io_writer *writer = open_vector(path, size, error);
    bool ok =
        writer && io_writer_write(writer, size, zeros, error) && io_writer_commit(writer, error);
    io_writer_close(writer);
    return ok;
}

static int status_of_child(int (*body)(void))
{
    pid_t child = fork();
    if (child == 0)
        _exit(body());
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void only_the_commit_replaces_a_file(void **state)
{
    (void)state;
    struct io_error error;
    for (int round = 0; round < 4; round++) {
        bool commit = round & 1;
        without_tmpfile = round & 2;
        assert_int_equal(chmod(put_text("x", "old"), 0640), 0);
        struct io_output *output = io_output_open("x", &error);
        assert_true(io_output_write(output, "new", 3, &error));
        assert_file_holds("x", "old");
        assert_true(!commit || io_output_commit(output, &error));
        io_output_close(output);

        struct stat status;
        assert_file_holds("x", commit ? "new" : "old");
        assert_int_equal(stat("x", &status), 0);
        assert_int_equal(status.st_mode & 0777, 0640);
        assert_int_equal(files_here(), 1);
    }
    without_tmpfile = false;
}

static void abandoning_removes_hidden_files(void **state)
{
    (void)state;
    struct io_error error;
    without_tmpfile = true;
    struct io_output *first = io_output_open("x", &error);
    struct io_output *second = io_output_open("y", &error);
    without_tmpfile = false;
    assert_int_equal(files_here(), 2);
    io_output_abandon_all();
    assert_false(io_output_commit(first, &error));
    assert_int_equal(files_here(), 0);
    io_output_close(first);
    io_output_close(second);
}

static int write_half_and_die(void)
{
    struct io_error error;
    struct io_writer *writer = open_vector("x.npy", 2 * LARGE, &error);
    return writer && io_writer_write(writer, LARGE, zeros, &error) && raise(SIGKILL);
}

static void a_kill_leaves_the_older_file(void **state)
{
    (void)state;
    put_text("x.npy", "old");
    int status = status_of_child(write_half_and_die);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_file_holds("x.npy", "old");

    int nameless = open(".", O_WRONLY | O_TMPFILE, 0600);
    assert_int_equal(files_here(), nameless >= 0 ? 1 : 2);
    if (nameless >= 0)
        close(nameless);
}

/* For a child with room for only a few bytes. Returns an exit status. */
static int overflow(const char *cause)
{
    static const char *const paths[] = {"x.npy", "x.txt", "x.mtx"};
    struct io_error error;
    struct stat status;
    for (size_t i = 0; i < 2 * COUNT(paths); i++) {
        const char *path = put_text(paths[i / 2], "old");
        without_tmpfile = i & 1;
        if (write_zeros(path, LARGE, &error) || error.fault != IO_FAULT_MACHINE ||
            !strstr(error.message, cause) || stat(path, &status) != 0 || status.st_size != 3 ||
            files_here() != 1 || unlink(path) != 0)
            return 1;
    }
    return 0;
}

static int overflow_a_size_limit(void)
{
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) || overflow("File too large");
}

static int overflow_a_disk(void)
{
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "disk", "tmpfs", 0, "size=128k") != 0)
        return CANNOT_MOUNT;
    return chdir("disk") || overflow("No space left");
}

static void a_size_limit_leaves_the_older_file(void **state)
{
    (void)state;
    assert_int_equal(status_of_child(overflow_a_size_limit), 0);
}

static void a_full_disk_leaves_the_older_file(void **state)
{
    (void)state;
    assert_int_equal(mkdir("disk", 0700), 0);
    int status = status_of_child(overflow_a_disk);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_MOUNT)
        skip();
    assert_int_equal(status, 0);
}

static void links_are_followed(void **state)
{
    (void)state;
    struct io_error error;
    assert_int_equal(mkdir("d", 0700) || symlink("d/link", "x.txt") || symlink("target", "d/link"),
                     0);
    assert_true(write_zeros("x.txt", 1, &error));
    assert_file_holds("d/target", "0\n");
    assert_true(write_zeros("x.txt", 2, &error));
    assert_file_holds("d/target", "0\n0\n");
}

static void fifos_and_descriptors_are_written_in_place(void **state)
{
    (void)state;
    struct io_error error;
    char text[32] = "";
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_true(io_writer_check("fifo", &error));
    int fd = open("fifo", O_RDONLY | O_NONBLOCK);
    assert_true(write_zeros("fifo", 2, &error));
    assert_int_equal(read(fd, text, sizeof text), 4);
    assert_string_equal(text, "0\n0\n");

    struct io_output *output = io_output_open("fifo", &error);
    close(fd);
    signal(SIGPIPE, SIG_IGN);
    assert_false(io_output_write(output, "0", 1, &error));
    assert_error(&error, IO_FAULT_MACHINE, "fifo: cannot write: Broken pipe");
    assert_false(io_output_commit(output, &error));
    io_output_close(output);

    fd = open(put_text("log", "earlier\n"), O_WRONLY | O_APPEND);
    snprintf(text, sizeof text, "/dev/fd/%d", fd);
    assert_true(write_zeros(text, 1, &error));
    close(fd);
    assert_file_holds("log", "earlier\n0\n");
}

static void a_full_device_is_a_machine_fault(void **state)
{
    (void)state;
    struct io_error error;
    assert_false(write_zeros("/dev/full", 1, &error));
    assert_error(&error, IO_FAULT_MACHINE, "/dev/full: cannot write: No space left");
}

static void bad_paths_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"x.xlsx", "x.xlsx: the extension names no format"},
                                           {"x.gz", "names no format"},
                                           {"", "names no format"},
                                           {"absent/x.npy", "its directory does not exist"},
                                           {"d.npy", "Is a directory"},
                                           {"loop.npy", "symbolic links"}};
    struct io_error error;
    assert_int_equal(mkdir("d.npy", 0700) || symlink("loop.npy", "loop.npy"), 0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(io_writer_check(cases[i][0], &error));
        assert_error(&error, IO_FAULT_INPUT, cases[i][1]);
    }
    assert_true(io_writer_check("x.npy.gz", &error));
    assert_true(io_writer_check(NULL, &error));
    assert_int_equal(files_here(), 2);
}

static void bad_shapes_and_counts_are_refused(void **state)
{
    (void)state;
    struct io_error error;
    assert_null(
        io_writer_open("x.mtx", &(struct io_shape){GPUSOLVE_F64, 3, .size = {2, 2, 2}}, &error));
    assert_error(&error, IO_FAULT_INPUT, "a .mtx file cannot hold an array of 3 axes");
    assert_null(io_writer_open(
        "x.npy", &(struct io_shape){GPUSOLVE_F64, IO_MAX_AXES + 1, .size = {1, 1, 1}}, &error));
    assert_null(io_writer_open("x.npy", &(struct io_shape){0, 1, .size = {1}}, &error));
    assert_null(open_vector("x.npy", -1, &error));

    struct io_writer *writer = open_vector("x.npy", 2, &error);
    assert_false(io_writer_write(writer, 3, zeros, &error));
    assert_false(io_writer_write(writer, -1, zeros, &error));
    assert_false(io_writer_write(writer, 1, NULL, &error));
    assert_true(io_writer_write(writer, 1, zeros, &error));
    assert_false(io_writer_commit(writer, &error));
    assert_contains(error.message, "1 of 2 slices");
    io_writer_close(writer);
    io_writer_close(NULL);
    assert_int_equal(files_here(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(only_the_commit_replaces_a_file),
        IO_TEST(abandoning_removes_hidden_files),
        IO_TEST(a_kill_leaves_the_older_file),
        IO_TEST(a_size_limit_leaves_the_older_file),
        IO_TEST(a_full_disk_leaves_the_older_file),
        IO_TEST(links_are_followed),
        IO_TEST(fifos_and_descriptors_are_written_in_place),
        IO_TEST(a_full_device_is_a_machine_fault),
        IO_TEST(bad_paths_are_refused),
        IO_TEST(bad_shapes_and_counts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
