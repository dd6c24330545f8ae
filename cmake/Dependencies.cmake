# Everything that the libraries use, gathered in the target `stoker_dependencies`.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_program(FLATC flatc REQUIRED)

if(Python_EXECUTABLE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()

# NVIDIA's libraries are opened at first use, not linked. NVRTC and the headers come from a CUDA 13 toolkit,
# or else from NVIDIA's wheels.
set(wheel_folders ${Python_SITEARCH} ${CMAKE_PREFIX_PATH})
list(TRANSFORM wheel_folders APPEND /nvidia/cu13)
find_library(STOKER_NVRTC_LIBRARY libnvrtc.so.13 REQUIRED NO_DEFAULT_PATH
  HINTS ENV CUDA_HOME /usr/local/cuda ${wheel_folders} PATH_SUFFIXES lib64 lib)
cmake_path(GET STOKER_NVRTC_LIBRARY PARENT_PATH STOKER_CUDA_LIBRARY_DIR)
list(APPEND CMAKE_BUILD_RPATH ${STOKER_CUDA_LIBRARY_DIR})
find_path(STOKER_CUDA_INCLUDE_DIR cuda.h REQUIRED NO_DEFAULT_PATH HINTS ${STOKER_CUDA_LIBRARY_DIR}/../include)

add_library(stoker_dependencies INTERFACE)
target_include_directories(stoker_dependencies SYSTEM INTERFACE ${STOKER_CUDA_INCLUDE_DIR})
target_link_libraries(stoker_dependencies
  INTERFACE Threads::Threads OpenMP::OpenMP_CXX fmt::fmt hwy::hwy ${CMAKE_DL_LIBS})

if(STOKER_ONEDNN)
  # Debian's CMake package for oneDNN demands OpenCL, which Stoker does not use.
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  target_link_libraries(stoker_dependencies INTERFACE ${DNNL_LIBRARY})
endif()
