#!/usr/bin/env bats
# The pruned tree of tests/run's stage `pruned`, and the planner on the toolkit's own libraries.
# shellcheck disable=SC2154 # require_static_toolkit sets toolkit and toolkit_libraries

load ../../support/common

setup() {
    require_static_toolkit
    cd "$BATS_TEST_TMPDIR" || return
}

# images FILE: how many cubins it has of each architecture, as lines like "sm_80=195".
images() {
    "$toolkit/bin/cuobjdump" --list-elf "$1" | sed -nE 's/.*\.(sm_\w+)\.cubin$/\1/p' | sort |
        uniq -c | awk '{print $2 "=" $1}'
}

# assert_pruned_to ARCH LIBRARY PATTERN: it keeps every cubin that matches, and no other.
assert_pruned_to() {
    local original=$toolkit_libraries/lib$2_static.a
    output=$(images "$(gpusolve-prune --cuda "$toolkit" --arch "$1" "$original")")
    assert_output "$(images "$original" | grep -E "^($3)=")"
}

@test "sm_86 keeps cuBLAS's sm_80 code" {
    assert_pruned_to sm_86 cublas 'sm_80|sm_86'
    assert_output --regexp 'sm_80=[0-9]{3}'
}

@test "sm_89 is served: by its own code in cuSOLVER, and by earlier minors in cuBLAS" {
    assert_pruned_to sm_89 cusolver 'sm_80|sm_86|sm_87|sm_88|sm_89'
    assert_output --partial sm_89=
    assert_pruned_to sm_89 cublas 'sm_80|sm_86|sm_87|sm_88|sm_89'
    assert_output --partial sm_80=
}

@test "several architectures make one library" {
    assert_pruned_to sm_75,sm_90 cusolver_lapack 'sm_7[025]|sm_90a?'
    assert_output --regexp 'sm_75=.*sm_90='
}

@test "the command and the library built for sm_90 hold sm_90a, and say so" {
    run gpusolve info
    [[ $output == *"for sm_90"* ]] || skip "needs a build for sm_90"
    assert_output --partial sm_90,sm_90a
    for binary in bin/gpusolve lib/libgpusolve.so; do
        run images "$GPUSOLVE_ROOT/$binary"
        assert_line --regexp '^sm_90a=[0-9]{2}'
    done
}

@test "the benchmark takes the vendor's routines from the library" {
    run -0 nm -D --undefined-only "$GPUSOLVE_ROOT/libexec/gpusolve/gpusolve-bench"
    assert_output --partial gpusolve_private_vendor
    refute_output --regexp ' cu(blas|solver)'
}

@test "the benchmark times its peers" {
    require_gpu
    for suite in single batch; do
        run -0 gpusolve bench $suite --sizes 100 --count 1 --repeats 1 --json
        assert_output --regexp '"peer_ms": [0-9]'
    done
}

@test "a program's own library keeps the PTX that it depends on, and links" {
    echo '__global__ void k(int *p) { *p = 1; } void launch_NAME(int *p) { k<<<1, 1>>>(p); }' >kernel
    sed 's/NAME/old/; s/\bk\b/old/g' kernel >old.cu
    sed 's/NAME/recent/; s/\bk\b/recent/g' kernel >recent.cu
    "$toolkit/bin/nvcc" -c old.cu -gencode 'arch=compute_75,code=[sm_75,compute_75]'
    "$toolkit/bin/nvcc" -c recent.cu -gencode 'arch=compute_90,code=[sm_90,compute_90]'
    ar rc libmine.a old.o recent.o
    pruned=$(gpusolve-prune --cuda "$toolkit" --cache cache --arch sm_90 libmine.a)
    echo 'void launch_old(int *), launch_recent(int *);
int main(int argc, char **) { if (argc > 1) launch_old(0), launch_recent(0); }' >main.cpp
    c++ main.cpp "$pruned" -L"$toolkit_libraries" -lcudart_static -ldl -lrt -lpthread -o mine
    ./mine
    assert_equal "$("$toolkit/bin/cuobjdump" --list-elf --list-ptx mine | grep -oE 'sm_\w+\.\w+$' |
        sort | xargs)" "sm_75.ptx sm_90.cubin"

    run gpusolve-prune --cuda "$toolkit" --cache cache --arch sm_80 recent.o
    assert_failure 1
    assert_output --partial "recent.o has no device code for sm_80; it has sm_90,compute_90"
}

@test "an object that was linked from several keeps the code of each" {
    for part in a:90:sm b:75:compute c:80:compute; do
        IFS=: read -r name number kind <<<"$part"
        echo "__global__ void $name(int *p) { *p = 1; }" >"$name.cu"
        "$toolkit/bin/nvcc" -c "$name.cu" -gencode "arch=compute_$number,code=${kind}_$number" \
            -gencode arch=compute_120,code=sm_120
    done
    ld -r a.o b.o c.o -o merged.o
    cp a.o an-object-with-a-long-name.o
    ar rc libmerged.a an-object-with-a-long-name.o merged.o
    for library in merged.o libmerged.a; do
        pruned=$(gpusolve-prune --cuda "$toolkit" --cache cache --arch sm_90 "$library")
        assert_equal "$("$toolkit/bin/cuobjdump" --list-elf --list-ptx "$pruned" |
            grep -oE 'sm_\w+\.\w+$' | sort -u | xargs)" "sm_75.ptx sm_80.ptx sm_90.cubin"
    done
}

@test "the yardstick of flavours.py uses the vendor routines that the command uses" {
    routines() { nm --undefined-only "$@" | grep -oE '\bcu(blas|solver)\w+' | sort -u; }
    cc -c -I"$toolkit_libraries/../include" "$GPUSOLVE_TEST_SOURCE/tools/bench/scripts/vendor_calls.c"
    run routines vendor_calls.o
    assert_line cusolverDnXgetrf
    assert_output "$(routines "$GPUSOLVE_TEST_BUILD"/src/api/libgpusolve_objects.a)"
}
