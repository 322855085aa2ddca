# shellcheck shell=bash
# The linters of tests/run. Each is run from the top of the source tree.

# Sets `files` to the project's files that pass the given tests of find. Works without git.
select_files() {
    mapfile -t files < <(find .ci bindings docs epilog install install.sh jobscripts packaging \
        prolog src tests tools -type f \( "$@" \) -print 2>/dev/null | LC_ALL=C sort)
}

# Releases of clang's tools disagree, so the one that CI has is preferred.
clang_tool() {
    command -v "$1-14" || echo "$1"
}

lint_format() {
    select_files -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh'
    "$(clang_tool clang-format)" --dry-run --Werror "${files[@]}"
}

# tidy_file TIDY BUILD CACHE FILE: a pass is kept as the checksums of all that was read, under a
# name made of the file's flags. A file that BUILD does not compile gets those of its neighbours.
tidy_file() {
    local flags passed steps=30000
    # The analyser's own limit on the steps through one function takes five times as long.
    [[ -z ${GPUSOLVE_TEST_FULL:-} ]] || steps=225000
    flags=$(grep -F -- "-c $PWD/$4" "$2/compile_commands.json")
    passed=$3/$(sha1sum <<<"$4 $flags $steps" | cut -d ' ' -f 1)
    sha1sum --check --status "$passed" 2>/dev/null && return
    "$1" --quiet -p "$2" --extra-arg={-Wno-unknown-warning-option,-UNDEBUG,"-Wp,-MD,$passed.d"} \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=$steps} "$4" || return
    sed 's/^[^ ]*://; s/\\$//' "$passed.d" |
        xargs sha1sum .clang-tidy tests/support/lint.bash "$1" >"$passed.new" &&
        mv "$passed.new" "$passed"
}

# lint_tidy BUILD JOBS CACHE
lint_tidy() (
    set -o pipefail
    select_files -name '*.c'
    mkdir -p "$3"
    export -f tidy_file
    printf '%s\0' "${files[@]}" |
        xargs -0 -n 1 -P "$2" bash -c 'tidy_file "$@"' - "$(command -v "$(clang_tool clang-tidy)")" \
            "$1" "$3" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
)

lint_shell() {
    select_files -name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -name '*.sbatch' \
        -o ! -name '*.*' -exec grep -qIE '^#!.*(/|env )(ba)?sh$' {} ';'
    shellcheck --external-sources --source-path=SCRIPTDIR:. "${files[@]}"
}

lint_ruff() {
    select_files -name '*.py' -o -name '*.pyi'
    ruff check --no-cache "${files[@]}"
}

# lint_mypy CACHE
lint_mypy() {
    select_files -name '*.py' ! -path 'tests/*' -o -name '*.pyi' -o -path tests/support/ctest_commands.py
    mypy --strict --cache-dir "$1" "${files[@]}"
}

lint_man() {
    select_files -path 'docs/man/*.[1-8]'
    ((${#files[@]})) && mandoc -T lint -W warning "${files[@]}"
}
