# What gpusolve and gpusolve-mps share. It needs only the C library.
add_library(gpusolve_common STATIC json.c launch.c)
