// A detector's loop: uint8 camera frames in, boxes out, all on a stream of the program's own.
//
//   python make_model.py squares.onnx && detector_loop squares.onnx [cpu|cuda]

#include <stoker/stoker.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <random>

namespace {

using stoker::DataType;

constexpr std::int64_t height = 96, width = 128, channels = 3;
constexpr int frame_count = 6;

/// The model takes planes of floats. Converting in front of it lets that fuse with its first step, and a
/// frame crosses to the GPU at a quarter of the size.
stoker::Engine build_for_frames(const char* path, stoker::Device device) {
  const auto model = stoker::Network::parse(path);
  stoker::Network net;
  const auto frame = net.add_input("frame", DataType::uint8, {1, height, width, channels});
  const auto results = net.call(model, {net.transpose(net.cast(frame, DataType::fp32) / 255, {0, 3, 1, 2})});
  net.add_output("boxes", results.at(0));
  net.add_output("scores", results.at(1));
  return stoker::build(net, {.device = device});
}

/// Stands in for a camera: noise, a square that moves right, and in odd frames a dimmer one that moves down.
void capture(int time, const stoker::Tensor& frame) {
  auto* const pixels = frame.data<std::uint8_t>();
  std::generate_n(pixels, frame.elements(),
                  [random = std::minstd_rand(time + 1)]() mutable { return random() % 32; });
  const auto draw = [&](int top, int left, std::uint8_t shade) {
    for (int row = top; row < top + 16; ++row)
      std::fill_n(pixels + (row * width + left) * channels, 16 * channels, shade);
  };
  draw(8, 12 * time, 255);
  if (time % 2 == 1) draw(32 + 8 * time, 100, 230);
}

void print(int time, const stoker::NamedTensors& outputs, stoker::Stream stream) {
  const std::vector<float> boxes = outputs["boxes"].to_vector<float>(stream);
  const std::vector<float> scores = outputs["scores"].to_vector<float>(stream);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    std::cout << "frame " << time << ": top " << boxes[4 * i] << ", left " << boxes[4 * i + 1] << ", score "
              << scores[i] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw std::runtime_error("usage: detector_loop MODEL.onnx [cpu|cuda]");
  const stoker::Device device = argc == 3 ? stoker::parse_device(argv[2]) : stoker::default_device();
  const stoker::Engine engine = build_for_frames(argv[1], device);
  stoker::Context context = engine.create_context();
  context.prepare();
  std::cout << "On " << to_string(device) << (engine.is_async() ? ", with no wait inside a run\n" : "\n");

  // Any cudaStream_t will do. This one saves linking the CUDA runtime.
  const stoker::OwnedStream stream(device);
  stoker::IoBinding io(context);
  // The number of boxes depends on the frame, so each output gets room for the most.
  for (const stoker::Binding& output : engine.outputs())
    io.bind_output(output.name, stoker::Tensor(output.type, output.range.max, device));

  const stoker::Shape shape = engine.inputs()[0].dims;
  const std::array frames{stoker::Tensor(DataType::uint8, shape), stoker::Tensor(DataType::uint8, shape)};
  capture(0, frames[0]);
  for (int time = 0; time < frame_count; ++time) {
    io.bind_input("frame", frames[time % 2]);
    io.run_async(stream);
    capture(time + 1, frames[(time + 1) % 2]);  // While the GPU works on this frame.
    stream.synchronize();
    context.check();
    print(time, io.outputs(), stream);
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
