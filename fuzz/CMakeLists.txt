# libFuzzer targets. fuzz/run configures a build for them.

add_executable(fuzz_plan plan.cpp)
target_link_libraries(fuzz_plan PRIVATE stoker_runtime_objects)

foreach(format onnx pickle torchscript pt2)
  add_executable(fuzz_${format} ${format}.cpp)
  target_link_libraries(fuzz_${format} PRIVATE stoker_runtime_objects stoker_compiler_objects)
endforeach()

add_executable(fuzz_npy npy.cpp ../cli/npy.cpp ../cli/text.cpp)
target_include_directories(fuzz_npy PRIVATE ../cli)
target_link_libraries(fuzz_npy PRIVATE stoker_runtime_objects)

foreach(target fuzz_plan fuzz_onnx fuzz_pickle fuzz_torchscript fuzz_pt2 fuzz_npy)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
endforeach()
