# Defines gpusolve_lapack: lapacke.h, OpenBLAS's cblas.h, and their libraries.
#
# Debian and Ubuntu keep LAPACKE in a library of its own. RHEL and builds from source have it inside
# OpenBLAS, and RHEL calls the threaded library openblasp.

include(CheckCSourceCompiles)
include(CheckLibraryExists)

add_library(gpusolve_lapack INTERFACE)
if(NOT GPUSOLVE_CPU)
  return()
endif()

string(CONCAT remedy "Run ./install.sh --deps, add their prefix to CMAKE_PREFIX_PATH, "
                     "or leave out the CPU back end with --no-cpu.")

# The plain cblas.h may be another BLAS's, so look for the folder by a header that only OpenBLAS has.
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h
          PATH_SUFFIXES openblas-pthread openblas-openmp openblas)
find_library(OPENBLAS_LIBRARY NAMES openblasp openblas NAMES_PER_DIR PATH_SUFFIXES openblas-pthread)
find_path(LAPACKE_INCLUDE_DIR lapacke.h HINTS ${OPENBLAS_INCLUDE_DIR} PATH_SUFFIXES lapacke)
if(NOT OPENBLAS_INCLUDE_DIR OR NOT OPENBLAS_LIBRARY OR NOT LAPACKE_INCLUDE_DIR)
  message(FATAL_ERROR "OpenBLAS and LAPACKE, with their headers, were not found. ${remedy}")
endif()

# OpenBLAS comes first, so that LAPACKE's calls bind to it whichever liblapack.so.3 the system has.
set(lapack_libraries ${OPENBLAS_LIBRARY})
check_library_exists(${OPENBLAS_LIBRARY} LAPACKE_dgetrf_work "" OPENBLAS_HAS_LAPACKE)
if(NOT OPENBLAS_HAS_LAPACKE)
  find_library(LAPACKE_LIBRARY lapacke)
  if(NOT LAPACKE_LIBRARY)
    message(FATAL_ERROR "${OPENBLAS_LIBRARY} lacks LAPACKE, and there is no liblapacke. ${remedy}")
  endif()
  list(APPEND lapack_libraries ${LAPACKE_LIBRARY})
endif()

set(CMAKE_REQUIRED_INCLUDES ${OPENBLAS_INCLUDE_DIR} ${LAPACKE_INCLUDE_DIR})
set(CMAKE_REQUIRED_LIBRARIES ${lapack_libraries})
check_c_source_compiles([[
  #include <cblas.h>
  #include <lapacke.h>
  _Static_assert(sizeof(blasint) == 4 && sizeof(lapack_int) == 4, "32-bit pivots");
  int main(void)
  {
      void (*set_threads)(int) = openblas_set_num_threads;
      set_threads(1);
      return LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, 0, 0, 0, 1, 0);
  }]] LAPACK_USABLE)
if(NOT LAPACK_USABLE)
  unset(LAPACK_USABLE CACHE)
  message(FATAL_ERROR "A program cannot be built with ${lapack_libraries}: it needs OpenBLAS and "
                      "LAPACKE with 32-bit integers. ${remedy}")
endif()
# For C alone, so that --no-cpu does not change the kernels' flags and compile them again.
list(TRANSFORM CMAKE_REQUIRED_INCLUDES REPLACE ".+" "$<$<COMPILE_LANGUAGE:C>:\\0>")
target_include_directories(gpusolve_lapack SYSTEM INTERFACE ${CMAKE_REQUIRED_INCLUDES})
target_link_libraries(gpusolve_lapack INTERFACE ${lapack_libraries})
unset(CMAKE_REQUIRED_INCLUDES)
unset(CMAKE_REQUIRED_LIBRARIES)
