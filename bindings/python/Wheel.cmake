# The build that pip starts: the library and the Python package, and nothing else.
# pip shows this only when the build fails, above a message that names install.sh's options.
message(STATUS "With pip, --link X is -C cmake.define.GPUSOLVE_LINK=X. Likewise --cuda is "
               "GPUSOLVE_CUDA_ROOT, --arch is GPUSOLVE_ARCH, and --no-cpu is GPUSOLVE_CPU=OFF")
find_package(Threads REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Lapack.cmake)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/api EXCLUDE_FROM_ALL)
add_subdirectory(${CMAKE_CURRENT_LIST_DIR})
