#!/bin/bash
# Builds gpusolve, stages it, verifies the staged tree, and only then installs it.
set -euo pipefail

source_dir=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source "$source_dir/install/gpu.bash"
source "$source_dir/install/hooks.bash"
source "$source_dir/install/lmod.bash"
source "$source_dir/install/moduledir.bash"
source "$source_dir/install/packages.bash"
source "$source_dir/install/publish.bash"
source "$source_dir/install/verify.bash"

usage() {
    cat <<'END'
Usage: ./install.sh [OPTION]...

  --prefix DIR         where to install (/opt/gpusolve for root, else ~/.local/opt/gpusolve)
  --deps               first install missing packages with apt, or name them; not the CUDA toolkit
  --demo               afterwards load the module and solve an example
  --link pruned        static cuSOLVER and cuBLAS after nvprune; the default if the toolkit has them
         slim          neither: our own kernels alone. With --no-mpi --no-cpu, one small file
         shared        the toolkit's shared libraries; the default if it has not
         none          CPU only; the default if there is no toolkit
  --arch sm_90,...     GPU architectures (those present; with no GPU, sm_80,sm_90)
  --cuda DIR           the toolkit (CUDA_HOME, CUDA_PATH, nvcc on PATH, then /usr/local/cuda)
  --moduledir DIR      also put the modulefile in this module tree
  --depends-on MODULE  have the module load MODULE too; may be repeated
  --nccl FILE, --cusolvermp FILE, --scalapack FILE
                       the shared libraries that ranks load if they are there (looked for)
  --no-mpi             build the command without MPI
  --no-cpu             leave out the CPU back end, and with it OpenBLAS
  --verify full|quick|none
                       how much of the size sweep to run on the GPU before installing (full)
  --build-dir DIR      build here and keep it for next time (a temporary folder)
  --hooks              as root, install Slurm's MPS hooks and their config; needs no CUDA or MPI.
                       The solver is installed too if an option other than --prefix, --deps or
                       --build-dir is given
  --remove-hooks       as root, remove them from the prefix
  -h, --help           show this

DESTDIR is honoured. Pruned libraries are kept in GPUSOLVE_PRUNE_CACHE (~/.cache/gpusolve/pruned).
Exit status: 0 installed, 1 a step failed, 2 bad usage. See docs/install.md.
END
}

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf 'install.sh: %s\n' "$*" >&2
    exit 1
}

refuse() {
    printf 'install.sh: %s; see --help\n' "$*" >&2
    exit 2
}

# The shell leaves the tilde of --prefix=~/x alone.
absolute() {
    realpath -ms -- "${1/#\~\//"${HOME:-}/"}"
}

set_option() {
    [[ -n $2 && $2 != --* ]] || refuse "$1 needs a value"
    case $1 in
    --prefix | --moduledir)
        [[ $(absolute "$2") != *[:\;$'\n']* ]] ||
            refuse "$1 cannot hold a colon, a semicolon or a newline, which break search paths"
        ;;&
    --prefix) prefix=$(absolute "$2") ;;
    --moduledir) moduledir=$(absolute "$2") ;;
    --cuda) cuda=$(absolute "$2") ;;
    --build-dir) build=$(absolute "$2") ;;
    --nccl | --cusolvermp | --scalapack)
        [[ -f $(absolute "$2") ]] || refuse "$1 takes the file of a shared library, not '$2'"
        [[ $2 != *[\;\"\\$'\n']* ]] || refuse "$1 cannot hold a semicolon, a quote, a backslash or a newline"
        rank_libraries[${1#--}]=$(absolute "$2")
        ;;
    --depends-on) dependencies+=("$2") ;;
    --link)
        [[ $2 =~ ^(pruned|slim|shared|none)$ ]] ||
            refuse "--link takes pruned, slim, shared or none, not '$2'"
        link=$2
        ;;
    --verify)
        [[ $2 =~ ^(full|quick|none)$ ]] || refuse "--verify takes full, quick or none, not '$2'"
        verify=$2
        ;;
    --arch)
        [[ $2 =~ ^sm_[0-9]+(,sm_[0-9]+)*$ ]] || refuse "--arch takes a list like sm_80,sm_90, not '$2'"
        arch=${arch:+$arch,}$2
        ;;
    esac
}

parse_options() {
    prefix='' moduledir='' cuda='' build='' arch='' link=auto verify=full dependencies=()
    deps=false demo=false mpi=ON cpu=ON hooks=false removing=false
    declare -gA rank_libraries=([nccl]='' [cusolvermp]='' [scalapack]='')
    local solver_option=''
    local valued='^--(prefix|moduledir|cuda|build-dir|depends-on|link|verify|arch|nccl|cusolvermp|scalapack)(=|$)'
    while (($#)); do
        [[ $1 =~ ^--(hooks|remove-hooks|deps|prefix|build-dir)(=|$) ]] || solver_option=${1%%=*}
        case $1 in
        --hooks) hooks=true ;;
        --remove-hooks) removing=true ;;
        --deps) deps=true ;;
        --demo) demo=true ;;
        --no-mpi) mpi=OFF ;;
        --no-cpu) cpu=OFF ;;
        -h | --help) usage && exit ;;
        *)
            [[ $1 =~ $valued ]] || refuse "unknown option '$1'"
            if [[ $1 == *=* ]]; then
                set_option "${1%%=*}" "${1#*=}"
            else
                set_option "$1" "${2:-}"
                shift
            fi
            ;;
        esac
        shift
    done
    [[ $link != none || $cpu == ON ]] || refuse "--link none with --no-cpu leaves no back end"
    [[ $link != none || -z $arch$cuda ]] || refuse "--link none has no use for --arch or --cuda"
    [[ $mpi == ON || -z ${rank_libraries[nccl]}${rank_libraries[cusolvermp]}${rank_libraries[scalapack]} ]] ||
        refuse "--no-mpi has no use for --nccl, --cusolvermp or --scalapack"
    [[ $link != none || -z ${rank_libraries[nccl]}${rank_libraries[cusolvermp]} ]] ||
        refuse "--link none has no use for --nccl or --cusolvermp"
    if $removing && { $hooks || $deps || [[ -n $solver_option$build ]]; }; then
        refuse "--remove-hooks goes with --prefix alone"
    fi
    [[ ${GPUSOLVE_KEEP_REPLACED_DAYS:-0} =~ ^[0-9]{1,5}$ ]] ||
        refuse "GPUSOLVE_KEEP_REPLACED_DAYS takes a number, not '$GPUSOLVE_KEEP_REPLACED_DAYS'"
    solver=true
    if $hooks || $removing; then
        [[ -n $solver_option ]] || solver=false
        prefix=${prefix:-/opt/gpusolve}
        [[ $prefix != *[][*?#\"\\]* ]] ||
            refuse "slurm.conf cannot name hooks under a --prefix that holds any of [ ] * ? # \" \\"
    elif [[ -z $prefix ]]; then
        ((EUID == 0)) && prefix=/opt/gpusolve || prefix=${HOME:?set it, or give --prefix}/.local/opt/gpusolve
    fi
    destdir=${DESTDIR:+$(absolute "$DESTDIR")}
    destdir=${destdir%/}
    unset DESTDIR
}

install_dependencies() {
    local groups=(build)
    [[ $cpu == OFF ]] || groups+=(cpu)
    [[ $link != slim || $mpi == ON || $cpu == ON ]] || groups+=(static)
    # A site's own MPI and module system are left to serve.
    [[ $mpi == OFF ]] || command -v mpicc >/dev/null || groups+=(mpi)
    module_init_script >/dev/null || groups+=(module)
    $solver || groups=(hooks)
    say "Checking packages"
    install_packages "${groups[@]}" || exit 1
    ! $solver || install_packages formats ||
        say "Going on without them: .h5, .mat and .npz files may not be readable"
    ! $solver || install_packages python || say "Going on without them: there may be no Python package"
    # The package is for the distribution's Open MPI.
    if $solver && [[ $mpi$cpu == ONON && $(command -v mpicc) == /usr/bin/mpicc ]]; then
        install_packages grid || say "Going on without it: on CPUs, --distribute has only its native engine"
    fi
}

require_writable() {
    local existing=$1
    while [[ ! -e $existing ]]; do existing=$(dirname "$existing"); done
    [[ -d $existing && -w $existing ]] ||
        die "cannot write $1, because $existing is not a folder that you may write; change $2"
}

# What can be known before the long build.
check_machine() {
    require_writable "$destdir$prefix" --prefix
    [[ -z $moduledir ]] || require_writable "$destdir$moduledir" --moduledir
    [[ -z $moduledir ]] || require_own_modules "$destdir$moduledir/gpusolve"
    [[ -z $build ]] || require_writable "$build" --build-dir
    command -v cmake >/dev/null || die "cmake is not installed; add --deps"
    ! $demo || module_init_script >/dev/null ||
        die "--demo needs Lmod or Environment Modules; add --deps"
}

# build_targets FOLDER TARGET...
build_targets() {
    # nproc would obey OMP_NUM_THREADS, which many sites set to 1.
    cmake --build "$1" --target "${@:2}" \
        --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(env -u OMP_NUM_THREADS nproc)}" ||
        die "the build failed; nothing was installed"
}

# A toolkit that was not loaded this time must not change what running jobs depend on.
require_same_flavour() {
    local files=("$destdir$prefix"/modulefiles/gpusolve/*.lua) earlier
    earlier=$(module_link "${files[0]}")
    [[ -z $earlier || $earlier == "$link" ]] ||
        die "$destdir$prefix holds a build with --link $earlier, and the default here is $link;" \
            "say which you want with --link"
}

compile() {
    local options=(-DGPUSOLVE_LINK="$link" -DGPUSOLVE_ARCH="${arch:-auto}"
        -DGPUSOLVE_CUDA_ROOT="$cuda" -DGPUSOLVE_MPI="$mpi" -DGPUSOLVE_CPU="$cpu") library
    for library in "${!rank_libraries[@]}"; do
        [[ $mpi == OFF ]] || options+=("-DGPUSOLVE_${library^^}=${rank_libraries[$library]}")
    done
    if [[ ! -f $build/CMakeCache.txt ]]; then
        options+=(-DGPUSOLVE_TESTS=OFF)
        ! command -v ninja >/dev/null || options+=(-G Ninja)
    fi
    say "Configuring in $build"
    cmake -S "$source_dir" -B "$build" "${options[@]}" || die "configuring failed; nothing was installed"

    local cuda_version asked=$link
    read -r link arch cuda_version <"$build/flavour"
    [[ $asked != auto ]] || require_same_flavour
    module_name=$version-${link/none/cpu}
    flavour="link $link, CPU only"
    [[ $link == none ]] || flavour="link $link, $arch, CUDA $cuda_version"
    say "Building gpusolve $version ($flavour)"
    local targets=(gpusolve gpusolve_cli gpusolve_mps gpusolve_prune gpusolve_python)
    [[ $mpi == OFF ]] || targets+=(gpusolve_mpi)
    targets+=(gpusolve_drop_in gpusolve_fortran)
    build_targets "$build" "${targets[@]}"
}

# write_modulefiles MODULEDIR FILE: FILE.lua for Lmod, and FILE for Environment Modules.
write_modulefiles() {
    local values=("$version" "$flavour" "$prefix" "$1" "${dependencies[@]}")
    render_modulefile "$source_dir/modulefiles/gpusolve.lua.in" "${values[@]}" >"$2.lua"
    render_modulefile "$source_dir/modulefiles/gpusolve.tcl.in" "${values[@]}" >"$2"
}

stage_tree() {
    cmake --install "$build" --prefix "$stage" --strip >/dev/null ||
        die "staging in $stage failed; nothing was installed"
    mkdir -p "$stage/modulefiles/gpusolve"
    write_modulefiles "$prefix/modulefiles" "$stage/modulefiles/gpusolve/$version"
    write_modulefiles "$prefix/modulefiles" "$stage/modulefiles/gpusolve/$module_name"
}

report_size() {
    [[ $link != none ]] || return 0
    say "bin/gpusolve, stripped, and its largest parts:"
    size -A -d "$stage/bin/gpusolve" |
        awk -v whole="$(stat -c %s "$stage/bin/gpusolve")" -f "$source_dir/install/sections.awk"
}

publish_tree() {
    local failed="could not write the new files, so $destdir$prefix is as it was"
    local module_tree=$destdir$moduledir/gpusolve
    module=gpusolve/$version
    queue_tree "$stage" "$destdir$prefix" || die "$failed"
    if [[ -n $moduledir && ! $destdir$moduledir -ef $destdir$prefix/modulefiles ]]; then
        write_modulefiles "$moduledir" "$scratch/module"
        queue_modules "$scratch/module.lua" "$module_tree" || die "$failed"
    fi
    keep_replaced_programs "$destdir$prefix"
    publish_queued_files "$destdir$prefix"
    remove_outdated_modules
    say "Installed gpusolve $version ($flavour) in $destdir$prefix"
}

# The lines that load the module, for the demo to run and for the user to type.
loading_lines() {
    local init
    if ! init=$(module_init_script); then
        # shellcheck disable=SC2016 # for the user's shell to expand
        printf 'export PATH=%q:$PATH GPUSOLVE_ROOT=%q GPUSOLVE_EXAMPLES=%q\n' "$1$prefix/bin" \
            "$1$prefix" "$1$prefix/share/gpusolve/examples"
        return
    fi
    [[ $(type -t module) == function && -n ${LMOD_CMD:-}${MODULES_CMD:-} ]] || printf 'source %q\n' "$init"
    printf 'module use %q\n' "$1${moduledir:-$prefix/modulefiles}"
    echo "module load $module"
}

# shellcheck disable=SC2016 # as above
example_line='gpusolve solve "$GPUSOLVE_EXAMPLES/bridge.mtx" "$GPUSOLVE_EXAMPLES/bridge-source.csv"'

run_demo() {
    say "Demo: a resistor bridge, with nodes at 12, 8 and 4 volts and a source that gives 6 amperes"
    LMOD_IGNORE_CACHE=1 bash -ec "$(loading_lines "$destdir")"$'\n'"$example_line" ||
        die "gpusolve is installed, but the demo failed"
}

parse_options "$@"
version=$(<"$source_dir/VERSION")
if $hooks || $removing; then check_node; fi
if $removing; then
    remove_hooks
    exit
fi
! $deps || install_dependencies
check_machine

# Everyone who can reach the prefix is meant to use it.
umask 022
scratch=$(mktemp -d -t gpusolve-install.XXXXXX)
trap 'discard_queued_files; rm -rf "$scratch"' EXIT
build=${build:-$scratch/build}
stage=$scratch/stage

! $hooks || stage_hooks
if ! $solver; then
    say "Installing the hooks alone. For the solver, run install.sh without --hooks."
    publish_hooks
    exit
fi
compile
stage_tree
report_size
verify_tree
publish_tree
! $hooks || publish_hooks
! $demo || run_demo
[[ -z $caveat ]] || say "$caveat"
say "To use it:"
printf '%s\n' "$(loading_lines '')" "$example_line" | sed 's/^/    /'
