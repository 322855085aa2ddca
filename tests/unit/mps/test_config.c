#include "support.h"

#include "mps/config.h"

static struct config config;
static struct cause cause;

static enum config_result parse(const char *text)
{
    char copy[4096];
    assert_true(TEXT_FORMAT(copy, "%s", text));
    return config_parse(&config, copy, strlen(copy), &cause);
}

TEST(no_key_is_required)
{
    assert_int_equal(parse("# nothing\n\n"), CONFIG_GOOD);
    assert_int_equal(config.mode, MODE_ALWAYS);
    assert_int_equal(config.numbering, NUMBERING_AUTO);
    assert_string_equal(config.runtime_dir, "/run/gpusolve");
    assert_true(config.stop_timeout == 10 && config.health_timeout == 30);
    assert_false(config.drains_on_failure);
}

TEST(files_as_editors_save_them_mean_the_same)
{
    const char *files[] = {
        "mode=opt-in\nruntime_dir=/r#1\nstop_timeout=0.5",
        "\xef\xbb\xbfmode = opt-in\r\nruntime_dir = /r#1/\r\nstop_timeout = .5\r\n",
        "mode = opt-in\rruntime_dir = /r#1\rstop_timeout = 0.5\r",
        "# it's ours\n\tMode\t=\t\"Opt-In\" # don't\nruntime_dir = '/r#1'\nstop_timeout = 0.50 \n",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        assert_int_equal(parse(files[i]), CONFIG_GOOD);
        assert_int_equal(config.mode, MODE_OPT_IN);
        assert_string_equal(config.runtime_dir, "/r#1");
        assert_true(config.stop_timeout == 0.5 && config.health_timeout == 1.5);
    }
}

TEST(a_bad_line_is_named_and_the_others_still_count)
{
    const char *lines[] = {
        "mode = sometimes",   "mode",           "stop_timeout = -1",     "stop_timeout = nan",
        "stop_timeout = 10s", "stop_timeout =", "runtime_dir = run",     "control_program = ./x",
        "max_clients = 0",    "daemon_group =", "health_command = a 'b", "health_command =",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        char text[128];
        TEXT_FORMAT(text, "future = 1\n%s\nlog_dir = /l\n", lines[i]);
        assert_int_equal(parse(text), CONFIG_BAD_LINE);
        assert_cause_has(&cause, "line 2: ");
        assert_string_equal(config.log_dir, "/l");
        assert_string_equal(config.runtime_dir, "/run/gpusolve");
        assert_true(config.stop_timeout == 10);
    }
    assert_int_equal(parse("future = 1"), CONFIG_UNKNOWN_KEY);
    assert_cause_has(&cause, "'future'");
}

TEST(utf16_is_refused_not_read_as_empty)
{
    char text[] = "\0m\0o\0d\0e";
    assert_int_equal(config_parse(&config, text, sizeof text - 1, &cause), CONFIG_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_key_is_required),
        cmocka_unit_test(files_as_editors_save_them_mean_the_same),
        cmocka_unit_test(a_bad_line_is_named_and_the_others_still_count),
        cmocka_unit_test(utf16_is_refused_not_read_as_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
