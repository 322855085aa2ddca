if(NOT GPUSOLVE_MPI OR NOT GPUSOLVE_CPU)
  return()
endif()

# It links the objects, since the library does not export its transports.
add_executable(test_comm main.c stand_in_streams.c test_distributed.c test_faults.c test_sequences.c
  test_shared_memory.c)
target_link_libraries(test_comm PRIVATE gpusolve_comm_objects Threads::Threads m)
set(runs funneled:1 host:1 host:2 host:3 host:4 stand-in:1 stand-in:2 stand-in:3 one-queue:2 one-queue:4)
if(GPUSOLVE_CUDA)
  # tests/bats/comm-gpu.bats runs these.
  target_sources(test_comm PRIVATE cuda_streams.c)
  target_compile_definitions(test_comm PRIVATE TEST_CUDA)
  target_link_libraries(test_comm PRIVATE gpusolve_cuda_libraries)
endif()
foreach(run IN LISTS runs)
  string(REPLACE ":" ";" parts ${run})
  list(GET parts 0 target)
  list(GET parts 1 ranks)
  add_test(NAME comm_${target}_${ranks}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch ${ranks} $<TARGET_FILE:test_comm> ${target})
endforeach()
