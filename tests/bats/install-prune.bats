#!/usr/bin/env bats
# The choice of architectures and the pruning steps, with stand-ins for NVIDIA's programs.

load ../support/common

modules=$GPUSOLVE_TEST_SOURCE/src/build
cuda_12='sm_50;sm_52;sm_60;sm_61;sm_70;sm_72;sm_75;sm_80;sm_86;sm_87;sm_89;sm_90;sm_100;sm_101;sm_120'
cuda_13='sm_75;sm_80;sm_86;sm_87;sm_88;sm_89;sm_90;sm_100;sm_103;sm_110;sm_120;sm_121'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin
    PATH=$PWD/bin:$PATH
}

# stand_in NAME: a program whose text is the standard input.
stand_in() {
    { echo '#!/bin/bash' && cat; } >"bin/$1"
    chmod +x "bin/$1"
}

# call FUNCTION ARGUMENT KNOWN: prints its result.
call() {
    cat >call.cmake <<END
cmake_minimum_required(VERSION 3.20)
include("$modules/Architectures.cmake")
include("$modules/prune/Plan.cmake")
$1(result "$2" "$3")
message("\${result}")
END
    cmake --log-level=NOTICE -P call.cmake 2>&1
}

assert_plan() {
    assert_equal "$(call gpusolve_prune_plan "$1" "$2")" "$3"
}

# A project that prunes two archives for the architectures given.
build_project() {
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.20)
project(pruning NONE)
include("$modules/prune/Targets.cmake")
add_library(vendor INTERFACE)
gpusolve_link_pruned(vendor "$PWD/bin/nvprune" "$1" "$cuda_13"
                     "$PWD/libone.a" "$PWD/libculibos.a" "$PWD/libtwo.a")
get_target_property(order vendor INTERFACE_LINK_LIBRARIES)
file(WRITE order "\${order}")
END
    cmake -S . -B build && cmake --build build --target gpusolve_prune
}

@test "the plan keeps the target and the earlier minors of its major" {
    assert_plan sm_80 "$cuda_13" sm_80
    assert_plan sm_86 "$cuda_13" 'sm_80;sm_86'
    assert_plan sm_89 "$cuda_12" 'sm_80;sm_86;sm_87;sm_89'
}

@test "the plan names no minor that the toolkit lacks" {
    assert_plan sm_75 "$cuda_12" 'sm_70;sm_72;sm_75'
    assert_plan sm_75 "$cuda_13" sm_75
}

@test "the plan keeps the a variant of the target alone" {
    assert_plan sm_90 "$cuda_13" 'sm_90;sm_90a'
    assert_plan sm_103 "$cuda_13" 'sm_100;sm_103;sm_103a'
    assert_plan sm_110 "$cuda_13" 'sm_110;sm_110a'
}

@test "the plan for several targets is their union" {
    assert_plan 'sm_120;sm_86;sm_80;sm_90' "$cuda_13" 'sm_80;sm_86;sm_90;sm_90a;sm_120;sm_120a'
}

@test "named architectures are sorted, once each" {
    assert_equal "$(call gpusolve_choose_architectures sm_100,sm_90,sm_90 "$cuda_13")" 'sm_90;sm_100'
}

@test "the default architectures are those of the GPUs present" {
    stand_in nvidia-smi <<<"printf '%s\n' 12.0 8.6 12.0"
    assert_equal "$(call gpusolve_choose_architectures auto "$cuda_13")" 'sm_86;sm_120'
}

@test "without a GPU they are sm_80 and sm_90" {
    stand_in nvidia-smi <<<'echo "Driver/library version mismatch: 580.1"; exit 18'
    assert_equal "$(call gpusolve_choose_architectures auto "$cuda_13")" 'sm_80;sm_90'
}

@test "a GPU that the toolkit has dropped is an error" {
    stand_in nvidia-smi <<<'echo 7.0'
    run call gpusolve_choose_architectures auto "$cuda_13"
    assert_failure
    assert_output --partial "no architecture 'sm_70'"
}

@test "archives with device code are pruned, keep their order, and follow a change of plan" {
    stand_in nvprune <<'END'
echo "${@:1:$#-3}" >"${!#}"
END
    touch libone.a libtwo.a
    build_project sm_90
    assert_equal "$(<order)" "$PWD/build/pruned/libone.a;$PWD/libculibos.a;$PWD/build/pruned/libtwo.a"
    assert_equal "$(<build/pruned/libone.a)" \
        "-gencode arch=compute_90,code=sm_90 -gencode arch=compute_90a,code=sm_90a"

    run build_project sm_90
    assert_success
    refute_output --partial Pruning

    build_project sm_80
    assert_equal "$(<build/pruned/libtwo.a)" "-gencode arch=compute_80,code=sm_80"
}

@test "an archive stripped of all device code is an error, and is not kept" {
    stand_in nvprune <<'END'
echo "nvprune warning : No device code that matched architecture, so stripped out all device code" >&2
touch "${!#}"
END
    touch libone.a libtwo.a
    run build_project sm_88
    assert_failure
    assert_output --regexp 'lib(one|two).a has no device code for sm_80,sm_86,sm_87,sm_88'
    assert_equal "$(ls build/pruned)" plan
}

@test "a failed nvprune is an error, with its message" {
    stand_in nvprune <<'END'
touch "${!#}"; echo "nvprune fatal : no-space-left" >&2; exit 1
END
    touch libone.a libtwo.a
    run build_project sm_90
    assert_failure
    assert_output --partial "no-space-left"
    assert_equal "$(ls build/pruned)" plan
}
