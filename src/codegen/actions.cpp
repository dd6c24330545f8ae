#include "codegen/actions.h"

namespace stoker::codegen {

template <class Command>
Command& Actions::add() {
  plan::CommandUnion& command = list_.emplace_back(std::make_unique<plan::ActionT>())->command;
  command.Set(Command());
  return *static_cast<Command*>(command.value);
}

std::vector<std::uint32_t> Actions::symbol_indices(const Dims& symbols) {
  std::vector<std::uint32_t> indices;
  for (const Dim& symbol : symbols) indices.push_back(plan_.symbol(symbol));
  return indices;
}

void Actions::run(std::vector<Step> steps) {
  if (steps.empty()) return;
  PlanBuilder::AddedStretch stretch = plan_.add_stretch(std::move(steps));
  for (std::vector<BufferId>& group : stretch.pooled_groups)
    add<plan::AllocateT>() = {.buffers = std::move(group), .are_shared = true};
  add<plan::RunT>().stretch = stretch.index;
}

void Actions::check(const Dim& condition, const std::string& message) {
  if (plan_.is_known_at_start(condition) && condition.hint() == 0) plan_.rule_out_optimum();
  auto& command = add<plan::CheckT>();
  command.condition = plan_.expression(condition);
  command.message = plan_.message(message);
}

void Actions::read_symbols(const Dims& symbols, BufferId buffer) {
  auto& command = add<plan::ReadSymbolsT>();
  command.symbols = symbol_indices(symbols);
  command.buffer = buffer;
}

void Actions::set_symbols(const Dims& symbols, const Dims& values) {
  if (symbols.empty()) return;
  auto& command = add<plan::SetSymbolsT>();
  command.symbols = symbol_indices(symbols);
  command.values = plan_.expressions(values);
}

void Actions::allocate(std::vector<BufferId> buffers) {
  std::erase_if(buffers, [&](BufferId buffer) { return !plan_.is_pooled(buffer); });
  if (!buffers.empty()) add<plan::AllocateT>().buffers = std::move(buffers);
}

void Actions::copy(BufferId source, BufferId target) {
  auto& command = add<plan::CopyT>();
  command.source = source;
  command.target = target;
}

void Actions::append(BufferId source, BufferId target, const Dim& offset) {
  auto& command = add<plan::AppendT>();
  command.source = source;
  command.target = target;
  command.offset = plan_.expression(offset);
}

void Actions::choose(const Dim& condition, Actions then_actions, Actions else_actions) {
  auto& command = add<plan::IfT>();
  command.condition = plan_.expression(condition);
  command.then_actions = then_actions.take();
  command.else_actions = else_actions.take();
}

void Actions::repeat(const Dim& condition, Actions body) {
  auto& command = add<plan::WhileT>();
  command.condition = plan_.expression(condition);
  command.body = body.take();
}

}  // namespace stoker::codegen
