if(NOT GPUSOLVE_MPI OR NOT GPUSOLVE_CPU)
  return()
endif()

# It links the objects, since the library does not export its transports.
add_executable(test_comm main.c stand_in_direct.c stand_in_nccl.c stand_in_streams.c systems.c
  test_distributed.c test_faults.c test_sequences.c test_transports.c test_vendor.c)
target_link_libraries(test_comm PRIVATE gpusolve_comm_objects Threads::Threads m)
set(runs funneled:1 host:1 host:2 host:3 host:4 stand-in/mpi:1 stand-in/mpi:2 stand-in/mpi:3
         one-queue/mpi:2 one-queue/mpi:4 stand-in/ipc:2 one-queue/ipc:3 stand-in/nccl:2 one-queue/nccl:3)
# What a run has unless it is a full one; by default, everything.
foreach(name stand-in_mpi_3 one-queue_mpi_2 one-queue_mpi_4)
  set(short_${name} "!(all_ranks_*|*panel*|a_failed_*|time_spent_*)")
endforeach()
set(short_stand-in_ipc_2 "@(a_captured_*|a_request_*|ranks_fall_*|collectives_*|a_panel_*|a_failed_*)")
set(short_one-queue_ipc_3 "@(random_*|every_*|a_stalled_*|a_graph_*)")
set(short_stand-in_nccl_2 "@(random_*|a_stalled_*)")
set(short_one-queue_nccl_3 "a_graph_*")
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
  string(REPLACE / _ name ${target})
  add_test(NAME comm_${name}_${ranks}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch ${ranks} $<TARGET_FILE:test_comm> ${target} *
                   ${short_${name}_${ranks}})
endforeach()
