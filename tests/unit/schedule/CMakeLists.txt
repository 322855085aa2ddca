# The schedule makes no call to CUDA, so it is tested in every build.
add_executable(test_schedule test_schedule.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/schedule.c)
target_link_libraries(test_schedule PRIVATE gpusolve cmocka m)
add_test(NAME schedule COMMAND test_schedule)
