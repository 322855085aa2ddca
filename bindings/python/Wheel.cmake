# The build that pip starts: the library and the Python package, and nothing else.
find_package(Threads REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Lapack.cmake)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/api EXCLUDE_FROM_ALL)
add_subdirectory(${CMAKE_CURRENT_LIST_DIR})
