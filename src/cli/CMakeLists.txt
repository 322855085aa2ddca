# These two serve tools/bench too, so they leave the choice of library to the program.
add_library(gpusolve_cli_common STATIC common/failure.c common/options.c)
target_link_libraries(gpusolve_cli_common PUBLIC gpusolve_common)
add_library(gpusolve_cli_ranks STATIC)
target_link_libraries(gpusolve_cli_ranks PUBLIC gpusolve_cli_common)

# All that makes no call across ranks, which is what the unit tests link.
add_library(gpusolve_cli_parts STATIC
  common/memory.c common/output_lock.c common/path_conflicts.c common/progress.c common/signals.c
  common/threads.c common/worker.c
  gen/gen.c gen/generate.c
  selftest/cases.c selftest/promise.c selftest/residual.c selftest/selftest.c
  selftest/tasks.c
  solve/group.c solve/load_balance.c solve/narrowing.c solve/pipeline.c solve/problem.c
  solve/request.c solve/shapes.c solve/shared_matrix.c solve/report/tally.c
  solve/sweep/fingerprint.c solve/sweep/journal.c)
target_link_libraries(gpusolve_cli_parts PUBLIC gpusolve_cli_common gpusolve_io gpusolve_objects
                      Threads::Threads m)
# A fused multiply-add would make generated files depend on the machine.
set_source_files_properties(gen/generate.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_executable(gpusolve_cli
  bench.c info.c main.c openmp.c
  solve/node_memory.c solve/open_collective.c solve/plan.c solve/run.c solve/solve.c solve/stream.c
  solve/report/diagnostics.c solve/report/remedy.c solve/report/report.c solve/report/report_file.c
  solve/report/results.c solve/report/summary.c solve/sweep/parts.c)
set_target_properties(gpusolve_cli PROPERTIES OUTPUT_NAME gpusolve)
target_link_libraries(gpusolve_cli PRIVATE gpusolve_cli_ranks gpusolve_cli_parts)

if(GPUSOLVE_MPI)
  target_sources(gpusolve_cli_ranks PRIVATE common/ranks_mpi.c)
  target_link_libraries(gpusolve_cli_ranks PUBLIC MPI::MPI_C)
  target_sources(gpusolve_cli PRIVATE solve/distribute/distribute.c solve/distribute/tiles.c)
  target_link_libraries(gpusolve_cli PRIVATE gpusolve_comm_objects)
else()
  target_sources(gpusolve_cli_ranks PRIVATE common/ranks_alone.c)
endif()

install(TARGETS gpusolve_cli)
install(FILES completion.bash RENAME gpusolve
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
        FILES_MATCHING PATTERN "*.1")
