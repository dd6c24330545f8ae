// Calls a TorchScript model with tuples, and takes its result apart, with no LibTorch.
//
//   python make_window.py window.pt && call_with_tuples window.pt [cpu|cuda]

#include <stoker/stoker.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw std::runtime_error("usage: call_with_tuples MODEL.pt [cpu|cuda]");
  const stoker::Device device = argc == 3 ? stoker::parse_device(argv[2]) : stoker::default_device();
  const auto module = stoker::Module::load(argv[1], {.device = device});

  const stoker::Tensor picture(stoker::DataType::fp32, {6, 8});
  std::iota(picture.data<float>(), picture.data<float>() + picture.elements(), 0.0F);

  // A number that changes becomes a run-time value, so only the first two calls build.
  for (const int top : {0, 1, 2, 3}) {
    const stoker::Value result = module.forward({picture, stoker::tuple(top, 4), stoker::tuple(0.0, 32.0)});
    std::cout << "top " << top << ", " << result[1].as_int() << " rows below:";
    for (const float shade : result[0].as_tensor().to_vector<float>()) std::cout << ' ' << shade;
    std::cout << '\n';
  }
  std::cout << module.build_count() << " builds on " << to_string(module.device()) << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
