# Finds the CUDA toolkit and settles GPUSOLVE_LINK and GPUSOLVE_ARCH where they are "auto". Sets
# GPUSOLVE_CUDA, GPUSOLVE_CUDA_VERSION, GPUSOLVE_VENDOR (cuBLAS and cuSOLVER are linked) and
# GPUSOLVE_VENDOR_CODE (what they keep when pruned), and defines gpusolve_cuda_libraries.
#
# cudart is static and libcuda is never linked, so every flavour starts where there is no driver.

include(${CMAKE_CURRENT_LIST_DIR}/Architectures.cmake)
include(${PROJECT_SOURCE_DIR}/tools/prune/Targets.cmake)

# A search that is not cached, for a build folder may outlive a change of flags or of the toolkit.
# `out` is the first of `names` in the first of `folders` that has one, or empty.
function(gpusolve_first_file out names folders)
  set(${out} "" PARENT_SCOPE)
  foreach(folder IN LISTS folders)
    foreach(name IN LISTS names)
      if(EXISTS "${folder}/${name}")
        set(${out} "${folder}/${name}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

# A build folder keeps the compiler that it was first given.
function(gpusolve_tell_of_other_nvcc level nvcc)
  file(REAL_PATH "${CMAKE_CUDA_COMPILER}" earlier)
  file(REAL_PATH "${nvcc}" now)
  if(NOT earlier STREQUAL now)
    message(${level} "This build folder uses ${CMAKE_CUDA_COMPILER}; take a new one for ${nvcc}.")
  endif()
endfunction()

function(gpusolve_find_nvcc out)
  if(GPUSOLVE_CUDA_ROOT)
    gpusolve_first_file(nvcc nvcc "${GPUSOLVE_CUDA_ROOT}/bin")
    if(NOT nvcc)
      message(FATAL_ERROR "${GPUSOLVE_CUDA_ROOT} is not a CUDA toolkit: it has no bin/nvcc.")
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER)
    if(GPUSOLVE_CUDA_ROOT)
      gpusolve_tell_of_other_nvcc(FATAL_ERROR "${nvcc}")
    elseif(EXISTS "$ENV{CUDA_HOME}/bin/nvcc")
      gpusolve_tell_of_other_nvcc(WARNING "$ENV{CUDA_HOME}/bin/nvcc")
    endif()
    set(nvcc ${CMAKE_CUDA_COMPILER})
  elseif(NOT GPUSOLVE_CUDA_ROOT)
    set(roots $ENV{CUDA_HOME} $ENV{CUDA_PATH})
    list(TRANSFORM roots APPEND /bin)
    string(REPLACE ":" ";" path "$ENV{PATH}")
    gpusolve_first_file(nvcc nvcc "${roots};${path};/usr/local/cuda/bin")
  endif()
  set(${out} "${nvcc}" PARENT_SCOPE)
endfunction()

# The static math libraries in link order, and the names of those that `folder` lacks.
function(gpusolve_find_archives out out_missing folder)
  set(archives "")
  set(missing "")
  foreach(name cusolver_static cusolver_lapack_static cusolver_metis_static cublas_static
               cublasLt_static cusparse_static culibos)
    string(REPLACE cusolver_metis metis older_name ${name})
    gpusolve_first_file(archive "lib${name}.a;lib${older_name}.a" ${folder})
    if(archive)
      list(APPEND archives ${archive})
    elseif(NOT name MATCHES "lapack|metis") # cuSOLVER brings these two where it needs them
      list(APPEND missing lib${name}.a)
    endif()
  endforeach()
  set(${out} "${archives}" PARENT_SCOPE)
  set(${out_missing} "${missing}" PARENT_SCOPE)
endfunction()

function(gpusolve_link_shared library folder)
  foreach(name cusolver cublas)
    # NVIDIA's Python packages have only the numbered name.
    file(GLOB candidates ${folder}/lib${name}.so ${folder}/lib${name}.so.*)
    if(NOT candidates)
      message(FATAL_ERROR "${folder} has no lib${name}.so. Install the toolkit's math libraries, "
                          "name another toolkit with --cuda, or use --link none.")
    endif()
    list(GET candidates 0 shared)
    target_link_libraries(${library} INTERFACE ${shared})
  endforeach()
endfunction()

if(NOT GPUSOLVE_LINK MATCHES "^(auto|pruned|slim|shared|none)$")
  message(FATAL_ERROR "GPUSOLVE_LINK is '${GPUSOLVE_LINK}', not auto, pruned, slim, shared or none.")
endif()
set(GPUSOLVE_VENDOR OFF)
set(GPUSOLVE_VENDOR_CODE "")

if(NOT GPUSOLVE_LINK STREQUAL "none")
  gpusolve_find_nvcc(nvcc)
  # Whoever names an architecture wants CUDA, and must not get a CPU build quietly.
  if(NOT nvcc AND GPUSOLVE_LINK STREQUAL "auto" AND GPUSOLVE_ARCH STREQUAL "auto")
    set(GPUSOLVE_LINK none)
    message(STATUS "No CUDA toolkit was found, so --link is none: CPU only. --cuda names a toolkit")
  elseif(NOT nvcc)
    message(FATAL_ERROR "A GPU build needs a CUDA toolkit, and there is no nvcc in "
                        "CUDA_HOME, PATH or /usr/local/cuda. Name one with --cuda.")
  endif()
endif()

if(GPUSOLVE_LINK STREQUAL "none")
  if(NOT GPUSOLVE_CPU)
    message(FATAL_ERROR "--no-cpu without CUDA leaves no back end.")
  endif()
  set(GPUSOLVE_CUDA OFF)
  set(GPUSOLVE_ARCH "")
  set(GPUSOLVE_CUDA_VERSION "")
  return()
endif()
set(GPUSOLVE_CUDA ON)

execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE ".*release ([0-9]+\\.[0-9]+).*" "\\1" GPUSOLVE_CUDA_VERSION "${banner}")
if(GPUSOLVE_CUDA_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "${nvcc} is CUDA ${GPUSOLVE_CUDA_VERSION}, and gpusolve needs 12 or later. "
                      "Name another toolkit with --cuda, or use --link none.")
endif()

gpusolve_toolkit_architectures(known_architectures ${nvcc})
gpusolve_choose_architectures(architectures "${GPUSOLVE_ARCH}" "${known_architectures}")
list(JOIN architectures "," GPUSOLVE_ARCH)

set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler")
enable_language(CUDA)
# Named only now: CMake before 3.23 fails its own check of such a list against CUDA 12 and later.
set(CMAKE_CUDA_ARCHITECTURES ${architectures})
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^sm_(.+)$" "\\1-real")
# For tests: the code of an older card, assembled for the one at hand.
if(GPUSOLVE_AS_ARCH)
  string(REPLACE sm_ compute_ older_code ${GPUSOLVE_AS_ARCH})
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  string(APPEND CMAKE_CUDA_FLAGS " --generate-code=arch=${older_code},code=${GPUSOLVE_ARCH}")
endif()
# The runtime is named below, after the libraries that need it.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

# nvcc's own search paths hold for every layout: NVIDIA's, Debian's, conda-forge's and pip's. All
# libraries come from the runtime's folder, so two toolkits are never mixed and no stub is linked.
gpusolve_first_file(cudart libcudart_static.a "${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}")
if(NOT cudart)
  message(FATAL_ERROR "The toolkit of ${nvcc} has no libcudart_static.a.")
endif()
get_filename_component(cuda_library_dir ${cudart} DIRECTORY)
file(REAL_PATH ${cuda_library_dir} cuda_library_dir)

get_filename_component(cuda_program_dir ${nvcc} DIRECTORY)
get_filename_component(toolkit ${cuda_program_dir} DIRECTORY)
if(NOT EXISTS ${toolkit}/bin/nvprune)
  set(toolkit ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT})
endif()
gpusolve_find_archives(archives missing ${cuda_library_dir})
foreach(program cuobjdump nvprune)
  if(NOT EXISTS ${toolkit}/bin/${program})
    list(PREPEND missing ${program})
  endif()
endforeach()
list(JOIN missing ", " missing)

if(GPUSOLVE_LINK STREQUAL "auto" AND SKBUILD)
  set(GPUSOLVE_LINK slim) # a wheel must not need the toolkit
elseif(GPUSOLVE_LINK STREQUAL "auto" AND missing)
  set(GPUSOLVE_LINK shared)
  message(STATUS "The toolkit lacks ${missing}, so --link is shared: "
                 "${cuda_library_dir} must be on every node")
elseif(GPUSOLVE_LINK STREQUAL "auto")
  set(GPUSOLVE_LINK pruned)
elseif(GPUSOLVE_LINK STREQUAL "pruned" AND missing)
  message(FATAL_ERROR "--link pruned needs ${missing}, which the toolkit of ${nvcc} lacks. "
                      "Name a whole toolkit with --cuda, or use --link slim or shared.")
endif()

add_library(gpusolve_cuda_libraries INTERFACE)
target_include_directories(gpusolve_cuda_libraries SYSTEM
                           INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
if(GPUSOLVE_LINK STREQUAL "pruned")
  set(GPUSOLVE_VENDOR ON)
  gpusolve_link_pruned(gpusolve_cuda_libraries GPUSOLVE_VENDOR_CODE ${toolkit} ${GPUSOLVE_ARCH}
                       ${archives})
  # cuSOLVER carries LAPACK routines of its own. Exported, they would displace OpenBLAS's.
  list(TRANSFORM archives REPLACE ".*/" "" OUTPUT_VARIABLE archive_names)
  list(JOIN archive_names ":" archive_names)
  target_link_options(gpusolve_cuda_libraries INTERFACE -Wl,--exclude-libs=${archive_names})
elseif(GPUSOLVE_LINK STREQUAL "shared")
  set(GPUSOLVE_VENDOR ON)
  gpusolve_link_shared(gpusolve_cuda_libraries ${cuda_library_dir})
  if(NOT cuda_library_dir MATCHES "^/usr/lib(64|/${CMAKE_LIBRARY_ARCHITECTURE})?$")
    list(APPEND CMAKE_BUILD_RPATH ${cuda_library_dir})
    list(APPEND CMAKE_INSTALL_RPATH ${cuda_library_dir})
  endif()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/Standalone.cmake)
target_link_libraries(gpusolve_cuda_libraries
                      INTERFACE ${cudart} ${cxx_runtime} m rt Threads::Threads ${CMAKE_DL_LIBS})
