add_library(gpusolve_bench STATIC bench.c bench_print.c)
target_link_libraries(gpusolve_bench PRIVATE gpusolve_cli_common gpusolve_objects)
if(GPUSOLVE_CUDA)
  target_sources(gpusolve_bench PRIVATE
    ../backend/cuda/kernels/bench.cu bench_batch.c bench_graphs.c bench_mixed.c bench_replay.c
    bench_run.c bench_single.c bench_trial.c
    $<IF:$<BOOL:${GPUSOLVE_VENDOR}>,bench_vendor.c,bench_no_vendor.c>)
  if(GPUSOLVE_MPI)
    target_sources(gpusolve_bench PRIVATE bench_comm.c bench_distributed.c)
    target_link_libraries(gpusolve_bench PRIVATE gpusolve_comm_objects)
    set_property(SOURCE bench_run.c PROPERTY COMPILE_DEFINITIONS HAS_MPI)
  endif()
else()
  target_sources(gpusolve_bench PRIVATE bench_no_cuda.c)
endif()
