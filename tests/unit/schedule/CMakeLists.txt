# These make no call to CUDA, so they are tested in every build.
foreach(topic schedule panels)
  add_executable(test_${topic} test_${topic}.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/${topic}.c)
  target_link_libraries(test_${topic} PRIVATE gpusolve cmocka m)
  add_test(NAME ${topic} COMMAND test_${topic})
endforeach()
