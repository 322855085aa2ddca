# Looks for the libraries that libgpusolve_mpi loads when it needs them, and sets rank_libraries to
# the definitions that hold their paths. None is linked, so none is required.

foreach(variable NCCL CUSOLVERMP SCALAPACK)
  set(GPUSOLVE_${variable} "" CACHE FILEPATH "That shared library; empty to look for it")
endforeach()

function(gpusolve_find_rank_library variable title names)
  set(file "${GPUSOLVE_${variable}}")
  if(file AND (NOT EXISTS "${file}" OR IS_DIRECTORY "${file}"))
    message(FATAL_ERROR "${file} is not a file. Name the shared library of ${title}.")
  elseif(NOT file)
    # Not cached, for a build folder may outlive a change of modules.
    unset(found CACHE)
    find_library(found NAMES ${names} NAMES_PER_DIR HINTS ${ARGN} ENV LD_LIBRARY_PATH
                 PATH_SUFFIXES lib lib64)
    if(found)
      set(file "${found}")
    endif()
    unset(found CACHE)
  endif()
  if(file)
    message(STATUS "${title}: ${file}")
  else()
    message(STATUS "${title} was not found; GPUSOLVE_${variable} can name it at run time")
  endif()
  set(rank_libraries ${rank_libraries} "BUILD_${variable}=\"${file}\"" PARENT_SCOPE)
endfunction()

set(rank_libraries "")
if(GPUSOLVE_CUDA)
  gpusolve_find_rank_library(NCCL NCCL libnccl.so.2
                             $ENV{NCCL_HOME} $ENV{NCCL_ROOT} $ENV{EBROOTNCCL} ${cuda_library_dir})
  gpusolve_find_rank_library(CUSOLVERMP cuSOLVERMp libcusolverMp.so.0
                             $ENV{CUSOLVERMP_HOME} $ENV{CUSOLVERMP_ROOT} ${cuda_library_dir})
else()
  list(APPEND rank_libraries BUILD_NCCL="" BUILD_CUSOLVERMP="")
endif()

# It must have been built for this MPI. Debian has one for each, and names them so.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(OPEN_MPI mpi.h GPUSOLVE_MPI_IS_OPEN_MPI)
unset(CMAKE_REQUIRED_LIBRARIES)
set(flavour mpich)
if(GPUSOLVE_MPI_IS_OPEN_MPI)
  set(flavour openmpi)
endif()
set(names libscalapack-${flavour}.so.2.2 libscalapack-${flavour}.so.2.1 libscalapack-${flavour}.so
          libscalapack.so.2 libscalapack.so)
list(TRANSFORM MPI_C_LIBRARIES REPLACE "/[^/]*$" "" OUTPUT_VARIABLE mpi_folders)
gpusolve_find_rank_library(SCALAPACK ScaLAPACK "${names}"
                           $ENV{SCALAPACK_ROOT} $ENV{EBROOTSCALAPACK} ${mpi_folders})
