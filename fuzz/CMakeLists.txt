# libFuzzer targets. fuzz/run configures a build for them.

add_executable(fuzz_plan plan.cpp)
target_link_libraries(fuzz_plan PRIVATE stoker_runtime_objects)

add_executable(fuzz_onnx onnx.cpp)
target_link_libraries(fuzz_onnx PRIVATE stoker_runtime_objects stoker_compiler_objects)

add_executable(fuzz_npy npy.cpp ../cli/npy.cpp ../cli/text.cpp)
target_include_directories(fuzz_npy PRIVATE ../cli)
target_link_libraries(fuzz_npy PRIVATE stoker_runtime_objects)

foreach(target fuzz_plan fuzz_onnx fuzz_npy)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
endforeach()
