# The slowest to compile come first.
set(cuda_sources
  lu/warp_full.cu lu/warp_pending.cu cholesky/warp.cu lu/attempts/rows.cu
  cholesky/warp_squares.cu cholesky/check.cu cholesky/rows.cu cholesky/tiled.cu cholesky/block.cu lu/attempts/slabs.cu
  lu/check.cu lu/tiled.cu lu/panel.cu lu/block.cu lu/block_row.cu lu/warp_plain.cu
  lu/attempts/from_factors.cu lu/attempts/block.cu lu/attempts/thread.cu check/screen.cu
  check/prepare.cu lu/substitute_large.cu blas/gemm_native.cu lu/pivots.cu lu/block_row_registers.cu
  exec/bookkeeping.cu blas/transpose.cu ranks/row_norms.cu ranks/host_signal.cu
  lu/attempts/halves.cu cholesky/thread.cu cholesky/scan.cu
  blas/split.cu check/slice.cu check/watch.cu reduced/correct.cu reduced/ends.cu reduced/judge.cu reduced/narrow.cu
  backend.c blas/gemm.c check/product.c cholesky/large.c cholesky/method.c cholesky/select.c
  exec/cache.c exec/course.c exec/driver.c exec/execute.c exec/graph.c exec/grouping.c exec/host.c
  exec/host_varsize.c exec/plan.c exec/schedule.c exec/varsize.c
  lu/large.c lu/method.c lu/panels.c lu/select.c
  ranks/blocks.c ranks/direct.c ranks/streams.c ranks/trades.c ranks/collectives.cu reduced/refining.c
  runtime/device.c runtime/errors.c runtime/launch.c runtime/linkage.c runtime/memory.c runtime/trace.c
  staging/device_copy.c staging/host_batch.c staging/placement.c staging/transfer.c)
if(GPUSOLVE_VENDOR)
  list(APPEND cuda_sources blas/vendor.c cholesky/vendor.c lu/vendor.c)
else()
  list(APPEND cuda_sources blas/vendor_absent.c)
endif()
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
target_sources(gpusolve_code PRIVATE ${cuda_sources})
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/lu/method.c ${CMAKE_CURRENT_LIST_DIR}/cholesky/method.c
  PROPERTY COMPILE_DEFINITIONS BUILD_HAS_VENDOR=$<BOOL:${GPUSOLVE_VENDOR}>)
# The warp group's product is not in plain sm_90. The driver prefers the code that has it.
if(90-real IN_LIST CMAKE_CUDA_ARCHITECTURES)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/blas/split.cu
    PROPERTY COMPILE_OPTIONS --generate-code=arch=compute_90a,code=sm_90a)
endif()
