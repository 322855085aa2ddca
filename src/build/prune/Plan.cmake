# The device code that a vendor library must keep to serve `targets`. A pure function.
#
# A GPU also runs code built for earlier minor versions of its major, and the libraries count on
# it: cuBLAS has many kernels for sm_80 that it lacks for sm_86. From sm_90 on, some kernels exist
# only as the `a` variant, which runs on that one architecture. `known` is the toolkit's list.
function(gpusolve_prune_plan out targets known)
  set(kept "")
  foreach(target IN LISTS targets)
    string(REPLACE "sm_" "" number ${target})
    math(EXPR first "${number} / 10 * 10")
    foreach(earlier RANGE ${first} ${number})
      if("sm_${earlier}" IN_LIST known)
        list(APPEND kept sm_${earlier})
      endif()
    endforeach()
    if(number GREATER_EQUAL 90)
      list(APPEND kept ${target}a)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES kept)
  list(SORT kept COMPARE NATURAL)
  set(${out} ${kept} PARENT_SCOPE)
endfunction()
