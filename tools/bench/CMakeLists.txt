# The program behind `gpusolve bench`. It uses the shared libraries, as any other program would.
include_directories(..)
add_executable(gpusolve_bench magma_library.c main.c print.c)
target_link_libraries(gpusolve_bench PRIVATE gpusolve_cli_ranks gpusolve m ${CMAKE_DL_LIBS})

if(NOT GPUSOLVE_CUDA)
  target_sources(gpusolve_bench PRIVATE no_cuda.c)
else()
  target_sources(gpusolve_bench PRIVATE
    kernels.cu batch.c batched_peer.c checks.c graphs.c magma.c run.c single.c trial.c)
  target_link_libraries(gpusolve_bench PRIVATE gpusolve_cuda_libraries)
  if(GPUSOLVE_MPI)
    target_sources(gpusolve_bench PRIVATE comm.c distributed.c)
    target_link_libraries(gpusolve_bench PRIVATE gpusolve_mpi)
    set_property(SOURCE run.c PROPERTY COMPILE_DEFINITIONS HAS_MPI)
  endif()
  if(GPUSOLVE_VENDOR)
    target_sources(gpusolve_bench PRIVATE cublas.c cusolver.c)
  else()
    target_sources(gpusolve_bench PRIVATE no_peers.c)
  endif()
endif()

if(GPUSOLVE_LINK STREQUAL "pruned")
  target_sources(gpusolve PRIVATE vendor_table.c)
  target_include_directories(gpusolve PRIVATE ..)
elseif(GPUSOLVE_VENDOR)
  target_sources(gpusolve_bench PRIVATE vendor_table.c)
endif()

# It has the same place beside the command in the build tree as in the installed one.
set_target_properties(gpusolve_bench PROPERTIES
  OUTPUT_NAME gpusolve-bench
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src/libexec/gpusolve
  BUILD_RPATH_USE_ORIGIN ON
  INSTALL_RPATH "$ORIGIN/../../lib;${CMAKE_INSTALL_RPATH}")
# An RPATH outranks LD_LIBRARY_PATH, which may lead to the library of another install.
target_link_options(gpusolve_bench PRIVATE LINKER:--disable-new-dtags)
add_dependencies(gpusolve_cli gpusolve_bench)
install(TARGETS gpusolve_bench DESTINATION libexec/gpusolve)
