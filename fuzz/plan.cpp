// Loads a plan with its checksums made right, and takes it as far as it goes without running its steps.

#include <stoker/engine.h>

#include <algorithm>

#include "plan/file.h"
#include "plan/validate.h"
#include "target.h"

namespace {

constexpr std::size_t max_bytes = 1 << 20;

std::vector<std::byte> file_around(const stoker::Bytes& description) {
  const std::uint64_t weight_bytes = stoker::plan::validate(description.view(), max_bytes).weight_bytes();
  static const stoker::Bytes code = stoker::Bytes::copy_of(std::vector<std::byte>(1 << 16));
  std::vector<std::byte> file;
  stoker::plan::write_plan(
      description, code, std::min<std::uint64_t>(weight_bytes, max_bytes),
      [](std::uint64_t, std::span<std::byte>) {},
      [&](std::span<const std::byte> piece) { file.append_range(piece); });
  return file;
}

}  // namespace

void fuzz(std::span<const std::byte> bytes) {
  try {
    stoker::Engine::inspect(bytes);
  } catch (const stoker::Error&) {
    // As good as all inputs stop at a checksum here.
  }

  const auto description = bytes.subspan(std::min(bytes.size(), sizeof(stoker::plan::Prelude)));
  const std::vector<std::byte> file = file_around(stoker::Bytes::copy_of(description));
  const stoker::PlanInfo info = stoker::Engine::inspect(file);
  std::vector<stoker::Shape> shapes;
  for (const stoker::Binding& input : info.inputs()) shapes.push_back(input.range.opt);

  stoker::Context context =
      stoker::Engine::load(file, {.device = stoker::cpu()}).create_context({.memory_limit = max_bytes});
  context.output_shapes(shapes);
  context.scratch_bytes(shapes);
  context.prepare(shapes);
}
