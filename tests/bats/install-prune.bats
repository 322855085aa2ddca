#!/usr/bin/env bats
# gpusolve-prune's plans and its cache, with stand-ins for NVIDIA's programs. A library here is a
# text with a line for each object, which names its code. flavours/pruned.bats uses the real ones.

load ../support/common

# stand_in NAME: a program of the toolkit, whose text is the standard input.
stand_in() {
    { echo '#!/bin/bash' && echo "echo $1 >>'$PWD/calls'" && cat; } >"cuda/bin/$1"
    chmod +x "cuda/bin/$1"
}

setup() {
    command -v gpusolve-prune >/dev/null || skip "needs an installed tree"
    cd "$BATS_TEST_TMPDIR" || return
    mkdir -p cuda/bin
    export CUDA_HOME=$PWD/cuda GPUSOLVE_PRUNE_CACHE="$PWD/the cache" PATH=$PWD/cuda/bin:$PATH
    stand_in nvcc <<<'printf "sm_%s\n" 61 75 80 86 87 89 90 100 103 110 120 121'
    stand_in cuobjdump <<'END'
grep -q _ "$2" || { echo "cuobjdump info    : File '$2' does not contain device code" >&2; exit 255; }
tail -n +2 "$2" | while read -r codes; do
    printf '\nmember %s:object.o:\n' "$2"
    for code in $codes; do
        kind=${code%_*} kind=${kind/sm/elf} kind=${kind/compute/ptx} kind=${kind/lto/nvvm}
        printf '\nFatbin %s code:\n================\narch = sm_%s\nhost = linux\n' "$kind" "${code#*_}"
    done
done
END
    stand_in nvprune <<'END'
[[ -z $BEFORE_PRUNING ]] || eval "$BEFORE_PRUNING"
{ echo '!<arch>'; grep -owFf <(printf '%s\n' "$@" | sed -n 's/.*,code=//p') "${@: -3:1}"; } >"${!#}"
END
}

# library NAME OBJECT...
library() {
    printf '%s\n' '!<arch>' "${@:2}" >"$1"
}

# assert_plan TARGETS KEPT OBJECT...
assert_plan() {
    local name
    name=$(mktemp -p . XXXXXX.a)
    library "$name" "${@:3}"
    assert_equal "$(gpusolve-prune --plan --arch "$1" "$name")" "$2"$'\t'"$name"
}

# fails_with STATUS TEXT ARGUMENT...
fails_with() {
    run --separate-stderr gpusolve-prune "${@:3}"
    assert_failure "$1"
    assert_output ""
    # shellcheck disable=SC2154 # run sets it
    output=$stderr assert_output --partial "$2"
}

calls_of() {
    grep -cx "$1" calls
}

cached_files() {
    find "$GPUSOLVE_PRUNE_CACHE" -type f ! -name .lock ! -name listing -printf '%f\n'
}

@test "the plan keeps the target and the earlier minors of its major, where the library has them" {
    local all='sm_75 sm_80 sm_86 sm_89 sm_90'
    assert_plan sm_80 sm_80 "$all"
    assert_plan sm_86 sm_80,sm_86 "$all"
    assert_plan sm_87 sm_80,sm_86 "$all"
    assert_plan sm_89 sm_80,sm_86,sm_89 "$all"
    assert_plan sm_89 sm_80 'sm_75 sm_80 sm_90'
    assert_plan sm_110 sm_110 'sm_100 sm_103 sm_110 sm_120'
}

@test "the plan keeps the a variant of the target alone, and the f variants of its family" {
    local all='sm_90 sm_90a sm_100 sm_100a sm_100f sm_103a sm_103f sm_120f sm_121'
    assert_plan sm_90 sm_90,sm_90a "$all"
    assert_plan sm_100 sm_100,sm_100a,sm_100f "$all"
    assert_plan sm_103 sm_100,sm_100f,sm_103a,sm_103f "$all"
    assert_plan sm_121 sm_120f,sm_121 "$all"
}

@test "before sm_90, a is no variant" {
    assert_plan sm_61 sm_60,sm_61 'sm_50a sm_60a' 'sm_61 sm_75'
}

@test "the plan keeps PTX only for an object that has nothing else, and then the newest that fits" {
    assert_plan sm_90 sm_90 'sm_90 compute_80 compute_90'
    assert_plan sm_86 sm_80 'sm_80 compute_86'
    assert_plan sm_90 compute_80 'sm_80 compute_75 compute_80 compute_120'
    assert_plan sm_86 sm_86,compute_61 'sm_86 compute_86' 'sm_61 sm_90 compute_50 compute_61 compute_90'
    assert_plan sm_90 sm_90 'sm_90' 'sm_120 compute_120'
}

@test "PTX of a variant serves no other GPU than its machine code would" {
    assert_plan sm_90 compute_90a 'compute_80 compute_90a'
    assert_plan sm_100 compute_80 'compute_80 compute_90a'
    assert_plan sm_103 compute_100f 'compute_80 compute_100f'
    assert_plan sm_120 compute_80 'compute_80 compute_100f'
}

@test "an object linked from several keeps the PTX that one of them depends on" {
    assert_plan sm_90 sm_90,compute_80 'sm_90 compute_80 sm_80 compute_80'
    assert_plan sm_90 sm_90 'sm_90 compute_80 sm_90 compute_80'
}

@test "a library that depends on link-time code is left whole" {
    assert_plan sm_90 sm_90 'sm_80 sm_90 lto_90'
    assert_plan sm_90 sm_80,sm_90 'lto_80 lto_90' 'sm_80 sm_90'
    library libone.a 'lto_80 lto_90' 'sm_80 sm_90'
    run -0 gpusolve-prune --arch sm_90 libone.a
    assert_line libone.a
    assert_output --partial "link-time code"
}

@test "a library that changed under the same size and modification time is planned again" {
    library libone.a sm_80
    touch -d 2001-01-01 libone.a
    gpusolve-prune --plan --arch sm_86 libone.a
    sleep 0.05
    library libone.a sm_86
    touch -d 2001-01-01 libone.a
    assert_equal "$(gpusolve-prune --plan --arch sm_86 libone.a)" $'sm_86\tlibone.a'
}

@test "the plan for several targets is the union of theirs" {
    assert_plan sm_120,sm_86,sm_90,sm_86 sm_80,sm_90,sm_90a,compute_90 \
        'sm_75 sm_80 sm_89 sm_90 compute_90' sm_90a sm_100
}

@test "a library with no code for one of the targets is an error" {
    library libone.a 'sm_80 sm_86 lto_90' sm_100a
    fails_with 1 "libone.a has no device code for sm_90,sm_103; it has sm_80,sm_86,sm_100a" \
        --arch sm_80,sm_90,sm_103 libone.a
    assert_equal "$(cached_files)" ""
}

@test "code of an unknown kind is an error, not left out" {
    library libone.a 'sm_90 sm_90x'
    fails_with 1 "a kind of device code that this version does not know" --arch sm_90 libone.a
}

@test "an architecture or a program that the toolkit lacks is an error" {
    library libone.a sm_70
    fails_with 1 "no architecture 'sm_70'; it has sm_61,sm_75," --arch sm_70 libone.a
    fails_with 1 "it has no bin/nvcc" --cuda . libone.a
    rm cuda/bin/cuobjdump
    fails_with 1 "has no cuobjdump" libone.a
}

@test "bad usage and bad input are refused" {
    library libone.a sm_90
    fails_with 2 "name a static library"
    fails_with 2 "see --help" --arhc sm_90 libone.a
    fails_with 2 "need a value" --cache '' libone.a
    for list in 90 'sm_90,' sm_90a 'sm_80 sm_90' sm_99999999999999999999; do
        fails_with 2 "a list like sm_80,sm_90, not '$list'" --arch "$list" libone.a
    done
    fails_with 2 "cannot read libtwo.a" libone.a libtwo.a
    fails_with 2 "is not a static library or an object file" /bin/sh
    fails_with 2 "is not a static library or an object file" cuda
}

@test "--help and the man page name every option" {
    run gpusolve-prune --help
    assert_success
    for option in arch cuda cache plan where version help; do
        assert_output --partial "--$option "
        assert grep -qF -e "\\-\\-$option" "$GPUSOLVE_TEST_SOURCE/docs/man/gpusolve-prune.1"
    done
}

@test "the default targets are the GPUs present, or sm_80 and sm_90" {
    library libone.a 'sm_80 sm_86 sm_90 sm_120'
    stand_in nvidia-smi <<<"printf '%s\n' 12.0 8.6 12.0"
    assert_equal "$(gpusolve-prune --plan libone.a)" $'sm_80,sm_86,sm_120\tlibone.a'
    stand_in nvidia-smi <<<'echo 580.1; exit 18'
    assert_equal "$(gpusolve-prune --plan libone.a)" $'sm_80,sm_90\tlibone.a'
}

@test "the files to link come in order, and those with nothing to lose are the originals" {
    library 'lib one.a' 'sm_80 sm_90 sm_90a'
    library libhost.a ''
    library liblean.a sm_90
    library ./-two.a 'sm_80 compute_80'
    run --separate-stderr gpusolve-prune --arch sm_90 -- 'lib one.a' libhost.a liblean.a -two.a
    assert_success
    assert_equal "$(xargs <"${lines[0]}")" '!<arch> sm_90 sm_90a'
    assert_equal "${lines[*]:1:2}" 'libhost.a liblean.a'
    assert_equal "$(xargs <"${lines[3]}")" '!<arch> compute_80'
    assert_regex "$stderr" 'lib one.a +0.0 MB -> +0.0 MB  sm_90,sm_90a'
}

@test "each library is listed once and pruned once a plan, until it or a tool changes" {
    library libone.a 'sm_80 sm_90'
    gpusolve-prune --plan --arch sm_90 libone.a
    first=$(gpusolve-prune --arch sm_86 libone.a)
    assert_equal "$(gpusolve-prune --arch sm_89 libone.a)" "$first"
    # One listing of the library, and one of what nvprune made of it.
    assert_equal "$(calls_of cuobjdump) $(calls_of nvprune)" "2 1"
    assert_equal "$(tail -n 1 "$(gpusolve-prune --arch sm_90 libone.a)")" sm_90
    assert_equal "$(calls_of cuobjdump) $(calls_of nvprune)" "3 2"

    library libone.a 'sm_80 sm_86 sm_90'
    assert_equal "$(tail -n 1 "$(gpusolve-prune --arch sm_86 libone.a)")" sm_86
    echo >>cuda/bin/nvprune
    gpusolve-prune --arch sm_86 libone.a
    assert_equal "$(calls_of nvprune)" 4
}

@test "what a failed or mistaken nvprune leaves is an error, and is not kept" {
    library libone.a 'sm_80 sm_90' 'sm_90 sm_90a'
    # shellcheck disable=SC2016 # for the stand-in to expand
    BEFORE_PRUNING='echo half >"${!#}"; echo no-space-left >&2; exit 1' \
        fails_with 1 no-space-left --arch sm_90 libone.a
    BEFORE_PRUNING='shift 2' fails_with 1 "left 0 of the 2 images of sm_90 " --arch sm_90 libone.a
    assert_equal "$(cached_files)" ""
}

@test "a listing that cuobjdump did not finish is an error, and is not kept" {
    library libone.a 'sm_80 sm_90'
    stand_in cuobjdump <<<'printf "Fatbin elf code:\narch = sm_90\n"; echo "fatal : cut-short"; exit 1'
    fails_with 1 cut-short --arch sm_90 libone.a
    assert_equal "$(find "$GPUSOLVE_PRUNE_CACHE" -name '*listing')" ""
}

@test "the run after one that was killed prunes again, and clears up" {
    library libone.a 'sm_80 sm_90'
    # shellcheck disable=SC2016 # as above
    BEFORE_PRUNING='echo half >"${!#}"; kill -KILL $PPID; exit' run gpusolve-prune --arch sm_90 libone.a
    assert_failure 137
    assert_regex "$(cached_files)" '^\.partial-'
    assert_equal "$(xargs <"$(gpusolve-prune --arch sm_90 libone.a)")" '!<arch> sm_90'
    assert_equal "$(cached_files)" libone.a
}

@test "runs at the same time share one pruning" {
    library libone.a 'sm_80 sm_90'
    local runs=() i
    for i in 1 2 3; do
        BEFORE_PRUNING='sleep 0.5' gpusolve-prune --arch sm_90 libone.a >"path$i" 3>&- &
        runs+=($!)
    done
    for i in 1 2 3; do
        wait "${runs[i - 1]}"
        assert_equal "$(xargs <"$(<"path$i")")" '!<arch> sm_90'
    done
    assert_equal "$(calls_of cuobjdump) $(calls_of nvprune)" "2 1"
}

@test "the cache is where the option or the variables say, and not where others can write" {
    export HOME=$PWD/home XDG_CACHE_HOME=$PWD/xdg
    assert_equal "$(gpusolve-prune --where --cache a/b)" "$PWD/a/b"
    assert_equal "$(gpusolve-prune --where)" "$PWD/the cache"
    unset GPUSOLVE_PRUNE_CACHE
    assert_equal "$(gpusolve-prune --where)" "$PWD/xdg/gpusolve/pruned"
    unset XDG_CACHE_HOME
    assert_equal "$(gpusolve-prune --where)" "$PWD/home/.cache/gpusolve/pruned"
    chmod o+w a/b
    fails_with 1 "another user can write to it" --where --cache a/b
    fails_with 1 "GPUSOLVE_PRUNE_CACHE names another place" --where --cache cuda/bin/nvcc/below
}
