# gpusolve-prune, as a program to install and as a step of configuring.

set(prune_sources cache.c library.c main.c merged.c plan.c system.c toolkit.c
  ../../src/common/threads.c)
list(TRANSFORM prune_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(JOIN GPUSOLVE_ARCH_WITHOUT_GPU "," without_gpu)
set(prune_definitions BUILD_VERSION="${PROJECT_VERSION}" ARCH_WITHOUT_GPU="${without_gpu}")

add_executable(gpusolve_prune ${prune_sources})
set_target_properties(gpusolve_prune PROPERTIES OUTPUT_NAME gpusolve-prune)
target_compile_definitions(gpusolve_prune PRIVATE ${prune_definitions})
target_include_directories(gpusolve_prune PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(gpusolve_prune PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS gpusolve_prune DESTINATION bin)

# The plan decides what is linked and what `gpusolve info` says, so it is needed before any target
# is built.
function(gpusolve_compile_planner program)
  list(TRANSFORM prune_definitions REPLACE "^([A-Z_]+)=(.*)$" "#define \\1 \\2\n")
  list(JOIN prune_definitions "" definitions)
  file(WRITE ${program}.h "${definitions}")
  try_compile(compiled ${PROJECT_BINARY_DIR}/pruned/scratch SOURCES ${prune_sources}
              CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/src;${PROJECT_SOURCE_DIR}/tools;${PROJECT_BINARY_DIR}"
              COMPILE_DEFINITIONS -D_GNU_SOURCE -includepruned/planner.h
              LINK_LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} COPY_FILE ${program} OUTPUT_VARIABLE said)
  if(NOT compiled)
    message(FATAL_ERROR "gpusolve-prune did not compile:\n${said}")
  endif()
endfunction()

# Makes `library` link pruned copies of the archives that follow, in their order. `out_code` is the
# device code that they keep, with commas.
function(gpusolve_link_pruned library out_code toolkit targets)
  set(planner ${PROJECT_BINARY_DIR}/pruned/planner)
  gpusolve_compile_planner(${planner})
  set(command ${planner} --cuda ${toolkit} --arch ${targets})

  execute_process(COMMAND ${planner} --where OUTPUT_VARIABLE cache ERROR_VARIABLE said
                  RESULT_VARIABLE status OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(status EQUAL 0)
    execute_process(COMMAND test -w ${cache} RESULT_VARIABLE status)
  endif()
  if(NOT status EQUAL 0 AND "$ENV{GPUSOLVE_PRUNE_CACHE}" STREQUAL "")
    message(STATUS "${said}The usual cache cannot be written, so the build folder serves")
    set(cache ${PROJECT_BINARY_DIR}/pruned/cache)
    list(APPEND command --cache ${cache})
  endif()

  message(STATUS "Pruning for ${targets} in ${cache}")
  execute_process(COMMAND ${command} ${ARGN} OUTPUT_VARIABLE copies RESULT_VARIABLE status
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Pruning failed, for the reason above. --link slim and --link shared need "
                        "none.")
  endif()
  string(REPLACE "\n" ";" copies "${copies}")
  target_link_libraries(${library} INTERFACE ${copies})
  # So an emptied cache is filled again, and an updated toolkit is pruned again.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${copies} ${ARGN} ${prune_sources})

  execute_process(COMMAND ${command} --plan ${ARGN} OUTPUT_VARIABLE plan COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "\t[^\n]*" "" plan "${plan}")
  set(code "")
  foreach(kind sm compute)
    string(REGEX MATCHALL "${kind}_[0-9]+[af]?" names "${plan}")
    list(REMOVE_DUPLICATES names)
    list(SORT names COMPARE NATURAL)
    list(APPEND code ${names})
  endforeach()
  list(JOIN code "," code)
  set(${out_code} "${code}" PARENT_SCOPE)
endfunction()
