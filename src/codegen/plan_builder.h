#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/bytes.h"
#include "plan/image.h"
#include "plan/plan_generated.h"
#include "shape/dim.h"

namespace stoker::codegen {

using BufferId = std::uint32_t;

/// A step with the buffers that it touches, from which its predecessors and their lifetimes follow.
struct Step {
  plan::StepT description;
  std::vector<BufferId> reads, writes;
};

/// Collects the tables of a plan. Targets add buffers, expressions, messages, kernels and steps to it.
class PlanBuilder {
 public:
  /// The index of `dim` in the shape program.
  std::uint32_t expression(const Dim& dim);
  std::vector<std::uint32_t> expressions(std::span<const Dim> dims);
  plan::Address address(BufferId buffer, const Dim& byte_offset = 0);
  std::uint32_t message(const std::string& text);
  /// The index of a kernel. Equal cubins share one.
  std::uint32_t kernel(const Bytes& cubin, const std::string& entry, std::uint32_t shared_bytes);

  /// A buffer of constant bytes. The same bytes share one: by address or, if they are many, by value.
  BufferId weight(const Bytes& bytes);
  /// Memory that lives from the first step that touches it to the last.
  BufferId temporary(const Dim& bytes);

  bool is_scratch(BufferId buffer) const { return buffers_[buffer].storage == plan::Storage::scratch; }
  const Dim& bytes_of(BufferId buffer) const { return buffers_[buffer].bytes; }
  /// Where a buffer starts among the weights, if it is one of them.
  std::optional<std::int64_t> weight_offset(BufferId buffer) const;

  /// Whether the inputs' optimum shapes pass every check so far.
  bool is_optimum_possible() const { return is_optimum_possible_; }

  // ---- For the host's side of the plan, which targets leave alone

  BufferId add_buffer(plan::Storage storage, const Dim& bytes);
  bool is_pooled(BufferId buffer) const { return buffers_[buffer].storage == plan::Storage::pooled; }
  void rule_out_optimum() { is_optimum_possible_ = false; }
  std::uint32_t symbol(const Dim& dim);
  /// Declares that an input's shape sets `dim`, a symbol.
  void add_input_symbol(const Dim& dim);
  /// Whether `dim` follows from the inputs' shapes alone.
  bool is_known_at_start(const Dim& dim) const;

  struct AddedStretch {
    std::uint32_t index;
    /// The temporaries that only the run can size, in groups that can share memory. The host allocates them.
    std::vector<std::vector<BufferId>> pooled_groups;
  };

  /// Orders the stretch's steps, and places its other temporaries.
  AddedStretch add_stretch(std::vector<Step> steps);
  /// Scratch that no stretch reuses; or a pooled buffer, if only the run can tell its size.
  BufferId lasting(const Dim& bytes);

  plan::PlanT& description() { return description_; }
  plan::Image finish();

 private:
  struct Buffer {
    plan::Storage storage;
    Dim bytes;
    std::uint32_t offset;
  };

  std::uint32_t combine(shape::Operation operation, std::uint32_t left, std::uint32_t right);
  std::uint32_t add_expression(const plan::Expression& expression);
  std::uint32_t place(std::span<const BufferId> sharers, std::uint32_t offset);
  std::uint32_t atom_expression(const shape::Atom& atom);
  std::uint32_t symbol_index(const shape::Symbol& symbol);

  plan::PlanT description_;
  std::vector<Buffer> buffers_;
  std::unordered_map<Dim, std::uint32_t, shape::DimHash> expression_indices_;
  std::unordered_map<int, std::uint32_t> symbol_indices_;
  std::unordered_map<std::string, std::uint32_t> message_indices_;
  std::unordered_map<std::uint64_t, std::uint32_t> kernel_indices_;
  std::unordered_multimap<std::uint64_t, std::pair<Bytes, BufferId>> weight_buffers_;
  std::vector<int> input_symbols_;
  std::vector<BufferId> temporaries_, lasting_;
  std::vector<std::uint32_t> stretch_scratch_;
  bool is_optimum_possible_ = true;
  std::vector<std::byte> code_;
  std::vector<plan::Image::Weight> weights_;
};

}  // namespace stoker::codegen
