# A slim command without MPI and the CPU back end is one file that needs glibc and the driver alone,
# so it carries zlib and the C++ runtime.

if(NOT GPUSOLVE_LINK STREQUAL "slim" OR GPUSOLVE_MPI OR GPUSOLVE_CPU OR SKBUILD)
  set(cxx_runtime stdc++)
  return()
endif()

function(gpusolve_require_archive out name folders package)
  gpusolve_first_file(archive ${name} "${folders}")
  if(NOT archive)
    message(FATAL_ERROR "--link slim with --no-mpi and --no-cpu makes one file, for which it needs "
                        "${name}, and there is none in ${folders}. Add --deps, or install "
                        "${package}.")
  endif()
  set(${out} ${archive} PARENT_SCOPE)
endfunction()

# Beside the zlib whose header is used.
list(GET ZLIB_LIBRARIES -1 zlib)
get_filename_component(zlib_dir ${zlib} DIRECTORY)
gpusolve_require_archive(zlib libz.a ${zlib_dir} "zlib1g-dev (apt) or zlib-static (dnf)")
set_target_properties(ZLIB::ZLIB PROPERTIES IMPORTED_LOCATION ${zlib}
                                            IMPORTED_LOCATION_RELEASE ${zlib})

gpusolve_require_archive(cxx_runtime libstdc++.a
                         "${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES};${CMAKE_C_IMPLICIT_LINK_DIRECTORIES}"
                         "g++ (apt) or libstdc++-static (dnf)")
target_link_options(gpusolve_cuda_libraries INTERFACE -static-libstdc++ -static-libgcc
                                                      LINKER:--as-needed)
