# shellcheck shell=bash
# Environment Modules, which Debian cannot install beside Lmod.

# fetch_environment_modules FOLDER: unpacks the distribution's package there.
fetch_environment_modules() (
    [[ ! -e $1/usr/lib/modulecmd.tcl ]] && command -v apt-get >/dev/null || return 0
    mkdir -p "$1" && cd "$1" && apt-get -qq download environment-modules &&
        dpkg --extract environment-modules_*.deb .
)

# Defines `module` as Environment Modules', or skips the test.
start_environment_modules() {
    local folder
    for folder in "${GPUSOLVE_TEST_MODULES:-}/usr/lib" /usr/share/Modules/libexec; do
        [[ -e $folder/modulecmd.tcl ]] || continue
        export MODULES_CMD=$folder/modulecmd.tcl
        unset MODULEPATH LOADEDMODULES _LMFILES_ "${!LMOD_@}" "${!__LMOD_@}" "${!_ModuleTable@}"
        # shellcheck disable=SC2317 # the tests call it
        module() {
            eval "$(tclsh "$MODULES_CMD" bash --no-pager "$@")"
        }
        return
    done
    skip "needs Environment Modules; run tests/run --deps"
}
