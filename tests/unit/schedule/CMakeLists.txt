# These make no call to CUDA, so they are tested in every build.
set(cuda ${PROJECT_SOURCE_DIR}/src/backend/cuda)
add_executable(test_linkage test_linkage.c ${cuda}/runtime/linkage.c)
add_executable(test_panels test_panels.c ${cuda}/lu/panels.c)
add_executable(test_schedule test_schedule.c ${cuda}/exec/grouping.c ${cuda}/lu/select.c
  ${cuda}/cholesky/select.c ${PROJECT_SOURCE_DIR}/src/problem/problem.c)
set(topics linkage panels schedule)

# This needs the toolkit, and no GPU.
if(GPUSOLVE_CUDA)
  add_executable(test_errors test_errors.c ${cuda}/runtime/errors.c)
  target_link_libraries(test_errors PRIVATE gpusolve_cuda_libraries)
  list(APPEND topics errors)
endif()

foreach(topic IN LISTS topics)
  target_link_libraries(test_${topic} PRIVATE gpusolve cmocka m)
  add_test(NAME ${topic} COMMAND test_${topic})
endforeach()
