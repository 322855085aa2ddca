# gpusolve-mps runs as root, so it links nothing but the C library.

find_program(GPUSOLVE_MPS_CONTROL nvidia-cuda-mps-control PATHS /usr/local/nvidia/bin
             DOC "Where gpusolve-mps looks first for the MPS control program")
set(control "")
if(GPUSOLVE_MPS_CONTROL)
  set(control ${GPUSOLVE_MPS_CONTROL})
endif()

add_library(gpusolve_mps_parts STATIC
  cgroup.c config.c control.c daemons.c job.c logs.c neighbours.c pipe_dirs.c runtime.c status.c
  teardown.c
  doctor/doctor.c doctor/finding.c doctor/hooks.c doctor/slurm.c
  exec/container.c exec/exec.c exec/inherited_env.c exec/load.c exec/mapping.c exec/record.c
  exec/rootless.c exec/task.c exec/task_prolog.c
  hooks/account.c hooks/drain.c hooks/health.c hooks/last_run.c hooks/numbering.c hooks/policy.c
  hooks/stale_jobs.c hooks/start.c hooks/stop.c hooks/watchdog.c
  system/child.c system/files.c system/identity.c system/inventory.c system/message.c
  system/process.c system/programs.c system/ranges.c system/slurm.c system/slurm_conf.c system/smi.c
  system/text.c system/trust.c)
target_link_libraries(gpusolve_mps_parts PUBLIC gpusolve_common)
target_compile_definitions(gpusolve_mps_parts PRIVATE GPUSOLVE_MPS_CONTROL="${control}")
target_compile_options(gpusolve_mps_parts PUBLIC -fstack-protector-strong)
if(NOT GPUSOLVE_SANITIZE)
  target_compile_options(gpusolve_mps_parts PUBLIC
    "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()

add_executable(gpusolve_mps main.c)
set_target_properties(gpusolve_mps PROPERTIES OUTPUT_NAME gpusolve-mps
                                              INSTALL_RPATH_USE_LINK_PATH OFF INSTALL_RPATH "")
target_compile_definitions(gpusolve_mps PRIVATE GPUSOLVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpusolve_mps PRIVATE gpusolve_mps_parts)
target_link_options(gpusolve_mps PRIVATE -pie LINKER:-z,relro,-z,now)
