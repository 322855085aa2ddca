find_package(ZLIB REQUIRED)

add_library(gpusolve_io STATIC
  descriptor.c element.c error.c foreign.c lines.c list.c mtx_read.c mtx_write.c npy_header.c npy_read.c
  npy_write.c number.c output.c path.c reader.c shape.c sink.c source.c text_fields.c text_layout.c
  text_read.c text_write.c writer.c)
target_link_libraries(gpusolve_io PUBLIC gpusolve_objects PRIVATE ZLIB::ZLIB Threads::Threads m)
