# Which GPU architectures to build for. `known` is always the toolkit's list: sm_75;sm_80;...

set(GPUSOLVE_ARCH_WITHOUT_GPU sm_80 sm_90)

function(gpusolve_toolkit_architectures out nvcc)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "sm_[0-9]+" known "${listing}")
  list(REMOVE_DUPLICATES known)
  list(SORT known COMPARE NATURAL)
  set(${out} ${known} PARENT_SCOPE)
endfunction()

# Those of this machine's GPUs; empty if it has none.
function(gpusolve_present_architectures out)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listing RESULT_VARIABLE status ERROR_QUIET)
  set(present "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${listing}")
    list(TRANSFORM present REPLACE "([0-9]+)\\.([0-9])" "sm_\\1\\2")
  endif()
  set(${out} "${present}" PARENT_SCOPE)
endfunction()

# Turns "auto" or "sm_90,sm_80" into a sorted list without repeats.
function(gpusolve_choose_architectures out request known)
  string(REPLACE "," ";" chosen "${request}")
  if(request STREQUAL "auto")
    gpusolve_present_architectures(chosen)
    if(NOT chosen)
      set(chosen ${GPUSOLVE_ARCH_WITHOUT_GPU})
      message(STATUS "No GPU here, so building for the default architectures; --arch names others")
    endif()
  endif()
  list(JOIN known ", " known_text)
  if(chosen STREQUAL "")
    message(FATAL_ERROR "No GPU architecture was named. This toolkit has ${known_text}.")
  endif()
  foreach(architecture IN LISTS chosen)
    if(NOT architecture IN_LIST known)
      message(FATAL_ERROR "This toolkit has no architecture '${architecture}'. It has "
                          "${known_text}. Name one with --arch, or another toolkit with --cuda.")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  list(SORT chosen COMPARE NATURAL)
  set(${out} ${chosen} PARENT_SCOPE)
endfunction()
