#!/usr/bin/env bats
# How tests/run counts: no way for a test program to go wrong may pass.

load ../support/common
load ../support/tally

# counts SCRIPT CLOSING_LINE
counts() {
    # shellcheck disable=SC2034 # read by tally.bash
    tally_file=$(mktemp -p "$BATS_TEST_TMPDIR")
    run count_cases program bash -c "$1"
    run summarize
    assert_equal "${lines[-1]}" "$2"
    if [[ $2 == *" 0 failed"* ]]; then assert_success; else assert_failure; fi
}

@test "cases are counted one by one, over several plans" {
    counts 'printf "1..2\nok 1 - a\nok 2 - b\n# ok - group\n1..1\nok 1 - c"' \
        "3 passed, 0 failed, 0 skipped"
    counts 'printf "ok a\nokay\nnot ok b\n"; exit 1' "1 passed, 1 failed, 0 skipped"
}

@test "the skips of Bats and of old and new cmockas are skips" {
    counts 'printf "1..3\nok 1 a # skip why\nnot ok 2 # SKIP b\nok 3 # SKIP c\n"' \
        "0 passed, 0 failed, 3 skipped"
}

@test "a crash, an early end, a bad exit status and silence are failures" {
    counts 'printf "1..2\nok 1 - a\n"; kill -KILL $$' "1 passed, 1 failed, 0 skipped"
    counts 'printf "1..2\nok 1 - a\n"' "1 passed, 1 failed, 0 skipped"
    counts 'printf "1..1\nok 1 - a\n"; exit 23' "1 passed, 1 failed, 0 skipped"
    counts true "0 passed, 1 failed, 0 skipped"
}
