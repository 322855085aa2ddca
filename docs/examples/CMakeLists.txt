cmake_minimum_required(VERSION 3.20)
project(gpusolve_examples LANGUAGES C)

find_package(gpusolve 0.1 REQUIRED)

add_executable(host host.c)
target_link_libraries(host PRIVATE gpusolve::gpusolve)

add_executable(plan plan.c)
target_link_libraries(plan PRIVATE gpusolve::gpusolve)

add_executable(regression regression.c)
target_link_libraries(regression PRIVATE gpusolve::gpusolve m)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  add_executable(device device.c)
  target_link_libraries(device PRIVATE gpusolve::gpusolve CUDA::cudart_static)
endif()

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(newton newton.f90 ${gpusolve_FORTRAN_SOURCE})
  target_link_libraries(newton PRIVATE gpusolve::gpusolve)
endif()
