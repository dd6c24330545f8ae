find_package(GTest REQUIRED)

# The tests link the objects themselves, so that they reach what the libraries do not export.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(stoker_tests ${sources})
set_target_properties(stoker_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(stoker_tests PRIVATE .)
target_compile_options(stoker_tests PRIVATE -O0)
set_property(SOURCE support/manual.cpp PROPERTY COMPILE_DEFINITIONS STOKER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stoker_tests PRIVATE stoker_runtime_objects stoker_compiler_objects GTest::gmock_main)
add_test(NAME stoker_tests COMMAND stoker_tests)

# Only clang can link the fuzz targets. Compiling them here keeps them building, and within clang-tidy's sight.
file(GLOB fuzz_sources CONFIGURE_DEPENDS ../fuzz/*.cpp)
add_library(stoker_fuzz_objects OBJECT ${fuzz_sources})
target_include_directories(stoker_fuzz_objects PRIVATE ../cli)
target_link_libraries(stoker_fuzz_objects PRIVATE stoker_runtime_objects)

add_library(nvtx_tool MODULE runtime/nvtx_tool.c)
set_target_properties(nvtx_tool PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(nvtx_tool SYSTEM PRIVATE ${STOKER_CUDA_INCLUDE_DIR})
target_compile_options(nvtx_tool PRIVATE -Wno-cast-function-type)
