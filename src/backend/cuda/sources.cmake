# The slowest to compile come first.
set(cuda_sources
  kernels/fused_full.cu kernels/tiled.cu kernels/panel.cu kernels/finish.cu kernels/on_chip.cu
  kernels/block_row.cu kernels/fused_plain.cu kernels/prepare.cu kernels/substitute_large.cu
  kernels/gemm.cu kernels/block_row_registers.cu kernels/bookkeeping.cu kernels/transpose.cu
  kernels/survey.cu kernels/bell.cu
  backend.c blocks.c cache.c course.c device.c engine.c errors.c gemm.c graph.c host_batch.c
  host_mixed.c host_solve.c large.c linkage.c memory.c mirror.c mixed.c panels.c placement.c plan.c
  queue.c schedule.c stages.c streams.c strided.c trace.c transfer.c)
if(GPUSOLVE_VENDOR)
  list(APPEND cuda_sources vendor.c)
else()
  list(APPEND cuda_sources vendor_absent.c)
endif()
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
target_sources(gpusolve_code PRIVATE ${cuda_sources})
