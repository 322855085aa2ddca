#!/usr/bin/env bats
# The choice of architectures, with a stand-in for nvidia-smi.

load ../support/common

modules=$GPUSOLVE_TEST_SOURCE/cmake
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
$1(result "$2" "$3")
message("\${result}")
END
    cmake --log-level=NOTICE -P call.cmake 2>&1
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
