cmake_minimum_required(VERSION 3.25)
project(stoker VERSION 0.1.0 LANGUAGES C CXX)

option(STOKER_ONEDNN "Use oneDNN for the CPU's matmul and convolution" ON)
option(STOKER_TESTS "Build the tests" OFF)
# -DPython_EXECUTABLE=... builds the Python package too, for that interpreter.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)

include(cmake/Dependencies.cmake)
include(cmake/Generated.cmake)

# Sets `result` to the sources in the named folders of src/.
function(stoker_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

stoker_sources(runtime_sources base shape scalar cuda plan cpu runtime)
add_library(stoker_runtime_objects OBJECT ${runtime_sources})
add_dependencies(stoker_runtime_objects stoker_schema)
target_include_directories(stoker_runtime_objects PUBLIC include src ${STOKER_GENERATED_DIR})
target_link_libraries(stoker_runtime_objects PUBLIC stoker_dependencies)

stoker_sources(compiler_sources ir eval ops import passes codegen compile)
add_library(stoker_compiler_objects OBJECT ${compiler_sources} ${STOKER_EMBEDDED_KERNELS})
target_link_libraries(stoker_compiler_objects PUBLIC stoker_runtime_objects)

# A program links one of the two: libstoker is the runtime plus the compiler.
add_library(stoker_runtime SHARED)
target_link_libraries(stoker_runtime PRIVATE stoker_runtime_objects)
add_library(stoker SHARED)
target_link_libraries(stoker PRIVATE stoker_runtime_objects stoker_compiler_objects)
foreach(library stoker_runtime stoker)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} INTERFACE cxx_std_20)
endforeach()
add_library(stoker::runtime ALIAS stoker_runtime)
add_library(stoker::stoker ALIAS stoker)

set_property(SOURCE src/codegen/cuda/nvrtc.cpp
  PROPERTY COMPILE_DEFINITIONS STOKER_NVRTC_PATH="${STOKER_NVRTC_LIBRARY}")

if(Python_EXECUTABLE)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()
if(STOKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
