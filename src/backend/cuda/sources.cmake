# The slowest to compile come first.
set(cuda_sources
  lu/warp_full.cu lu/tiled.cu lu/panel.cu check/finish.cu lu/block.cu
  lu/block_row.cu lu/warp_plain.cu check/prepare.cu lu/substitute_large.cu
  blas/gemm_native.cu lu/block_row_registers.cu exec/bookkeeping.cu blas/transpose.cu
  ranks/row_norms.cu ranks/host_signal.cu
  backend.c ranks/blocks.c exec/cache.c exec/schedule.c runtime/device.c exec/execute.c runtime/errors.c blas/gemm.c exec/graph.c staging/host_batch.c
  exec/host_varsize.c exec/host.c lu/large.c runtime/linkage.c runtime/memory.c staging/device_copy.c exec/varsize.c lu/panels.c staging/placement.c exec/plan.c
  runtime/launch.c exec/grouping.c lu/method.c ranks/streams.c exec/driver.c runtime/trace.c staging/transfer.c)
if(GPUSOLVE_VENDOR)
  list(APPEND cuda_sources blas/vendor.c)
else()
  list(APPEND cuda_sources blas/vendor_absent.c)
endif()
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
target_sources(gpusolve_code PRIVATE ${cuda_sources})
