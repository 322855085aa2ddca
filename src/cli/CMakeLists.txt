add_library(gpusolve_cli_common STATIC failure.c options.c)
target_link_libraries(gpusolve_cli_common PUBLIC gpusolve_common gpusolve_objects)

include(bench.cmake)

# All that needs no team of ranks, which is what the unit tests link.
add_library(gpusolve_cli_parts STATIC
  claim.c clash.c ending.c fingerprint.c gen.c generate.c geometry.c group.c journal.c memory.c
  narrow.c pipeline.c problem.c progress.c promise.c request.c residual.c selftest.c share.c sweep.c
  tally.c threads.c worker.c)
target_link_libraries(gpusolve_cli_parts PUBLIC gpusolve_cli_common gpusolve_io Threads::Threads m)
# A fused multiply-add would make generated files depend on the machine.
set_source_files_properties(generate.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_executable(gpusolve_cli
  diagnostics.c info.c main.c node_memory.c openmp.c parts.c plan.c report.c report_file.c results.c
  run.c solve.c stream.c summary.c together.c)
set_target_properties(gpusolve_cli PROPERTIES OUTPUT_NAME gpusolve)
target_link_libraries(gpusolve_cli PRIVATE gpusolve_bench gpusolve_cli_parts)

if(GPUSOLVE_MPI)
  target_sources(gpusolve_cli PRIVATE distribute.c team_mpi.c)
  target_link_libraries(gpusolve_cli PRIVATE gpusolve_comm_objects)
else()
  target_sources(gpusolve_cli PRIVATE team_alone.c)
endif()

install(TARGETS gpusolve_cli)
install(FILES completion.bash RENAME gpusolve
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
        FILES_MATCHING PATTERN "*.1")
