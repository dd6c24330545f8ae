// Two engines on one stream. The first one's output is the second one's input, so it never leaves the GPU,
// and the host waits only once.
//
//   chain_engines digits/digits.onnx digits/seven.npy [cpu|cuda]

#include <stoker/stoker.h>

#include <algorithm>
#include <array>
#include <iostream>

namespace {

using stoker::DataType;

constexpr std::int64_t side = 8, zoom = 32, scan_side = side * zoom;

/// From a large scan, with dark ink of 0 to 255, to the 8 by 8 counts of 0 to 16 that the classifier takes.
stoker::Engine build_shrinker(stoker::Device device) {
  stoker::Network net;
  const auto scan = net.add_input("scan", DataType::uint8, {1, 1, scan_side, scan_side});
  const auto paper = net.average_pool(net.cast(scan, DataType::fp32), {zoom, zoom});
  net.add_output("pixels", net.cast((-paper + 255) * (16.0 / 255) + 0.5, DataType::uint8));
  return stoker::build(net, {.device = device});
}

/// Stands in for a scanner, by enlarging the digit at the end of a .npy file.
stoker::Tensor make_scan(const char* path) {
  std::array<std::uint8_t, side * side> ink{};
  stoker::FileReader file(path);
  file.seek(-std::ssize(ink), stoker::Reader::Origin::end);
  file.read(ink.data(), ink.size());

  stoker::Tensor scan(DataType::uint8, {1, 1, scan_side, scan_side});
  for (std::int64_t i = 0; i < scan.elements(); ++i)
    scan.data<std::uint8_t>()[i] = 255 - ink[i / scan_side / zoom * side + i % scan_side / zoom] * 255 / 16;
  return scan;
}

stoker::Tensor room_for_output(stoker::Context& context) {
  const stoker::Engine engine = context.engine();
  return {engine.outputs()[0].type, context.output_shapes()[0], engine.device()};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) throw std::runtime_error("usage: chain_engines digits.onnx DIGIT.npy [cpu|cuda]");
  const stoker::Device device = argc == 4 ? stoker::parse_device(argv[3]) : stoker::default_device();
  stoker::Context shrinker = build_shrinker(device).create_context();
  stoker::Context classifier =
      stoker::build(argv[1], {.device = device, .shapes = {{"pixels", {1, 1, side, side}}}}).create_context();

  const stoker::OwnedStream stream(device);
  const stoker::Tensor scan = make_scan(argv[2]).to(device, stream);
  const stoker::Tensor pixels = room_for_output(shrinker);
  const stoker::Tensor probabilities = room_for_output(classifier);

  shrinker.infer_async({scan.data()}, {pixels.data()}, stream);
  classifier.infer_async({pixels.data()}, {probabilities.data()}, stream);
  const std::vector<float> result = probabilities.to_vector<float>(stream);  // The one wait.
  shrinker.check();
  classifier.check();
  std::cout << "Stoker on " << to_string(device) << " reads a "
            << std::ranges::max_element(result) - result.begin() << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
