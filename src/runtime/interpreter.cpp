#include "runtime/interpreter.h"

#include <stoker/cancel_scope.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/nvtx.h"
#include "shape/operation.h"

namespace stoker::runtime {

using plan::Command;
using plan::items;

Interpreter::Interpreter(const EngineState& engine, Shapes& shapes, Workspace& workspace)
    : engine_(engine),
      device_(engine.device()),
      shapes_(shapes),
      workspace_(workspace),
      executor_(engine.backend().create_executor(workspace)),
      gathered_(shapes.symbols().size()) {}

void Interpreter::run(Stream stream, std::vector<double>* times) {
  const NvtxRange range("run");
  stream_ = stream;
  times_ = times;
  is_cancelled_.store(false, std::memory_order_relaxed);
  shapes_.start_run();
  for (const plan::Action* action : engine_.actions()) perform(*action);
}

void Interpreter::prepare() {
  shapes_.start_run();
  for (const plan::Action* action : engine_.actions()) {
    if (!prepare(*action)) return;
  }
}

bool Interpreter::prepare(const plan::Action& action) {
  if (const auto* run = action.command_as_Run()) {
    executor_->prepare(run->stretch(), frame());
    return true;
  }
  if (const auto* branch = action.command_as_If()) {
    for (const plan::Action* inner : taken_branch(*branch)) {
      if (!prepare(*inner)) return false;
    }
    return true;
  }
  if (const auto* check = action.command_as_Check()) return shapes_[check->condition()] != 0;
  return action.command_type() == Command::Copy;
}

void Interpreter::check() {
  if (const std::optional<std::uint32_t> message = executor_->take_failure()) {
    fail(ErrorCode::run_failed, "{}", plan::message_at(engine_.plan(), *message));
  }
}

const plan::Actions& Interpreter::taken_branch(const plan::If& branch) const {
  return items(shapes_[branch.condition()] != 0 ? branch.then_actions() : branch.else_actions());
}

void Interpreter::perform(const plan::Action& action) {
  switch (action.command_type()) {
    case Command::Run: return perform(*action.command_as_Run());
    case Command::Check: return perform(*action.command_as_Check());
    case Command::ReadSymbols: return perform(*action.command_as_ReadSymbols());
    case Command::SetSymbols: return perform(*action.command_as_SetSymbols());
    case Command::Allocate: return perform(*action.command_as_Allocate());
    case Command::Copy: return perform(*action.command_as_Copy());
    case Command::Append: return perform(*action.command_as_Append());
    case Command::While: return perform(*action.command_as_While());
    case Command::If:
      for (const plan::Action* inner : taken_branch(*action.command_as_If())) perform(*inner);
      return;
    case Command::NONE: return;
  }
}

void Interpreter::perform(const plan::Run& run) {
  if (times_) {
    profile(run.stretch());
  } else {
    executor_->run(run.stretch(), frame(), stream_);
  }
  if (!device_.gpu()) check();
}

void Interpreter::profile(std::uint32_t stretch) {
  std::size_t step = 0;
  for (std::uint32_t earlier = 0; earlier < stretch; ++earlier) {
    step += items(engine_.plan().stretches()->Get(earlier)->steps()).size();
  }
  for (const double time : executor_->profile(stretch, frame(), stream_)) times_->at(step++) += time;
}

void Interpreter::perform(const plan::Check& check) const {
  if (shapes_[check.condition()] == 0) {
    fail(ErrorCode::run_failed, "{}", plan::message_at(engine_.plan(), check.message()));
  }
}

void Interpreter::perform(const plan::ReadSymbols& read) {
  const auto& symbols = items(read.symbols());
  const auto bytes = static_cast<std::int64_t>(symbols.size() * sizeof(std::int64_t));
  if (!readback_) readback_ = device_.allocate_staging(gathered_.size() * sizeof(std::int64_t));
  device_.copy(readback_.get(), workspace_.checked(read.buffer(), bytes, shapes_), bytes, stream_);
  device_.wait(stream_);
  check();

  const std::span values(reinterpret_cast<const std::int64_t*>(readback_.get()), symbols.size());
  for (std::uint32_t i = 0; i < symbols.size(); ++i) {
    const plan::Symbol& symbol = *engine_.plan().symbols()->Get(symbols[i]);
    // The shape program has no room for the least int64, which models use to mean "from the very start".
    gathered_[i] = std::max(values[i], -shape::infinity);
    if (gathered_[i] < symbol.min() || gathered_[i] > symbol.max()) {
      fail(ErrorCode::run_failed, "the data gives {} for \"{}\", which is outside its range {}..{}",
           values[i], plan::text(symbol.name()), symbol.min(),
           symbol.max() == unbounded ? "" : std::to_string(symbol.max()));
    }
  }
  shapes_.assign(symbols, gathered_);
}

void Interpreter::perform(const plan::SetSymbols& set) {
  const auto& values = items(set.values());
  for (std::uint32_t i = 0; i < values.size(); ++i) gathered_[i] = shapes_[values[i]];
  shapes_.assign(items(set.symbols()), gathered_);
}

void Interpreter::perform(const plan::Allocate& allocate) {
  const auto& buffers = items(allocate.buffers());
  if (!allocate.are_shared() || buffers.size() == 0) {
    for (const std::uint32_t buffer : buffers) workspace_.place_pooled(buffer, bytes_of(buffer), 0, stream_);
    return;
  }
  std::int64_t most = 0;
  for (const std::uint32_t buffer : buffers) most = std::max(most, bytes_of(buffer));
  workspace_.place_pooled(buffers[0], most, 0, stream_);
  for (const std::uint32_t buffer : buffers) workspace_.place(buffer, workspace_[buffers[0]]);
}

void Interpreter::perform(const plan::Copy& copy) {
  const std::int64_t bytes = bytes_of(copy.source());
  device_.copy(workspace_.checked(copy.target(), bytes, shapes_),
               workspace_.checked(copy.source(), bytes, shapes_), bytes, stream_);
}

void Interpreter::perform(const plan::Append& append) {
  const std::int64_t bytes = bytes_of(append.source());
  const std::int64_t offset = shapes_[append.offset()];
  if (offset < 0) fail(ErrorCode::invalid_plan, "the plan is malformed: it appends before a buffer");
  workspace_.place_pooled(append.target(), shape::apply(shape::Operation::add, offset, bytes), offset,
                          stream_);
  const std::byte* source = workspace_.checked(append.source(), bytes, shapes_);
  device_.copy(workspace_[append.target()] + offset, source, bytes, stream_);
}

void Interpreter::perform(const plan::While& loop) {
  if (shapes_[loop.condition()] == 0) return;
  executor_->repeat([&] {
    if (is_cancelled_.load(std::memory_order_relaxed) || CancelScope::is_cancelled())
      fail(ErrorCode::cancelled, "the run was cancelled");
    for (const plan::Action* action : items(loop.body())) perform(*action);
    return shapes_[loop.condition()] != 0;
  });
}

}  // namespace stoker::runtime
