find_package(ZLIB REQUIRED)

add_library(gpusolve_io STATIC
  broadcast.c descriptor.c dtype.c error.c foreign.c lines.c list.c number.c output.c path.c
  reader.c shape.c
  sink.c source.c writer.c
  formats/catalog.c formats/column_major.c formats/library.c formats/octave.c formats/table.c
  formats/mtx/entries.c formats/mtx/header.c formats/mtx/read.c formats/mtx/write.c
  formats/npy/header.c formats/npy/read.c formats/npy/write.c
  formats/text/ambiguity.c formats/text/fields.c formats/text/layout.c formats/text/read.c
  formats/text/write.c)
target_link_libraries(gpusolve_io PUBLIC gpusolve_objects
                                  PRIVATE ZLIB::ZLIB Threads::Threads m ${CMAKE_DL_LIBS})

include(CheckCSourceCompiles)

# A format whose library is optional. Nothing links it: the command opens it at first use, in the
# folder where it is found now, or else wherever the loader finds its soname.
function(gpusolve_optional_format key title)
  cmake_parse_arguments(PARSE_ARGV 2 format "" "HEADER;CONDITION" "LIBRARIES;SOURCES")
  option(GPUSOLVE_${key} "Read and write ${title}, if the library is found" ON)
  if(GPUSOLVE_${key})
    find_library(GPUSOLVE_${key}_LIBRARY NAMES ${format_LIBRARIES} NAMES_PER_DIR)
    get_filename_component(folder "${GPUSOLVE_${key}_LIBRARY}" DIRECTORY)
    find_path(GPUSOLVE_${key}_INCLUDE_DIR ${format_HEADER} HINTS "${folder}/../include"
              PATH_SUFFIXES hdf5/serial)
  endif()
  # The header of a parallel HDF5 includes MPI's.
  set(includes ${GPUSOLVE_${key}_INCLUDE_DIR} ${MPI_C_INCLUDE_DIRS} ${MPI_C_COMPILER_INCLUDE_DIRS})
  if(GPUSOLVE_${key} AND GPUSOLVE_${key}_LIBRARY AND GPUSOLVE_${key}_INCLUDE_DIR)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${GPUSOLVE_${key}_LIBRARY} OUTPUT_VARIABLE headers
                    ERROR_QUIET)
    set(CMAKE_REQUIRED_INCLUDES ${includes})
    set(CMAKE_REQUIRED_QUIET ON)
    check_c_source_compiles("#include <${format_HEADER}>
      _Static_assert(${format_CONDITION}, \"too old\");
      int main(void) { return 0; }" GPUSOLVE_${key}_COMPILES)
  endif()
  if(NOT GPUSOLVE_${key}_COMPILES OR NOT headers MATCHES "SONAME +([^ \n]+)")
    message(STATUS "Building without ${title}")
    unset(GPUSOLVE_${key}_COMPILES CACHE)
    return()
  endif()
  target_compile_definitions(gpusolve_io PRIVATE ${key}_SONAME="${CMAKE_MATCH_1}"
                                                 ${key}_FOLDER="${folder}")
  target_include_directories(gpusolve_io SYSTEM PRIVATE ${includes})
  target_sources(gpusolve_io PRIVATE ${format_SOURCES})
  set_property(TARGET gpusolve_io APPEND PROPERTY GPUSOLVE_FORMATS ${key})
endfunction()

gpusolve_optional_format(LIBZIP ".npz files (libzip 1.4 or later)" HEADER zip.h LIBRARIES zip
  CONDITION "LIBZIP_VERSION_MAJOR * 100 + LIBZIP_VERSION_MINOR >= 104" SOURCES formats/npz.c)
gpusolve_optional_format(HDF5 "HDF5 and MATLAB 7.3 files (libhdf5 1.10 or later)" HEADER hdf5.h
  LIBRARIES hdf5_serial hdf5 CONDITION "H5_VERSION_GE(1, 10, 0)"
  SOURCES formats/hdf5/api.c formats/hdf5/read.c formats/hdf5/variable.c formats/hdf5/virtual.c
    formats/hdf5/write.c)
gpusolve_optional_format(MATIO "MATLAB files (matio 1.5.17 or later)" HEADER matio.h LIBRARIES matio
  CONDITION "MATIO_VERSION >= 1517"
  SOURCES formats/mat/api.c formats/mat/read.c formats/mat/write.c)
