# libgpusolve_lapack.so. It links neither libgpusolve nor a LAPACK, and finds both when it runs.
add_library(gpusolve_drop_in SHARED call.c dispatch.c next.c report.c routines.c settings.c solver.c)
target_compile_definitions(gpusolve_drop_in PRIVATE BUILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpusolve_drop_in PRIVATE gpusolve_common Threads::Threads m ${CMAKE_DL_LIBS})
add_dependencies(gpusolve_drop_in gpusolve)
target_link_options(gpusolve_drop_in PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpusolve_drop_in PROPERTIES
  OUTPUT_NAME gpusolve_lapack
  VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  BUILD_RPATH ${PROJECT_BINARY_DIR}/src/api
  INSTALL_RPATH $ORIGIN)
install(TARGETS gpusolve_drop_in LIBRARY DESTINATION lib)
