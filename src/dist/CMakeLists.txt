# The distributed solve, which is part of libgpusolve_mpi.
target_sources(gpusolve_comm_code PRIVATE
  factor.c local_matrix.c residual.c row_norms.c solve.c substitute.c)
