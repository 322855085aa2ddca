# These make no call to CUDA, so they are tested in every build.
foreach(topic linkage panels schedule)
  add_executable(test_${topic} test_${topic}.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/${topic}.c)
  target_link_libraries(test_${topic} PRIVATE gpusolve cmocka m)
  add_test(NAME ${topic} COMMAND test_${topic})
endforeach()
target_sources(test_linkage PRIVATE ${PROJECT_SOURCE_DIR}/src/backend/message.c)
