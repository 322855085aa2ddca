# The library, its package files, the examples and the job scripts. No installed file names the
# prefix, so the tree can be moved. install.sh adds the modulefile.

include(CMakePackageConfigHelpers)

install(TARGETS gpusolve LIBRARY DESTINATION lib)
install(FILES src/include/gpusolve.h src/include/gpusolve_types.h DESTINATION include)

configure_file(cmake/gpusolve.pc.in gpusolve.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpusolve.pc DESTINATION lib/pkgconfig)

file(GENERATE OUTPUT package/gpusolveConfig.cmake INPUT cmake/gpusolveConfig.cmake.in)
write_basic_package_version_file(package/gpusolveConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/gpusolve)

# Named by pattern, so that what a user builds or solves in these folders is not installed.
file(GLOB examples CONFIGURE_DEPENDS docs/examples/*.c docs/examples/*.f90 docs/examples/bridge*
     docs/examples/CMakeLists.txt docs/examples/README.md)
install(FILES ${examples} DESTINATION share/gpusolve/examples)
file(GLOB jobscripts CONFIGURE_DEPENDS jobscripts/*.sbatch)
install(FILES ${jobscripts} DESTINATION share/gpusolve/jobscripts)
install(PROGRAMS jobscripts/launch.sh DESTINATION share/gpusolve/jobscripts)
file(GLOB manual CONFIGURE_DEPENDS docs/*.md docs/*.svg)
install(FILES LICENSE ${manual} DESTINATION share/doc/gpusolve)

# What "auto" came to, for install.sh.
file(CONFIGURE OUTPUT flavour CONTENT "${GPUSOLVE_LINK} ${GPUSOLVE_ARCH} ${GPUSOLVE_CUDA_VERSION}\n")
