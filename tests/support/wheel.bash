# shellcheck shell=bash
# Builds the Python package's wheel and tests it, for tests/run.
# shellcheck disable=SC2154 # tests/run sets the folders and the limits

fetch_wheels() {
    cmp -s tests/requirements-wheel.txt "$work/wheels/requirements.txt" && return
    "$work/python/bin/pip" download --quiet -d "$work/wheels" -r tests/requirements-wheel.txt &&
        cp tests/requirements-wheel.txt "$work/wheels/requirements.txt"
}

# build_wheel FOLDER CMAKE_SETTING...: with the compiler's usual name, for ccache.
build_wheel() {
    local builder=$work/python/bin/python settings=("${@:2}")
    [[ -x $builder ]] || builder=python3
    CC=${CC:-cc} "$builder" -m pip wheel --no-build-isolation --no-deps --wheel-dir "$1" \
        "${settings[@]/#/--config-settings=cmake.define.}" .
}

# install_wheel FOLDER: in a new environment there, where it works with only what it asks for.
install_wheel() {
    local install=("$work/python/bin/pip" --python "$1/clean/bin/python" install --no-compile
        --no-index --find-links "$work/wheels")
    python3 -m venv --without-pip "$1/clean" && "${install[@]}" "$1"/gpusolve-*-abi3-*.whl &&
        "$1/clean/bin/python" -I -c 'import gpusolve; assert gpusolve.solve([[2]], [1]) == 0.5' &&
        ! python3 -m zipfile -l "$1"/gpusolve-*.whl | grep -vE '^(File Name|gpusolve[/-])' &&
        "${install[@]}" -r tests/requirements-wheel.txt
}

# run_python_tests NAME FOLDER PYTHON
run_python_tests() {
    count_cases "$1" timeout "$time_limit" env -C "$2" "$3" -m pytest -qq --tap tests
}

has_array_libraries() {
    "$1" -c 'from importlib.util import find_spec as has
raise SystemExit(not (has("pytest") and any(map(has, ["torch", "cupy", "jax"]))))'
}

# test_wheel CMAKE_SETTING...
test_wheel() {
    local folder python=$work/arrays/bin/python
    [[ -x $python ]] || python=python3
    folder=$(mktemp -d -t gpusolve-wheel.XXXXXX) && cp -r tests/python "$folder/tests" || return
    if check "build the wheel" quietly build_wheel "$folder" "$@"; then
        if [[ ! -d $work/wheels ]]; then
            record skipped "the wheel in a clean environment: needs --deps"
        elif check "install the wheel in a clean environment" quietly install_wheel "$folder"; then
            PYTHONPATH='' run_python_tests wheel "$folder" "$folder/clean/bin/python"
        fi
        if has_array_libraries "$python"; then
            "$python" -m zipfile -e "$folder"/gpusolve-*.whl "$folder/site"
            PYTHONPATH=$folder/site run_python_tests "wheel, with array libraries" "$folder" "$python"
        fi
    fi
    rm -rf "$folder"
}
