# Prunes one archive:
#   cmake -DNVPRUNE=PROGRAM -DKEEP=sm_90,sm_90a -DINPUT=FILE -DOUTPUT=FILE -P Run.cmake
# OUTPUT appears only on success, so a failed or interrupted run is never taken as up to date.
cmake_minimum_required(VERSION 3.20)

string(REPLACE "," ";" options ${KEEP})
list(TRANSFORM options REPLACE "^sm_(.+)$" "-gencode;arch=compute_\\1,code=sm_\\1")
get_filename_component(name ${INPUT} NAME)
set(partial ${OUTPUT}.partial.a)

execute_process(COMMAND ${NVPRUNE} ${options} ${INPUT} -o ${partial}
                RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE said)
if(NOT status EQUAL 0)
  file(REMOVE ${partial})
  message(FATAL_ERROR "nvprune failed on ${INPUT} (${status}): ${said}")
endif()
# To nvprune this is only a warning.
if(said MATCHES "stripped out all device code")
  file(REMOVE ${partial})
  message(FATAL_ERROR "${name} has no device code for ${KEEP}. Choose another --arch or --cuda.")
endif()
file(RENAME ${partial} ${OUTPUT})

file(SIZE ${INPUT} before)
file(SIZE ${OUTPUT} after)
math(EXPR before "${before} / 1000000")
math(EXPR after "${after} / 1000000")
message(STATUS "${said}${name}: ${before} MB, pruned to ${after} MB")
