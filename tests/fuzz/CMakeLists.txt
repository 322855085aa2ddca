# tests/fuzz/run builds the fuzzers. This only compiles them, for the warnings and clang-tidy.
add_library(gpusolve_fuzz_targets OBJECT harness.c fuzz_mtx.c fuzz_npy.c fuzz_text.c)
target_link_libraries(gpusolve_fuzz_targets PRIVATE ZLIB::ZLIB)
