#include "cpu/gemm_weights.h"

#include "cpu/memory.h"
#include "cpu/strassen.h"

namespace stoker::kernels {
namespace {

// Narrowing x takes about as long as this many products with each element, and with each row.
constexpr Index least_narrow_columns = 16;
constexpr Index least_narrow_weights = 512;

std::optional<NarrowMultiplier> choose_narrowing(const Contraction& contraction, const Gemm& gemm) {
  const Index columns = contraction.result.dims.back();
  const Index depth = gemm.segments * gemm.depth;
  if (contraction.result.type != DataType::fp32 || contraction.packed == nullptr || gemm.groups > 1 ||
      gemm.step != sizeof(float) || columns < least_narrow_columns || depth * columns < least_narrow_weights)
    return std::nullopt;
  const auto bytes =
      contraction.has_byte_factors ? byte_multiplier(contraction.has_reduced_weights) : std::nullopt;
  return bytes || !contraction.allow_bf16 ? bytes : bf16_multiplier();
}

// A few columns would leave most lanes idle. Long rows pay for adding up the lanes instead.
bool suits_single_columns(const Contraction& contraction, const Gemm& gemm) {
  const Index lanes = vector_multiplier().lanes;
  const Index columns = contraction.result.dims.back() / gemm.groups;
  return contraction.result.type == DataType::fp32 && gemm.step == sizeof(float) && 2 * columns <= lanes &&
         (gemm.depth % lanes == 0 || gemm.depth >= 4 * lanes) &&
         gemm.segments * gemm.depth >= 4 * lanes * columns;
}

}  // namespace

GemmWeights::GemmWeights(const Contraction& contraction, const Gemm& gemm)
    : source_(gemm.weights),
      depth_(gemm.segments * gemm.depth),
      narrow_(choose_narrowing(contraction, gemm)),
      form_(narrow_                                   ? Form::narrow_panels
            : suits_single_columns(contraction, gemm) ? Form::columns
                                                      : Form::panels),
      multiplier_(narrow_                  ? *narrow_
                  : form_ == Form::columns ? column_multiplier()
                                           : find_multiplier(contraction.result.type)),
      panels_(multiplier_, contraction.result.type,
              narrow_ ? narrow_->words(depth_) + narrow_->extra_words : depth_, source_.dims.back(),
              gemm.groups) {
  place_matrices();
  if (contraction.packed == nullptr) return;
  if (form_ == Form::panels && contraction.result.type == DataType::fp32 && batches() == 1 &&
      gemm.groups == 1 && gemm.segments == 1 && gemm.step == sizeof(float) &&
      Strassen::suits(depth_, source_.dims.back()))
    form_ = Form::measured_panels;
  constant_ = contraction.packed->get(
      form_, bytes() + has_spreads() * panels_.size() * sizeof(Spread),
      [&](std::byte* to) { pack(to, contraction.constant_weights, contraction.threads); },
      unpacker(contraction));
}

void GemmWeights::place_matrices() {
  source_batches_ = packed_batches_ = source_.axes(0, source_.rank() - 2);
  Index stride = panels_.bytes();
  for (int axis = source_batches_.rank() - 1; axis >= 0; --axis) {
    const bool repeats = source_batches_.strides[axis] == 0;
    if (repeats) source_batches_.dims[axis] = 1;
    packed_batches_.strides[axis] = repeats ? 0 : stride;
    stride *= source_batches_.dims[axis];
  }
  if (matrices() == 1) packed_batches_ = {};
}

Matrix GemmWeights::source_matrix(std::byte* source, Index matrix) const {
  const int rank = source_batches_.rank();
  return {source + offset_of(source_batches_, rank, matrix), source_.strides[rank], source_.strides.back()};
}

PackedWeights::Convert GemmWeights::unpacker(const Contraction& contraction) const {
  if (narrow_ || matrices() > 1 || source_.type != contraction.result.type) return {};
  return std::bind_front(&Panels::unpack, panels_, source_matrix(contraction.constant_weights, 0));
}

void GemmWeights::pack(std::byte* to, std::byte* source, Threads threads) const {
  const Index wide_bytes = depth_ * panel_columns() * Index{sizeof(float)};
  const AlignedBytes memory = narrow_ ? allocate_aligned(threads.count * wide_bytes, cache_line) : nullptr;
  const auto pack_panel = [&](Index matrix, Index panel, int thread) {
    std::byte* packed = to + matrix * panels_.bytes();
    if (narrow_) {
      return panels_.pack_narrowed(packed, panel, source_matrix(source, matrix), source_.type, depth_,
                                   *narrow_, memory.get() + thread * wide_bytes);
    }
    pack_panels(packed, source, matrix, panel, panel + 1);
    if (has_spreads() && are_whole(panel, 1))
      as<Spread>(to + bytes())[panel] = Strassen::measure(packed + panels_[panel].offset, depth_);
  };
  parallel_for(threads, matrices() * panels_.size(), bytes() / 4, [&](Index begin, Index end, int thread) {
    for (Index item = begin; item < end; ++item)
      pack_panel(item / panels_.size(), item % panels_.size(), thread);
  });
}

void GemmWeights::pack_panels(std::byte* to, std::byte* source, Index matrix, Index first, Index end) const {
  for (Index panel = first; panel < end; ++panel)
    panels_.pack(to, panel, source_matrix(source, matrix), source_.type);
}

bool GemmWeights::are_whole(Index first, Index count) const {
  if (first + count > panels_.size()) return false;
  const Panels::Panel &panel = panels_[first], &last = panels_[first + count - 1];
  return panel.group == last.group && last.column + last.columns - panel.column == count * panel_columns();
}

bool GemmWeights::is_balanced_pair(Index first) const {
  if (!has_spreads() || !are_whole(first, 2)) return false;
  const Spread* spreads = as<Spread>(constant_ + bytes()) + first;
  return Strassen::are_balanced(spreads[0], spreads[1]);
}

}  // namespace stoker::kernels
