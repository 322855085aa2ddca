cmake_minimum_required(VERSION 3.20)
file(STRINGS VERSION version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
project(gpusolve VERSION ${version} LANGUAGES C
        DESCRIPTION "Dense linear systems on a GPU, every answer checked")

# The defaults give a quick build to develop with. install.sh asks for "auto".
set(GPUSOLVE_LINK none CACHE STRING "Vendor code: auto, pruned, slim, shared or none")
set(GPUSOLVE_ARCH sm_90 CACHE STRING "GPU architectures, separated by commas, or auto")
set(GPUSOLVE_CUDA_ROOT "" CACHE PATH "The CUDA toolkit; empty to look for one")
set(GPUSOLVE_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")
option(GPUSOLVE_CPU "Build the CPU back end" ON)
option(GPUSOLVE_MPI "Build the command with MPI" ON)
option(GPUSOLVE_HOOKS_ONLY "Build only gpusolve-mps, with Slurm's hooks and their packages" OFF)
option(GPUSOLVE_WERROR "Make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The modulefile and the package files count on lib/, also where the system has lib64/.
set(CMAKE_INSTALL_LIBDIR lib)
include(GNUInstallDirs)
# An OpenBLAS or MPI from outside the system's folders is found again without its module.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_custom_target(dist ${PROJECT_SOURCE_DIR}/packaging/make-tarball.sh ${PROJECT_BINARY_DIR} VERBATIM)

include(cmake/Flags.cmake)
include_directories(src src/include)
add_subdirectory(src/common)
add_subdirectory(src/mps)
include(cmake/InstallMps.cmake)
if(GPUSOLVE_HOOKS_ONLY)
  include(cmake/Hooks.cmake)
  include(cmake/Packages.cmake)
  return()
endif()

find_package(Threads REQUIRED)
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "zlib and its header were not found. Run ./install.sh --deps, or add its "
                      "prefix to CMAKE_PREFIX_PATH.")
endif()
include(cmake/Cuda.cmake)
include(cmake/Lapack.cmake)

add_subdirectory(src/api)
if(GPUSOLVE_MPI)
  find_package(MPI 3.1 COMPONENTS C)
  if(NOT MPI_C_FOUND)
    message(FATAL_ERROR "MPI was not found. Load its module or run ./install.sh --deps, or build "
                        "without it: ./install.sh --no-mpi")
  endif()
  add_subdirectory(src/comm)
  add_subdirectory(src/dist)
endif()
add_subdirectory(src/io)
add_subdirectory(src/cli)
add_subdirectory(tools/bench)
add_subdirectory(bindings/fortran)
add_subdirectory(bindings/lapack)
include(cmake/Install.cmake)
include(cmake/Tests.cmake)
