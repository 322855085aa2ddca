# The library's code is compiled once, then archived for the command and linked as libgpusolve.so.
add_library(gpusolve_code OBJECT
  arguments.c calls.c context.c abi.c names.c plan.c solve.c
  ../problem/check.c ../problem/problem.c ../problem/message.c ../problem/screening.c
  ../backend/registry.c ../common/host.c ../common/threads.c)
set(objects $<TARGET_OBJECTS:gpusolve_code>)
set(dependencies Threads::Threads m ${CMAKE_DL_LIBS})

if(GPUSOLVE_CPU)
  target_sources(gpusolve_code PRIVATE
    ../backend/cpu/backend.c ../backend/cpu/blocks.c ../backend/cpu/cholesky.c
    ../backend/cpu/driver.c ../backend/cpu/reduced.c
    ../backend/cpu/lu.c ../backend/cpu/openblas.c ../backend/cpu/residual.c ../backend/cpu/workers.c
    ../backend/cpu/small/batch.c)
  include(../backend/cpu/small/kernels.cmake)
  # Sums in twice the precision need each product rounded by itself.
  set_property(SOURCE ../backend/cpu/residual.c PROPERTY COMPILE_OPTIONS -ffp-contract=off)
  list(APPEND dependencies gpusolve_lapack)
endif()

set(architectures "")
if(GPUSOLVE_CUDA)
  include(../backend/cuda/sources.cmake)
  set(architectures ${GPUSOLVE_ARCH})
  list(APPEND dependencies gpusolve_cuda_libraries)
endif()

target_link_libraries(gpusolve_code PRIVATE ${dependencies})
set_property(SOURCE ../backend/registry.c PROPERTY COMPILE_DEFINITIONS
  BUILD_VERSION="${PROJECT_VERSION}"
  BUILD_LINK="${GPUSOLVE_LINK}"
  BUILD_ARCHITECTURES="${architectures}"
  BUILD_CUDA_VERSION="${GPUSOLVE_CUDA_VERSION}"
  BUILD_VENDOR_CODE="${GPUSOLVE_VENDOR_CODE}"
  BUILD_HAS_CPU=$<BOOL:${GPUSOLVE_CPU}>
  BUILD_HAS_CUDA=$<BOOL:${GPUSOLVE_CUDA}>)

add_library(gpusolve_objects STATIC ${objects})
target_link_libraries(gpusolve_objects PUBLIC ${dependencies})

add_library(gpusolve SHARED ${objects})
target_link_libraries(gpusolve PRIVATE ${dependencies})
configure_file(exports.map.in exports.map @ONLY)
target_link_options(gpusolve PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set_target_properties(gpusolve PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
