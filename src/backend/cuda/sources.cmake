# The slowest to compile come first.
set(cuda_sources
  kernels/fused_full.cu kernels/finish.cu kernels/fused_plain.cu kernels/prepare.cu
  backend.c device.c engine.c host_solve.c memory.c placement.c staged.c transfer.c vendor.c)
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
target_sources(gpusolve_code PRIVATE ${cuda_sources})
