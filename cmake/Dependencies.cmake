# Everything that the libraries use, gathered in the target `stoker_dependencies`.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_program(FLATC flatc REQUIRED)

# Only NVIDIA's headers are needed to build: its libraries are opened at first use.
find_path(STOKER_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include REQUIRED)

add_library(stoker_dependencies INTERFACE)
target_include_directories(stoker_dependencies SYSTEM INTERFACE ${STOKER_CUDA_INCLUDE_DIR})
target_link_libraries(stoker_dependencies
  INTERFACE Threads::Threads OpenMP::OpenMP_CXX fmt::fmt hwy::hwy ${CMAKE_DL_LIBS})

if(STOKER_ONEDNN)
  # Debian's CMake package for oneDNN demands OpenCL, which Stoker does not use.
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  target_link_libraries(stoker_dependencies INTERFACE ${DNNL_LIBRARY})
endif()
