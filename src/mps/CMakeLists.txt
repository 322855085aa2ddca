# gpusolve-mps runs as root, so it links nothing but the C library.

find_program(GPUSOLVE_MPS_CONTROL nvidia-cuda-mps-control PATHS /usr/local/nvidia/bin
             DOC "Where gpusolve-mps looks first for the MPS control program")
set(control "")
if(GPUSOLVE_MPS_CONTROL)
  set(control ${GPUSOLVE_MPS_CONTROL})
endif()

add_library(gpusolve_mps_parts STATIC
  account.c cgroup.c child.c config.c control.c daemons.c doctor.c doctor_hooks.c doctor_slurm.c
  exec.c files.c finding.c health.c heritage.c hook.c inventory.c job.c layout.c logs.c mapping.c
  message.c neighbours.c numbering.c own.c policy.c process.c programs.c ranges.c runtime.c shell.c
  slurm_conf.c smi.c start.c status.c stop.c sweep.c task.c task_prolog.c teardown.c text.c
  trust.c)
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
