foreach(topic list mtx npy number output reader round_trip text)
  add_executable(test_io_${topic} test_${topic}.c support.c)
  target_link_libraries(test_io_${topic} PRIVATE gpusolve_io cmocka ZLIB::ZLIB Threads::Threads m)
  add_test(NAME io_${topic} COMMAND test_io_${topic})
endforeach()

# Lets the test act as a file system without O_TMPFILE.
target_link_options(test_io_output PRIVATE LINKER:--wrap=open LINKER:--wrap=open64)
