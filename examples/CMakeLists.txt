# This folder builds with Stoker, and also by itself against an installed one.
if(NOT TARGET stoker::stoker)
  cmake_minimum_required(VERSION 4.4)
  project(stoker_examples LANGUAGES C CXX)
  find_package(stoker 0.1 REQUIRED)
endif()

foreach(source batch_range.cpp chain_engines.cpp detector/detector_loop.cpp torchscript/call_with_tuples.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stoker::stoker)
endforeach()

# A program that only runs plans needs only the runtime.
add_executable(read_digit digits/read_digit.c)
target_link_libraries(read_digit PRIVATE stoker::runtime)
