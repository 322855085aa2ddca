# The distributed solve, which is part of libgpusolve_mpi.
target_sources(gpusolve_comm_code PRIVATE
  cusolvermp.c engine.c factor.c local_matrix.c mirror.c residual.c row_norms.c scalapack.c solve.c
  substitute.c vendor.c)
