foreach(topic absent list mtx npy number octave output reader round_trip text)
  add_executable(test_io_${topic} test_${topic}.c support.c)
  target_link_libraries(test_io_${topic} PRIVATE gpusolve_io cmocka ZLIB::ZLIB Threads::Threads m)
  add_test(NAME io_${topic} COMMAND test_io_${topic})
endforeach()

# Lets the test act as a file system without O_TMPFILE.
target_link_options(test_io_output PRIVATE LINKER:--wrap=open LINKER:--wrap=open64)

# Takes the place of the library's own table.
target_sources(test_io_absent PRIVATE ${PROJECT_SOURCE_DIR}/src/io/formats/table.c)

# The round trip covers the optional formats that were built.
get_target_property(formats gpusolve_io GPUSOLVE_FORMATS)
foreach(format IN LISTS formats)
  if(format)
    target_compile_definitions(test_io_round_trip PRIVATE HAS_${format})
  endif()
endforeach()
