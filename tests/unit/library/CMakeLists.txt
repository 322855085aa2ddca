# LAPACK is the reference, so the suite needs the CPU back end's libraries.
if(NOT GPUSOLVE_CPU)
  return()
endif()

add_executable(test_library main.c problem.c truth.c workload.c
  test_arguments.c test_blocked.c test_cases.c test_factors.c test_large.c test_mixed.c
  test_operands.c test_panels.c test_pivots.c test_plans.c test_promise.c test_screen.c test_small.c
  test_solve.c tasks/job.c tasks/members.c tasks/reference.c tasks/sweep.c tasks/test_cholesky.c
  tasks/test_inverse.c tasks/test_logdet.c tasks/test_lu.c tasks/test_single.c tasks/test_split.c)
target_include_directories(test_library PRIVATE .)
target_link_libraries(test_library PRIVATE gpusolve gpusolve_lapack cmocka m)
set(targets cpu lapack)
if(GPUSOLVE_CUDA)
  target_sources(test_library PRIVATE test_cache.c test_device.c test_graphs.c test_streams.c)
  target_compile_definitions(test_library PRIVATE TEST_CUDA)
  target_link_libraries(test_library PRIVATE gpusolve_cuda_libraries)
  list(APPEND targets native-host native-device)
  if(GPUSOLVE_VENDOR)
    list(APPEND targets vendor-host vendor-device)
  endif()
endif()
foreach(target IN LISTS targets)
  add_test(NAME library_${target} COMMAND test_library ${target})
endforeach()
