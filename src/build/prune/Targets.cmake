include(${CMAKE_CURRENT_LIST_DIR}/Plan.cmake)

# Makes `library` link pruned copies of the archives that follow, in their order. Each is a build
# step of its own, so they run in parallel.
function(gpusolve_link_pruned library nvprune targets known)
  gpusolve_prune_plan(kept "${targets}" "${known}")
  list(JOIN kept "," kept)
  set(folder ${PROJECT_BINARY_DIR}/pruned)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Run.cmake)
  # Rewritten only when the plan changes, which then prunes again.
  file(CONFIGURE OUTPUT ${folder}/plan CONTENT "${kept}\n")

  set(outputs "")
  foreach(archive IN LISTS ARGN)
    get_filename_component(name ${archive} NAME)
    # These hold host code alone.
    if(name MATCHES "lapack|metis|culibos")
      target_link_libraries(${library} INTERFACE ${archive})
      continue()
    endif()
    add_custom_command(
      OUTPUT ${folder}/${name}
      COMMAND ${CMAKE_COMMAND} -DNVPRUNE=${nvprune} -DKEEP=${kept} -DINPUT=${archive}
              -DOUTPUT=${folder}/${name} -P ${script}
      DEPENDS ${archive} ${script} ${folder}/plan
      COMMENT "Pruning ${name} to ${kept}"
      VERBATIM)
    list(APPEND outputs ${folder}/${name})
    target_link_libraries(${library} INTERFACE ${folder}/${name})
  endforeach()
  add_custom_target(gpusolve_prune DEPENDS ${outputs})
  add_dependencies(${library} gpusolve_prune)
endfunction()
