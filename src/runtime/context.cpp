#include <stoker/context.h>
#include <stoker/engine.h>

#include "plan/describe.h"
#include "runtime/context_state.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using runtime::ContextState;

void check_count(std::size_t count, std::span<const Binding> bindings, std::string_view kind) {
  if (count == bindings.size()) return;
  fail(ErrorCode::invalid_argument, "the number of {} pointers is {}, and must be {} ({})", kind, count,
       bindings.size(), runtime::names_text(bindings));
}

/// The room that a bare pointer has for an output that is sized by data.
std::int64_t room_for(const Binding& output) {
  const std::int64_t room = plan::dense_bytes(output.type, output.range.max);
  if (room == unbounded) {
    fail(ErrorCode::invalid_argument, "{} is sized by data and has no bound: let an IoBinding allocate it",
         runtime::binding_text(output));
  }
  return room;
}

void run(ContextState& context, InputPointers inputs, OutputPointers outputs, Stream stream,
         const InputShapes& shapes, std::vector<double>* times = nullptr) {
  const PlanInfo& info = context.engine()->info();
  check_count(inputs.size(), info.inputs(), "input");
  check_count(outputs.size(), info.outputs(), "output");
  const auto pointer_of = [&](const Binding& output) { return outputs[output.index - inputs.size()]; };

  context.set_shapes(shapes);
  for (int input = 0; input < inputs.size(); ++input) context.bind(input, inputs[input]);
  for (const Binding& output : info.outputs()) {
    if (!output.waits_for_size()) {
      context.bind(output.index, pointer_of(output));
    } else if (room_for(output) > 0) {
      context.reach(output.index, pointer_of(output));
    }
  }
  context.run(stream, times);
  for (const Binding& output : info.outputs()) {
    if (output.waits_for_size())
      context.copy_result(output.index, pointer_of(output), room_for(output), stream);
  }
}

runtime::Shapes evaluate(const ContextState& context, const InputShapes& given) {
  runtime::Shapes shapes(*context.engine());
  shapes.set(given);
  return shapes;
}

}  // namespace

const std::shared_ptr<ContextState>& Context::state() const {
  return runtime::require_state(state_, "context");
}

void Context::infer_async(InputPointers inputs, OutputPointers outputs, Stream stream,
                          const InputShapes& shapes) {
  ContextState& context = *state();
  const ContextState::Use use(context);
  context.begin(stream);
  run(context, inputs, outputs, stream, shapes);
}

void Context::infer(InputPointers inputs, OutputPointers outputs, Stream stream, const InputShapes& shapes) {
  ContextState& context = *state();
  const ContextState::Use use(context);
  context.begin(stream, "a run that waits");
  run(context, inputs, outputs, stream, shapes);
  context.wait(stream);
}

std::vector<double> Context::profile(InputPointers inputs, OutputPointers outputs, Stream stream,
                                     const InputShapes& shapes) {
  ContextState& context = *state();
  const ContextState::Use use(context);
  std::vector<double> times(context.engine()->info().steps.size());
  context.begin(stream, "a profile");
  run(context, inputs, outputs, stream, shapes, &times);
  context.wait(stream);
  return times;
}

std::vector<Shape> Context::output_shapes(const InputShapes& shapes) {
  const runtime::Shapes evaluated = evaluate(*state(), shapes);
  std::vector<Shape> result;
  for (const Binding& output : state()->engine()->info().outputs())
    result.push_back(evaluated.shape(output.index, plan::Known::from_shapes));
  return result;
}

std::vector<Shape> Context::last_output_shapes() {
  const ContextState::Use use(*state());
  if (!state()->has_results())
    fail(ErrorCode::invalid_argument, "the context's last call was not a run that ended well");
  std::vector<Shape> shapes;
  for (const Binding& output : state()->engine()->info().outputs())
    shapes.push_back(state()->result_shape(output.index));
  return shapes;
}

std::size_t Context::scratch_bytes(const InputShapes& shapes) {
  return state()->workspace().scratch_bytes(evaluate(*state(), shapes));
}

void Context::prepare(const InputShapes& shapes) {
  const ContextState::Use use(*state());
  state()->set_shapes(shapes);
  state()->prepare();
}

void Context::check() {
  const ContextState::Use use(*state());
  state()->check();
}

void Context::cancel() { state()->cancel(); }

void Context::trim() {
  const ContextState::Use use(*state());
  state()->trim();
}

Engine Context::engine() const { return Engine(state()->engine()); }

bool Context::is_async() const { return state()->engine()->info().is_async; }

}  // namespace stoker
