#!/usr/bin/env bats
# The Fortran module, as it is installed.
# shellcheck disable=SC2046 # pkg-config gives several words

load ../support/common

setup() {
    [[ -n ${GPUSOLVE_ROOT:-} ]] || skip "needs an installed tree"
    command -v gfortran >/dev/null || skip "needs gfortran"
    cd "$BATS_TEST_TMPDIR" || return
    sources=$GPUSOLVE_TEST_SOURCE/tests/fortran
}

# build_calls NUMBER KIND TYPE_CODE OPTION...
build_calls() {
    gfortran -std=f2018 -DNUMBER="$1" -DKIND_OF="$2" -DTYPE_CODE="$3" \
        "$sources/calls.F90" "${@:4}" -o calls
}

# The state is that of SciPy's fsolve on the same equations.
assert_example_converges() {
    run -0 "$1"
    assert_line --index 0 --regexp '^10000 cells converged with one factorisation and [2-9] solves$'
    assert_line --index 1 "the warmest holds  8.97233E-01  2.14673E-05  1.02745E-01"
}

@test "every call works for the four types" {
    for type in 'real c_float F32' 'real c_double F64' 'complex c_float C64' 'complex c_double C128'; do
        read -r number kind code <<<"$type"
        build_calls "$number" "$kind" "GPUSOLVE_$code" $(pkg-config --cflags --libs gpusolve_fortran)
        run -0 ./calls
        assert_output "38 checks passed"
    done
    run -1 ./calls unguarded
    assert_line --index 0 "gpusolve: system 2 of 12 is singular"
}

@test "the source is standard Fortran without a warning, and the example runs with it" {
    gfortran -std=f2018 -Wall -Wextra -Werror -fcheck=bounds -ffpe-trap=invalid,zero,overflow \
        "$GPUSOLVE_ROOT/include/gpusolve.f90" "$GPUSOLVE_EXAMPLES/newton.f90" -lgpusolve -o newton
    assert_example_converges ./newton
}

@test "the manual's first program prints its answer" {
    sed -n '/^program first/,/^end program/p' "$GPUSOLVE_TEST_SOURCE/docs/fortran.md" >first.f90
    gfortran first.f90 $(pkg-config --cflags --libs gpusolve_fortran) -o first
    run -0 ./first
    assert_output " 1.0 2.0"
}

@test "the source works when optimised, with traps and 64-bit default integers" {
    flags=(-O2 -fdefault-integer-8 "-ffpe-trap=invalid,zero,overflow")
    gfortran "${flags[@]}" -c "$GPUSOLVE_ROOT/include/gpusolve.f90"
    build_calls real c_double GPUSOLVE_F64 "${flags[@]}" gpusolve.o -lgpusolve
    run -0 ./calls
    assert_output "38 checks passed"
}

@test "the example builds with CMake" {
    cmake -S "$GPUSOLVE_EXAMPLES" -B examples
    cmake --build examples --target newton
    assert_example_converges examples/newton
}

@test "the build goes on without a compiler, and finds one that comes later" {
    configure=(cmake -S "$GPUSOLVE_TEST_SOURCE" -B build -DGPUSOLVE_MPI=OFF -DGPUSOLVE_TESTS=OFF)
    FC=/bin/false run -0 "${configure[@]}"
    assert_output --partial "only its source will be installed"
    FC=gfortran run -0 "${configure[@]}"
    assert [ -f build/bindings/fortran/gpusolve_fortran.pc ]
}

@test "device pointers are solved on the program's stream" {
    toolkit=${GPUSOLVE_TEST_TOOLKIT:-$(system_toolkit)} || skip "needs a toolkit"
    gfortran -std=f2018 "$sources/device.f90" $(pkg-config --cflags --libs gpusolve_fortran) \
        -L"$toolkit"/{lib,lib64,targets/"$(uname -m)"-linux/lib} -lcudart_static -lstdc++ -ldl -lrt -pthread -o device
    require_gpu
    run -0 ./device
    assert_output "solved on the device"
}
