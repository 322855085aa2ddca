# The unit tests, and the examples so that they meet the same warnings and linters.

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
set(cmocka_found OFF)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
  set(cmocka_found ON)
endif()
option(GPUSOLVE_TESTS "Build the unit tests" ${cmocka_found})
if(NOT GPUSOLVE_TESTS)
  return()
elseif(NOT cmocka_found)
  message(FATAL_ERROR "The unit tests need cmocka. Run tests/run --deps, or add its prefix to "
                      "CMAKE_PREFIX_PATH.")
endif()

add_library(cmocka UNKNOWN IMPORTED)
set_target_properties(cmocka PROPERTIES IMPORTED_LOCATION ${CMOCKA_LIBRARY}
                                        INTERFACE_INCLUDE_DIRECTORIES ${CMOCKA_INCLUDE_DIR})
enable_testing()
file(GLOB suites CONFIGURE_DEPENDS tests/unit/*/CMakeLists.txt tests/fuzz/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

add_executable(example_host docs/examples/host.c)
target_link_libraries(example_host PRIVATE gpusolve)
add_executable(example_plan docs/examples/plan.c)
target_link_libraries(example_plan PRIVATE gpusolve)
if(GPUSOLVE_CUDA)
  add_executable(example_device docs/examples/device.c)
  target_link_libraries(example_device PRIVATE gpusolve gpusolve_cuda_libraries)
endif()
