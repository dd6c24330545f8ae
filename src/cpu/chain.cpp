#include "cpu/chain.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/integer.h"
#include "cpu/memory.h"
#include "scalar/program.h"

namespace stoker::kernels {
namespace {

// Half of a common second cache.
constexpr Index cached_bytes = 512 << 10;
constexpr Index least_band_rows = 48;

Index sum(std::span<const Index> values) { return std::ranges::fold_left(values, Index{0}, std::plus()); }

}  // namespace

/// One thread's way through its bands.
class Chain::Worker {
 public:
  Worker(const Chain& chain, std::span<const Call> calls, int thread)
      : chain_(chain), calls_(calls), memory_(calls[0].memory_of(thread)) {}

  void compute(std::size_t stage, Rows rows) {
    Call call = calls_[stage];
    call.thread_memory = memory_;
    std::array<std::byte*, 2> operands{};
    std::array<std::byte*, scalar::Program::max_values + 1> arguments;  // NOLINT(*-member-init)
    if (stage > 0) {
      hold(stage - 1, chain_.needs(stage, rows));
      std::ranges::copy(call.operands, operands.begin());
      operands[0] = origin(stage - 1);
      call.operands = operands;
    }
    if (stage + 1 < chain_.size()) {
      std::ranges::replace_copy(call.arguments, arguments.begin(), call.result, origin(stage));
      call.result = origin(stage);
      call.arguments = arguments;
    }
    chain_.stages_[stage].run(call, rows);
  }

 private:
  // Where row 0 would be, for the rows that are held to be in their place.
  std::byte* origin(std::size_t stage) const {
    return memory_ + chain_.offsets_[stage] - held_[stage].begin * chain_.stages_[stage].row_bytes;
  }

  // Rows that the last band needed too are moved, not computed again.
  void hold(std::size_t stage, Rows rows) {
    const Index row_bytes = chain_.stages_[stage].row_bytes;
    const Rows old = held_[stage];
    const Index fresh = rows.begin < old.begin ? rows.begin : std::clamp(old.end, rows.begin, rows.end);
    if (fresh > rows.begin) {
      std::memmove(memory_ + chain_.offsets_[stage], origin(stage) + rows.begin * row_bytes,
                   (fresh - rows.begin) * row_bytes);
    }
    held_[stage] = rows;
    if (fresh < rows.end) compute(stage, {fresh, rows.end});
  }

  const Chain& chain_;
  std::span<const Call> calls_;
  std::byte* memory_;
  std::array<Rows, most_stages> held_{};
};

Rows Chain::part(Index index, Index count) const {
  const Index line_rows = stages_.back().line_rows;
  return {lines() * index / count * line_rows, lines() * (index + 1) / count * line_rows};
}

Rows Chain::needs(std::size_t stage, Rows rows) const {
  const Index line_rows = stages_[stage - 1].line_rows;
  const Rows read = stages_[stage].reads(rows);
  return {read.begin / line_rows * line_rows, round_up(read.end, line_rows)};
}

std::vector<Index> Chain::footprints(Index count) const {
  std::vector<Index> bytes(size() - 1);
  for (Index index = 0; index < count; ++index) {
    Rows rows = part(index, count);
    for (std::size_t stage = size() - 1; stage > 0 && rows.begin < rows.end; --stage) {
      rows = needs(stage, rows);
      bytes[stage - 1] = std::max(bytes[stage - 1], (rows.end - rows.begin) * stages_[stage - 1].row_bytes);
    }
  }
  return bytes;
}

std::optional<Chain> Chain::create(std::span<const Kernel* const> kernels, int threads) {
  Chain chain;
  Index kernel_bytes = 0;
  for (const Kernel* kernel : kernels) {
    chain.stages_.push_back(*kernel->banded);
    kernel_bytes = std::max(kernel_bytes, kernel->thread_bytes);
  }
  const Index most_bands = std::min(chain.lines(), chain.stages_.back().rows / least_band_rows);
  if (most_bands < threads) return std::nullopt;
  // Neighbouring threads both compute the rows that their windows share.
  const Index whole = sum(chain.footprints(1));
  if (whole / threads <= cached_bytes || 8 * threads * sum(chain.footprints(threads)) > 9 * whole)
    return std::nullopt;

  chain.bands_ = threads;
  while (sum(chain.footprints(chain.bands_)) > cached_bytes) {
    const Index more = round_up(chain.bands_ + chain.bands_ / 4 + 1, threads);
    if (more > most_bands) break;
    chain.bands_ = more;
  }
  chain.offsets_ = {round_up(kernel_bytes, cache_line)};
  for (const Index bytes : chain.footprints(chain.bands_))
    chain.offsets_.push_back(chain.offsets_.back() + round_up(bytes, cache_line));
  return chain;
}

void Chain::run(std::span<const Call> calls) const {
  const auto run = [&, worker = std::optional<Worker>()](Index begin, Index end, int thread) mutable {
    if (!worker) worker.emplace(*this, calls, thread);
    for (Index band = begin; band < end; ++band) worker->compute(size() - 1, part(band, bands_));
  };
  parallel_for(calls[0].threads, bands_, bands_ * least_parallel_work, run);
}

}  // namespace stoker::kernels
