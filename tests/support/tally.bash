# shellcheck shell=bash
# Counts results for tests/run. They are kept in $tally_file, so that subshells can add to them.

# record passed|failed|skipped NAME
record() {
    printf '%s %s\n' "$1" "$2" >>"${tally_file:?}"
    printf '%-8s%s\n' "$1" "$2"
}

# check NAME COMMAND...: one result, the command's exit status.
check() {
    if "${@:2}"; then
        record passed "$1"
    else
        record failed "$1"
        return 1
    fi
}

# count_cases NAME COMMAND...: a result for each "ok" or "not ok" line that the command prints. A
# command that reports no case, stops short of its plan, or fails without saying where adds a failure.
count_cases() {
    local name=$1 line planned=0 seen=0 failures=0 status=none result
    local case_line='^(not )?ok( [0-9]+)?( -)?( (.*))?$' skip='(^| )# (SKIP|skip)'
    while IFS= read -r line; do
        if [[ $line =~ ^1\.\.([0-9]+)$ ]]; then
            planned=$((planned + BASH_REMATCH[1]))
        elif [[ $line =~ ^count_cases:\ exit\ ([0-9]+)$ ]]; then
            status=${BASH_REMATCH[1]}
        elif [[ $line =~ $case_line ]]; then
            [[ -z ${BASH_REMATCH[1]} ]] && result=passed || result=failed
            line=${BASH_REMATCH[5]}
            # Some cmockas write a skip as "not ok".
            [[ ! $line =~ $skip ]] || result=skipped
            [[ $result != failed ]] || failures=$((failures + 1))
            seen=$((seen + 1))
            record "$result" "$name: $line"
        elif [[ -n $line && $line != "# ok - "* ]]; then
            printf '        %s\n' "$line"
        fi
    done < <(
        "${@:2}" 2>&1 </dev/null && status=0 || status=$?
        printf '\ncount_cases: exit %d\n' "$status"
    )
    # Its CPU time becomes the caller's.
    wait $!
    if ((seen == 0)); then
        record failed "$name: ran no test (exit status $status)"
    elif ((planned && seen != planned)); then
        record failed "$name: reported $seen of $planned tests (exit status $status)"
    elif [[ $status != 0 ]] && ((failures == 0)); then
        record failed "$name: exit status $status"
    fi
}

# Names the failures again, prints the closing line, and fails if there was any.
summarize() {
    local passed failed skipped
    passed=$(grep -c '^passed ' "$tally_file")
    failed=$(grep -c '^failed ' "$tally_file")
    skipped=$(grep -c '^skipped ' "$tally_file")
    grep '^failed ' "$tally_file"
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
