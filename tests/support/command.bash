# shellcheck shell=bash
# shellcheck disable=SC2154 # `run` sets output and lines
# For the tests of the command. Each test runs in an empty folder of its own.

setup() {
    mkdir "$BATS_TEST_TMPDIR/work" && cd "$BATS_TEST_TMPDIR/work" || return
}

# Runs Python code with np and the names of reference.py at hand.
py() {
    PYTHONPATH=$GPUSOLVE_TEST_SOURCE/tests/support PYTHONDONTWRITEBYTECODE=1 \
        "$GPUSOLVE_TEST_PYTHON" -c $'from reference import *\n'"$1" "${@:2}"
}

# assert_json FILE EXPRESSION: the expression holds of the strictly parsed file, which is r.
assert_json() {
    "$GPUSOLVE_TEST_PYTHON" -c '
import json, sys
def refuse(constant):
    sys.exit(f"{constant} is not JSON")
r = json.load(open(sys.argv[1], encoding="utf-8"), parse_constant=refuse)
flagged = [(f["index"], f["status"]) for f in r["flagged"]] if "flagged" in r else None
assert eval(f"({sys.argv[2]})"), r' "$@"
}

assert_report() {
    assert_json report.json "$1"
}

# refuses TEXT ARGUMENT...: gpusolve exits with 2 and one line that holds TEXT.
refuses() {
    run -2 gpusolve "${@:2}"
    assert_one_message "$1"
}

# Launchers add lines of their own, and a busy machine adds lines of progress.
assert_one_message() {
    local progress='^gpusolve: ( *[0-9]+% .*|[a-z ]+), [0-9]+ s$'
    assert_equal "$(grep -Ev "$progress" <<<"$output" | grep -c '^gpusolve: ')" 1
    assert_output --partial -- "$1"
}

# The folder holds these files and no others, hidden ones included.
assert_files() {
    assert_equal "$(find . -mindepth 1 -printf '%P\n' | sort)" "$(printf '%s\n' "$@" | sort)"
}

# needs EXTENSION [MODULE]...: skips where the build lacks the format, or Python the modules.
needs() {
    [[ $(gpusolve gen --size 1 "$BATS_TEST_TMPDIR/probe.$1" 2>&1) != *"built without"* ]] ||
        skip "built without the library for .$1"
    local module
    for module in "${@:2}"; do
        py 'import importlib.util, sys; assert importlib.util.find_spec(sys.argv[1])' "$module" ||
            skip "needs $module"
    done
}

# Makes them the folder `matrices`, or skips.
link_real_matrices() {
    local folder=${GPUSOLVE_TEST_MATRICES:-$GPUSOLVE_TEST_SOURCE/../shared/matrices}
    [[ -f $folder/SOURCES.tsv ]] || skip "no matrices in $folder"
    ln -s "$(realpath "$folder")" matrices
}

require_mpi() {
    command -v mpirun >/dev/null || skip "mpirun is not installed"
    [[ $(ldd "$(command -v gpusolve)") == *libmpi* ]] || skip "built without MPI"
}

# A hang would end with 124, which no test expects.
ranks() {
    timeout "$([[ ${GPUSOLVE_TEST_FULL:-} ]] && echo 1200 || echo 120)" mpirun -np "$@" </dev/null
}

require_extended_attributes() {
    "$GPUSOLVE_TEST_PYTHON" -c 'import os; os.setxattr(".", "user.test", b"1")' 2>/dev/null ||
        skip "this file system has no extended attributes"
}

# on_terminal COMMAND...: prints what the command shows on a terminal 60 columns wide.
on_terminal() {
    TERM=xterm "$GPUSOLVE_TEST_PYTHON" -c '
import os, pty, sys
command = ["sh", "-c", "stty cols 60 && exec \"$@\"", "sh", *sys.argv[1:]]
sys.exit(os.waitstatus_to_exitcode(pty.spawn(command)))' "$@" </dev/null
}
