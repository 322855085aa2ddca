#include "support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/trust.h"

static char directory[] = "/tmp/gpusolve-test-XXXXXX";
static struct cause cause;

static void make_file(int parent, const char *name, size_t size)
{
    int file = openat(parent, name, O_WRONLY | O_CREAT, 0644);
    assert_int_equal(ftruncate(file, (off_t)size), 0);
    close(file);
}

TEST(removal_follows_no_link_and_fears_no_depth)
{
    assert_int_equal(mkdir("precious", 0755), 0);
    make_file(AT_FDCWD, "precious/file", 1);
    assert_int_equal(mkdir("tree", 0755), 0);
    int level = directory_open(AT_FDCWD, "tree");
    for (int depth = 0; depth < 3000; depth++) {
        char target[64];
        TEXT_FORMAT(target, "%s/precious", directory);
        assert_int_equal(symlinkat(target, level, "link"), 0);
        assert_int_equal(mkdirat(level, "down", 0755), 0);
        int next = directory_open(level, "down");
        close(level);
        level = next;
    }
    assert_int_equal(mkfifoat(level, "fifo", 0600), 0);
    close(level);
    assert_true(tree_remove(AT_FDCWD, "tree"));
    assert_int_equal(access("tree", F_OK), -1);
    assert_int_equal(symlink("precious", "tree"), 0);
    assert_true(tree_remove(AT_FDCWD, "tree"));
    assert_true(tree_remove(AT_FDCWD, "tree"));
    assert_int_equal(access("precious/file", F_OK), 0);
}

TEST(reading_is_bounded_and_never_waits)
{
    size_t length = 0;
    make_file(AT_FDCWD, "large", 70000);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_null(file_read(AT_FDCWD, "fifo", 100, NULL));
    assert_null(file_read(AT_FDCWD, "large", 69999, NULL));
    char *text = file_read(AT_FDCWD, "large", 70000, &length);
    assert_non_null(text);
    assert_int_equal(length, 70000);
    free(text);
}

TEST(trust_covers_every_step_of_a_path)
{
    assert_true(trust_make_directory("a/b", &cause));
    assert_true(trust_make_directory("open/inner", &cause));
    make_file(AT_FDCWD, "a/b/file", 0);
    assert_int_equal(symlink("../a/b", "open/link"), 0);
    assert_int_equal(symlink("open/link/../b/file", "through"), 0);
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_true(trust_path("through", geteuid(), &cause));
    assert_false(trust_path("loop", geteuid(), &cause));
    assert_false(trust_make_directory("a/b/file", &cause));

    assert_int_equal(chmod("open", 0777), 0);
    assert_false(trust_path("through", geteuid(), &cause));
    assert_cause_has(&cause, "/open is writable by other users");
    assert_int_equal(chmod("open", 01777), 0);
    assert_true(trust_path("through", geteuid(), &cause));
    assert_false(trust_path("open/", geteuid(), &cause));
    assert_false(trust_path("open/.", geteuid(), &cause));
    assert_int_equal(chmod("a/b/file", 0664), 0);
    assert_false(trust_path("through", geteuid(), &cause));
    assert_cause_has(&cause, "its group");
}

TEST(a_log_directory_may_have_a_parent_like_ubuntu_s)
{
    if (geteuid() != 0)
        skip();
    char logs[64], link[64];
    TEXT_FORMAT(logs, "%s/var-log/ours", directory);
    TEXT_FORMAT(link, "%s/var-log/link", directory);
    assert_int_equal(mkdir("var-log", 0755), 0);
    assert_int_equal(chmod("var-log", 0775), 0);
    assert_int_equal(symlink(directory, link), 0);
    assert_int_equal(close(trust_open_directory(logs, &cause)), 0);
    assert_int_equal(trust_open_directory(link, &cause), -1);
    assert_int_equal(chown(logs, 1, 1), 0);
    assert_int_equal(trust_open_directory(logs, &cause), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removal_follows_no_link_and_fears_no_depth),
        cmocka_unit_test(reading_is_bounded_and_never_waits),
        cmocka_unit_test(trust_covers_every_step_of_a_path),
        cmocka_unit_test(a_log_directory_may_have_a_parent_like_ubuntu_s),
    };
    umask(022);
    if (!mkdtemp(directory) || chdir(directory) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return !tree_remove(AT_FDCWD, directory) || failed;
}
