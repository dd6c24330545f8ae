// One plan for batches of 1 to 32, run on a stream of the program's own, with new buffers for every call.
//
//   batch_range MODEL.onnx PRECISION TOLERANCE [INPUTS.bin EXPECTED.bin]
//
// The model has one fp32 input and one fp32 output, both with a dynamic batch. The files hold 32 samples of
// each as raw floats. Without them the inputs are random, and an fp32 engine on the CPU is the reference.

#include <stoker/stoker.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr std::int64_t largest_batch = 32;

stoker::Shape with_batch(stoker::Shape shape, std::int64_t batch) {
  shape.at(0) = batch;
  return shape;
}

stoker::Engine build_for_range(const std::string& model, stoker::Precision precision) {
  const auto network = stoker::Network::parse(model);
  const std::string name = network.input_names().at(0);
  const stoker::Shape shape = network.input(name).shape();
  const stoker::ShapeRange range(with_batch(shape, 1), with_batch(shape, 8),
                                 with_batch(shape, largest_batch));
  return stoker::build(network, {.precision = precision, .shapes = {{name, range}}});
}

stoker::Tensor allocate(const stoker::Binding& binding, std::int64_t batch, stoker::Device device) {
  return {stoker::DataType::fp32, with_batch(binding.dims, batch), device};
}

/// A view of `count` samples of a host tensor.
stoker::Tensor samples(const stoker::Tensor& all, std::int64_t first, std::int64_t count) {
  return stoker::Tensor::borrow(all.data<float>() + first * all.strides()[0], all.type(),
                                with_batch(all.shape(), count));
}

stoker::Tensor read_samples(const stoker::Binding& binding, const std::string& path) {
  stoker::Tensor tensor = allocate(binding, largest_batch, stoker::cpu());
  if (stoker::FileReader(path).read(tensor.data(), tensor.bytes()) != tensor.bytes()) {
    throw std::runtime_error(path + " holds fewer than 32 samples");
  }
  return tensor;
}

stoker::Tensor random_samples(const stoker::Binding& binding) {
  stoker::Tensor tensor = allocate(binding, largest_batch, stoker::cpu());
  std::mt19937 random;
  std::normal_distribution<float> normal;
  std::generate_n(tensor.data<float>(), tensor.elements(), [&] { return normal(random); });
  return tensor;
}

double relative_error(const stoker::Tensor& actual, const stoker::Tensor& expected) {
  const std::vector<float> values = actual.to_vector<float>();
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    difference += std::pow(values[i] - expected.data<float>()[i], 2);
    size += std::pow(expected.data<float>()[i], 2);
  }
  return std::sqrt(difference / size);
}

struct Call {
  std::int64_t batch;
  stoker::Tensor input, output, expected;
};

bool run_batches(const stoker::Engine& engine, const stoker::Tensor& inputs, const stoker::Tensor& expected,
                 double tolerance) {
  std::vector<Call> calls;
  for (const std::int64_t batch : {1, 5, 8, 32, 8, 5, 1}) {
    const std::int64_t first = std::min(std::ssize(calls), largest_batch - batch);
    calls.push_back({batch, samples(inputs, first, batch).to(engine.device()),
                     allocate(engine.outputs()[0], batch, engine.device()), samples(expected, first, batch)});
  }

  // Any cudaStream_t and any device pointers will do. These helpers save linking the CUDA runtime.
  const stoker::OwnedStream stream(engine.device());
  stoker::Context context = engine.create_context();
  for (const Call& call : calls)
    context.infer_async({call.input.data()}, {call.output.data()}, stream, call.batch);
  stream.synchronize();
  context.check();

  bool are_right = true;
  for (const Call& call : calls) {
    const double error = relative_error(call.output, call.expected);
    std::cout << "batch " << call.batch << " on " << to_string(engine.device()) << ": relative error "
              << error << '\n';
    are_right = are_right && error <= tolerance;
  }
  return are_right;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 3 && arguments.size() != 5) {
    throw std::runtime_error("usage: batch_range MODEL.onnx PRECISION TOLERANCE [INPUTS.bin EXPECTED.bin]");
  }
  const std::string& model = arguments[0];
  const std::vector<std::byte> plan =
      build_for_range(model, stoker::parse_precision(arguments[1])).serialize();
  const auto engine = stoker::Engine::load(plan);

  const bool has_files = arguments.size() == 5;
  const stoker::Tensor inputs =
      has_files ? read_samples(engine.inputs()[0], arguments[3]) : random_samples(engine.inputs()[0]);
  const stoker::Tensor expected =
      has_files ? read_samples(engine.outputs()[0], arguments[4])
                : stoker::Module::load(model, {.device = stoker::cpu()}).forward({inputs});
  if (!run_batches(engine, inputs, expected, std::stod(arguments[2])))
    throw std::runtime_error("results differ");
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
