#include "cpu/epilogue.h"

#include <algorithm>

namespace stoker::kernels {
namespace {

using scalar::Opcode;
using scalar::Program;

// The one instruction that reads `value`, if there is only one and it reads it once. Otherwise -1.
int only_user(const Program& program, int value) {
  int user = -1;
  Index uses = 0;
  for (int i = program.first_instruction(); i < program.size(); ++i) {
    const Index count = std::ranges::count(program.instruction(i)->operands(), value);
    if (count > 0) user = i;
    uses += count;
  }
  return uses == 1 ? user : -1;
}

}  // namespace

Epilogue::Epilogue(const Layout& result, const std::optional<Function>& function, bool can_finish)
    : result_stride_(result.row_stride().value_or(0)) {
  if (!function) return;
  Program program = function->program;
  int finished = 0;
  while (can_finish) {
    const int user = only_user(program, finished);
    if (user < 0) break;
    const scalar::Instruction& instruction = *program.instruction(user);
    if (!absorb(*function, instruction, instruction.slots[instruction.slots[0] == finished ? 1 : 0])) break;
    finished = user;
  }
  if (finished == program.size() - 1) return;

  for (scalar::Instruction& instruction : program.instructions)
    std::ranges::replace(instruction.slots, finished, 0);
  std::vector<Layout> layouts = function->inputs;
  layouts.push_back(result);
  rest_.emplace(program, std::move(layouts));
}

bool Epilogue::absorb(const Function& function, const scalar::Instruction& instruction, int other) {
  if (instruction.opcode == Opcode::add) {
    if (clamp_.has_low || clamp_.has_high || residual_ >= 0 || other == 0 ||
        other >= function.program.first_literal())
      return false;
    const std::optional<Index> stride = function.inputs[other].row_stride();
    if (!stride || !function.inputs[other].is_packed()) return false;
    (*stride == 0 && bias_ < 0 ? bias_ : residual_) = other;
    residual_stride_ = *stride;
    return true;
  }

  if (instruction.opcode != Opcode::min && instruction.opcode != Opcode::max) return false;
  const std::optional<float> limit = function.program.number(other);
  const bool is_low = instruction.opcode == Opcode::max;
  if (!limit || clamp_.has_high || (is_low && clamp_.has_low)) return false;
  (is_low ? clamp_.has_low : clamp_.has_high) = true;
  (is_low ? clamp_.low : clamp_.high) = *limit;
  return true;
}

Output Epilogue::output(const Call& call) const {
  Output output{.tile = {call.result, result_stride_}, .finish = clamp_};
  if (bias_ >= 0) output.finish.bias = call.arguments[bias_];
  if (residual_ >= 0) output.finish.residual = {call.arguments[residual_], residual_stride_};
  return output;
}

void Epilogue::run(const Call& call, const Region& region) const {
  if (rest_) rest_->run(call.result, call.arguments, region);
}

}  // namespace stoker::kernels
