# These make no call to CUDA, so they are tested in every build.
foreach(topic linkage panels schedule)
  add_executable(test_${topic} test_${topic}.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/${topic}.c)
  target_link_libraries(test_${topic} PRIVATE gpusolve cmocka m)
  add_test(NAME ${topic} COMMAND test_${topic})
endforeach()
target_sources(test_linkage PRIVATE ${PROJECT_SOURCE_DIR}/src/problem/message.c)

# This needs the toolkit, and no GPU.
if(GPUSOLVE_CUDA)
  add_executable(test_errors test_errors.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/runtime/errors.c
                 ${PROJECT_SOURCE_DIR}/src/problem/message.c)
  target_link_libraries(test_errors PRIVATE gpusolve gpusolve_cuda_libraries cmocka)
  add_test(NAME errors COMMAND test_errors)
endif()
