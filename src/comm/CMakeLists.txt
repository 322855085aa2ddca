# libgpusolve_mpi. It has no code of libgpusolve, whose private calls it uses.
add_library(gpusolve_comm_code OBJECT
  backoff.c binding.c calls.c choice.c comm.c direct.c enqueue.c library.c nccl_library.c operation.c
  progress.c reduction.c transport.c waiting.c watchdog.c
  transport/ipc.c transport/mpi.c transport/nccl.c)
set(dependencies MPI::MPI_C Threads::Threads m ${CMAKE_DL_LIBS})

include(${PROJECT_SOURCE_DIR}/cmake/RankLibraries.cmake)
target_compile_definitions(gpusolve_comm_code PRIVATE ${rank_libraries})

find_path(HWLOC_INCLUDE_DIR hwloc.h)
find_library(HWLOC_LIBRARY hwloc)
if(HWLOC_INCLUDE_DIR AND HWLOC_LIBRARY)
  target_include_directories(gpusolve_comm_code SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
  set_property(SOURCE binding.c PROPERTY COMPILE_DEFINITIONS HAS_HWLOC)
  list(APPEND dependencies ${HWLOC_LIBRARY})
else()
  message(STATUS "hwloc was not found, so progress threads will share all of their rank's cores")
endif()
target_link_libraries(gpusolve_comm_code PRIVATE ${dependencies})

add_library(gpusolve_comm_objects STATIC $<TARGET_OBJECTS:gpusolve_comm_code>)
target_link_libraries(gpusolve_comm_objects PUBLIC gpusolve_objects ${dependencies})

add_library(gpusolve_mpi SHARED $<TARGET_OBJECTS:gpusolve_comm_code>)
target_link_libraries(gpusolve_mpi PUBLIC gpusolve MPI::MPI_C PRIVATE ${dependencies})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gpusolve_mpi PRIVATE LINKER:--version-script=${exports})
set_target_properties(gpusolve_mpi PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)

install(TARGETS gpusolve_mpi LIBRARY DESTINATION lib)
install(FILES ../include/gpusolve_mpi.h DESTINATION include)
configure_file(gpusolve_mpi.pc.in gpusolve_mpi.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpusolve_mpi.pc DESTINATION lib/pkgconfig)
