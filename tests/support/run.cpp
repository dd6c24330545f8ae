#include "support/run.h"

#include <gtest/gtest.h>
#include <stoker/io_binding.h>

#include "compile/compile.h"
#include "compile/interface.h"
#include "runtime/from_image.h"
#include "support/tensors.h"

namespace stoker::test {

Engine build_graph(const ir::Graph& graph, const BuildOptions& options) {
  const ir::GraphPtr final = with_interface(graph, compile::Interface(graph), options);
  return runtime::engine_from_image(compile::compile(*final, options),
                                    options.gpu.empty() ? options.device : std::nullopt);
}

std::vector<Tensor> run(const Engine& engine, const std::vector<Tensor>& inputs) {
  Context context = engine.create_context();
  IoBinding io(context);
  std::vector<GuardedTensor> buffers;
  std::vector<Shape> shapes;
  for (const Binding& input : engine.inputs()) {
    io.bind_input(input.name, buffers.emplace_back(inputs.at(input.index), engine.device()).tensor());
    shapes.push_back(inputs[input.index].shape());
  }
  const std::vector<Shape> output_shapes = context.output_shapes(shapes);
  for (const Binding& output : engine.outputs()) {
    if (output.is_sized_by_data) continue;
    const Shape& shape = output_shapes[output.index - shapes.size()];
    io.bind_output(output.name, buffers.emplace_back(output.type, shape, engine.device()).tensor());
  }
  io.run();

  for (const GuardedTensor& buffer : buffers)
    EXPECT_TRUE(buffer.is_intact()) << "the run wrote around a buffer";
  for (std::size_t i = 0; i < shapes.size(); ++i)
    EXPECT_TRUE(same_bits(buffers[i].tensor(), inputs[i])) << "the run wrote to input " << i;
  std::vector<Tensor> outputs;
  for (const auto& [name, tensor] : io.outputs()) outputs.push_back(tensor.to(cpu()));
  return outputs;
}

}  // namespace stoker::test
