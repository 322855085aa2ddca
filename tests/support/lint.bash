# shellcheck shell=bash
# The linters of tests/run. Each is run from the top of the source tree.

# Sets `files` to the project's files that pass the given tests of find. Works without git.
select_files() {
    mapfile -t files < <(find .ci docs epilog install install.sh jobscripts packaging prolog \
        src tests tools -type f \( "$@" \) -print 2>/dev/null | LC_ALL=C sort)
}

# Releases of clang's tools disagree, so the one that CI has is preferred.
clang_tool() {
    command -v "$1-14" || echo "$1"
}

lint_format() {
    select_files -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh'
    "$(clang_tool clang-format)" --dry-run --Werror "${files[@]}"
}

# lint_tidy BUILD JOBS. A file that BUILD does not compile gets the flags of its neighbours.
lint_tidy() (
    set -o pipefail
    select_files -name '*.c'
    printf '%s\0' "${files[@]}" |
        xargs -0 -n 1 -P "$2" "$(clang_tool clang-tidy)" --quiet -p "$1" \
            --extra-arg=-Wno-unknown-warning-option --extra-arg=-UNDEBUG 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
)

lint_shell() {
    select_files -name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -name '*.sbatch' \
        -o ! -name '*.*' -exec grep -qIE '^#!.*(/|env )(ba)?sh$' {} ';'
    shellcheck --external-sources --source-path=SCRIPTDIR:. "${files[@]}"
}

lint_ruff() {
    select_files -name '*.py'
    ruff check --no-cache "${files[@]}"
}

# lint_mypy CACHE
lint_mypy() {
    select_files -name '*.py' ! -path 'tests/*' -o -path tests/support/ctest_commands.py
    mypy --strict --cache-dir "$1" "${files[@]}"
}

lint_man() {
    select_files -path 'docs/man/*.[1-8]'
    ((${#files[@]})) && mandoc -T lint -W warning "${files[@]}"
}
