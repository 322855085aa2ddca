if(NOT GPUSOLVE_CUDA)
  return()
endif()

add_executable(test_trace test_trace.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/runtime/trace.c)
add_library(nvtx_listener SHARED listener.c)
target_include_directories(nvtx_listener SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(test_trace PRIVATE gpusolve nvtx_listener gpusolve_cuda_libraries cmocka)
add_test(NAME trace COMMAND test_trace)
set_tests_properties(trace PROPERTIES
                     ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_listener>)
