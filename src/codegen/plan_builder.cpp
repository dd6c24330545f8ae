#include "codegen/plan_builder.h"

#include <algorithm>
#include <cstring>

#include "base/hash.h"
#include "base/integer.h"
#include "codegen/schedule.h"

namespace stoker::codegen {
namespace {

using shape::Operation;

// The driver reads a cubin in place, as an ELF file.
constexpr std::int64_t code_alignment = 16;

template <class T>
std::uint32_t next_index(const std::vector<T>& list) {
  return static_cast<std::uint32_t>(list.size());
}

// Each stretch arranges its weights anew, so large ones are found by a sample of their contents. Small ones
// are better left beside the others of their step.
std::uint64_t weight_key(const Bytes& bytes) {
  constexpr std::size_t sample_bytes = 4096;
  if (bytes.size() < plan::large_weight_bytes) return reinterpret_cast<std::uintptr_t>(bytes.data());
  return hash_bytes(bytes.view().subspan(bytes.size() / 2, sample_bytes));
}

}  // namespace

std::uint32_t PlanBuilder::add_expression(const plan::Expression& expression) {
  description_.expressions.push_back(expression);
  return next_index(description_.expressions) - 1;
}

std::uint32_t PlanBuilder::combine(Operation operation, std::uint32_t left, std::uint32_t right) {
  const plan::Expression &a = description_.expressions[left], &b = description_.expressions[right];
  constexpr auto constant = static_cast<std::uint8_t>(Operation::constant);
  if (a.operation() == constant && b.operation() == constant) {
    return expression(shape::apply(operation, a.value(), b.value()));
  }
  const bool is_neutral =
      (operation == Operation::add && a.value() == 0) || (operation == Operation::mul && a.value() == 1);
  if (a.operation() == constant && is_neutral) return right;
  return add_expression({0, left, right, static_cast<std::uint8_t>(operation)});
}

std::uint32_t PlanBuilder::atom_expression(const shape::Atom& atom) {
  if (atom.symbol) {
    return add_expression({symbol_index(*atom.symbol), 0, 0, static_cast<std::uint8_t>(Operation::symbol)});
  }
  const std::uint32_t left = expression(atom.left);
  return combine(atom.operation, left, expression(atom.right));
}

std::uint32_t PlanBuilder::expression(const Dim& dim) {
  if (const auto found = expression_indices_.find(dim); found != expression_indices_.end())
    return found->second;
  std::uint32_t index = 0;
  if (dim.is_constant()) {
    index = add_expression({dim.value(), 0, 0, static_cast<std::uint8_t>(Operation::constant)});
  } else if (dim.atom()) {
    index = atom_expression(*dim.atom());
  } else {
    index = expression(dim.constant_term());
    for (const shape::Term& term : dim.terms()) {
      std::uint32_t product = expression(term.coefficient);
      for (const auto& factor : term.factors)
        product = combine(Operation::mul, product, expression(Dim(factor)));
      index = combine(Operation::add, index, product);
    }
  }
  return expression_indices_[dim] = index;
}

std::vector<std::uint32_t> PlanBuilder::expressions(std::span<const Dim> dims) {
  std::vector<std::uint32_t> indices;
  for (const Dim& dim : dims) indices.push_back(expression(dim));
  return indices;
}

plan::Address PlanBuilder::address(BufferId buffer, const Dim& byte_offset) {
  return {buffer, expression(byte_offset)};
}

std::uint32_t PlanBuilder::symbol_index(const shape::Symbol& symbol) {
  const auto [entry, is_new] = symbol_indices_.try_emplace(symbol.id, next_index(description_.symbols));
  if (is_new) {
    plan::SymbolT& added = *description_.symbols.emplace_back(std::make_unique<plan::SymbolT>());
    added.name = symbol.name;
    added.min = symbol.bounds.min;
    added.opt = symbol.optimum;
    added.max = symbol.bounds.max;
  }
  return entry->second;
}

std::uint32_t PlanBuilder::symbol(const Dim& dim) { return symbol_index(*dim.symbol()); }

void PlanBuilder::add_input_symbol(const Dim& dim) { input_symbols_.push_back(dim.symbol()->id); }

bool PlanBuilder::is_known_at_start(const Dim& dim) const {
  return !any_symbol(
      dim, [&](const shape::Symbol& symbol) { return !std::ranges::contains(input_symbols_, symbol.id); });
}

std::uint32_t PlanBuilder::message(const std::string& text) {
  const auto [entry, is_new] = message_indices_.try_emplace(text, next_index(description_.messages));
  if (is_new) description_.messages.push_back(text);
  return entry->second;
}

std::uint32_t PlanBuilder::kernel(const Bytes& cubin, const std::string& entry, std::uint32_t shared_bytes) {
  const auto [found, is_new] =
      kernel_indices_.try_emplace(hash_bytes(cubin.view()), next_index(description_.kernels));
  if (is_new) {
    code_.resize(round_up(std::ssize(code_), code_alignment));
    plan::KernelT& added = *description_.kernels.emplace_back(std::make_unique<plan::KernelT>());
    added.offset = code_.size();
    added.bytes = cubin.size();
    added.entry = entry;
    added.shared_bytes = shared_bytes;
    code_.append_range(cubin.view());
  }
  return found->second;
}

BufferId PlanBuilder::add_buffer(plan::Storage storage, const Dim& bytes) {
  buffers_.push_back({storage, bytes, expression(0)});
  return next_index(buffers_) - 1;
}

BufferId PlanBuilder::weight(const Bytes& bytes) {
  const auto size = static_cast<std::int64_t>(bytes.size());
  const std::uint64_t key = weight_key(bytes);
  for (auto [entry, end] = weight_buffers_.equal_range(key); entry != end; ++entry) {
    const auto& [known, buffer] = entry->second;
    if (known.size() == size &&
        (known.data() == bytes.data() || std::memcmp(known.data(), bytes.data(), size) == 0))
      return buffer;
  }
  const std::int64_t offset =
      round_up(static_cast<std::int64_t>(description_.weight_bytes),
               size >= plan::large_weight_bytes ? plan::large_weight_alignment : plan::buffer_alignment);
  description_.weight_bytes = offset + size;
  weights_.push_back({static_cast<std::uint64_t>(offset), bytes});
  const BufferId buffer = add_buffer(plan::Storage::weight, size);
  buffers_[buffer].offset = expression(offset);
  weight_buffers_.emplace(key, std::pair(bytes, buffer));
  return buffer;
}

std::optional<std::int64_t> PlanBuilder::weight_offset(BufferId buffer) const {
  if (buffers_[buffer].storage != plan::Storage::weight) return std::nullopt;
  return description_.expressions[buffers_[buffer].offset].value();
}

BufferId PlanBuilder::temporary(const Dim& bytes) {
  const plan::Storage storage = is_known_at_start(bytes) ? plan::Storage::scratch : plan::Storage::pooled;
  return temporaries_.emplace_back(add_buffer(storage, bytes));
}

BufferId PlanBuilder::lasting(const Dim& bytes) {
  return is_known_at_start(bytes) ? lasting_.emplace_back(add_buffer(plan::Storage::scratch, bytes))
                                  : add_buffer(plan::Storage::pooled, bytes);
}

// Puts buffers at one offset in scratch, and gives the offset after them. A bounded size takes its most.
std::uint32_t PlanBuilder::place(std::span<const BufferId> sharers, std::uint32_t offset) {
  std::vector<std::uint32_t> sizes;
  for (const BufferId id : sharers) {
    buffers_[id].offset = offset;
    const Dim& bytes = buffers_[id].bytes;
    const std::int64_t most = bytes.bounds().max;
    // A bound that no range gives, such as a slice's end, may be far beyond any run.
    const bool is_open = most == shape::infinity || any_symbol(bytes, [](const shape::Symbol& symbol) {
                           return symbol.bounds.max == shape::infinity;
                         });
    sizes.push_back(expression(round_up(is_open ? bytes : most, plan::buffer_alignment)));
  }
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  std::uint32_t greatest = expression(0);
  for (const std::uint32_t size : sizes) greatest = combine(Operation::max, greatest, size);
  return combine(Operation::add, offset, greatest);
}

PlanBuilder::AddedStretch PlanBuilder::add_stretch(std::vector<Step> steps) {
  Temporaries temporaries;
  for (const BufferId id : std::exchange(temporaries_, {}))
    temporaries[id] = {buffers_[id].bytes.hint(), buffers_[id].storage};
  AddedStretch added{next_index(description_.stretches)};
  std::uint32_t end = expression(0);
  for (std::vector<BufferId>& group : schedule(steps, temporaries)) {
    for (const BufferId id : group) temporaries.erase(id);
    if (is_pooled(group.front())) {
      added.pooled_groups.push_back(std::move(group));
    } else {
      end = place(group, end);
    }
  }
  stretch_scratch_.push_back(end);
  // What is left was for kernels that were not chosen.
  for (const auto& [id, unused] : temporaries) buffers_[id].bytes = 0;

  plan::StretchT& stretch = *description_.stretches.emplace_back(std::make_unique<plan::StretchT>());
  for (Step& step : steps)
    stretch.steps.push_back(std::make_unique<plan::StepT>(std::move(step.description)));
  return added;
}

plan::Image PlanBuilder::finish() {
  std::uint32_t end = expression(0);
  for (const std::uint32_t bytes : stretch_scratch_) end = combine(Operation::max, end, bytes);
  for (const BufferId id : lasting_) end = place({&id, 1}, end);
  description_.scratch_bytes = end;
  for (const Buffer& buffer : buffers_) {
    description_.buffers.emplace_back(buffer.offset, expression(buffer.bytes), buffer.storage);
  }

  flatbuffers::FlatBufferBuilder flat;
  flat.Finish(plan::Plan::Pack(flat, &description_));
  return {Bytes::copy_of(std::as_bytes(std::span(flat.GetBufferPointer(), flat.GetSize()))),
          Bytes::copy_of(code_), std::move(weights_)};
}

}  // namespace stoker::codegen
