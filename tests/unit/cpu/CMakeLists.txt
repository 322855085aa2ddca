if(NOT GPUSOLVE_CPU)
  return()
endif()

add_executable(test_openblas test_openblas.c ${PROJECT_SOURCE_DIR}/src/backend/cpu/openblas.c
  ${PROJECT_SOURCE_DIR}/src/common/threads.c)
target_link_libraries(test_openblas PRIVATE gpusolve_lapack Threads::Threads ${CMAKE_DL_LIBS} cmocka)
add_test(NAME openblas COMMAND test_openblas)

add_executable(test_baseline test_baseline.c)
target_link_libraries(test_baseline PRIVATE gpusolve_objects cmocka)
add_test(NAME baseline COMMAND test_baseline)

add_executable(test_modes test_modes.c)
target_link_libraries(test_modes PRIVATE gpusolve_objects cmocka)
add_test(NAME modes COMMAND test_modes)
