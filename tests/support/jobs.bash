# shellcheck shell=bash
# Runs the parts of tests/run side by side, $slots at a time. Load tally.bash first.

# in_background COMMAND...: as soon as a slot is free.
in_background() {
    while (($(jobs -rp | wc -l) >= ${slots:?})); do wait -n; done
    (
        # Bash would have it ignore these, and with it every program under test.
        trap - INT QUIT
        "$@"
    ) &
}

# job NAME COMMAND...: holds the command's output back, and then prints it whole, with its times.
# The command records its own results. It is a failure if its shell dies before it returns.
job() {
    local log TIMEFORMAT="== $1: %0R s, with %0U + %0S s of CPU"
    log=$(mktemp "${tally_file:?}.XXXXXX")
    { time ("${@:2}" || true) || record failed "$1: did not finish"; } &>"$log"
    flock "$tally_file" cat "$log"
    rm "$log"
}

with_low_priority() {
    renice -n 10 -p "$BASHPID" >/dev/null
    "$@"
}

# start NAME COMMAND...: a job that computes. It gives way to those that mostly wait, for their
# time limits are short.
start() {
    in_background with_low_priority job "$@"
}
