# gpusolve.f90 is put together here: its constants are the C headers' own, and typed.f90.in comes
# once for each number type. It is installed in any case, and compiled if there is a compiler.
set(headers ${PROJECT_SOURCE_DIR}/src/include/gpusolve_types.h
            ${PROJECT_SOURCE_DIR}/src/include/gpusolve.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers} typed.f90.in)

foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "GPUSOLVE_[A-Z0-9_]+ =[ \n]+[0-9]+" values "${text}")
  list(TRANSFORM values REPLACE "=[ \n]+" "= ")
  foreach(value IN LISTS values)
    string(APPEND CONSTANTS "    integer(c_int), parameter, public :: ${value}\n")
  endforeach()
endforeach()

function(add_type LETTER NUMBER TYPE)
  file(READ typed.f90.in text)
  string(CONFIGURE "${text}" text @ONLY)
  set(TYPED_PROCEDURES "${TYPED_PROCEDURES}${text}" PARENT_SCOPE)
endfunction()
add_type(s "real(c_float)" GPUSOLVE_F32)
add_type(d "real(c_double)" GPUSOLVE_F64)
add_type(c "complex(c_float_complex)" GPUSOLVE_C64)
add_type(z "complex(c_double_complex)" GPUSOLVE_C128)
string(REGEX REPLACE "\n$" "" TYPED_PROCEDURES "${TYPED_PROCEDURES}")

configure_file(gpusolve.f90.in gpusolve.f90 @ONLY)
set(source ${CMAKE_CURRENT_BINARY_DIR}/gpusolve.f90)
install(FILES ${source} DESTINATION include)

option(GPUSOLVE_FORTRAN "Compile the Fortran module, if there is a compiler for it" ON)
if(GPUSOLVE_FORTRAN)
  # A kept build folder looks again, for a compiler may have come since.
  if(NOT CMAKE_Fortran_COMPILER)
    unset(CMAKE_Fortran_COMPILER CACHE)
  endif()
  include(CheckLanguage)
  check_language(Fortran)
endif()
# A compiler from before Fortran 2018 must not fail the install.
if(GPUSOLVE_FORTRAN AND CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  if(NOT FORTRAN_MODULE_COMPILES)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(FORTRAN_MODULE_COMPILES ${CMAKE_CURRENT_BINARY_DIR}/trial ${source})
  endif()
endif()
if(NOT GPUSOLVE_FORTRAN OR NOT FORTRAN_MODULE_COMPILES)
  message(STATUS "No compiler for the Fortran module, so only its source will be installed")
  add_custom_target(gpusolve_fortran)
  return()
endif()

# An archive, so that the install does not depend on one compiler's run-time library.
add_library(gpusolve_fortran STATIC ${source})
set_target_properties(gpusolve_fortran PROPERTIES
  Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules Fortran_PREPROCESS OFF)
configure_file(gpusolve_fortran.pc.in gpusolve_fortran.pc @ONLY)
install(TARGETS gpusolve_fortran ARCHIVE DESTINATION lib)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules/ DESTINATION lib/gpusolve/fortran)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpusolve_fortran.pc DESTINATION lib/pkgconfig)
