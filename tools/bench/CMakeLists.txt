include_directories(..)
add_library(gpusolve_bench STATIC main.c print.c)
target_link_libraries(gpusolve_bench PRIVATE gpusolve_cli_common gpusolve_objects)
if(GPUSOLVE_CUDA)
  target_sources(gpusolve_bench PRIVATE
    kernels.cu batch.c graphs.c mixed.c replay.c
    run.c single.c trial.c
    $<IF:$<BOOL:${GPUSOLVE_VENDOR}>,cusolver.c,no_peers.c>)
  if(GPUSOLVE_MPI)
    target_sources(gpusolve_bench PRIVATE comm.c distributed.c)
    target_link_libraries(gpusolve_bench PRIVATE gpusolve_comm_objects)
    set_property(SOURCE run.c PROPERTY COMPILE_DEFINITIONS HAS_MPI)
  endif()
else()
  target_sources(gpusolve_bench PRIVATE no_cuda.c)
endif()
