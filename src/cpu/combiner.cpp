#include "cpu/combiner.h"

#include <cstring>
#include <limits>

#include "cpu/arithmetic.h"
#include "cpu/copy.h"
#include "cpu/element.h"

namespace stoker::kernels {
namespace {

using scalar::Opcode;

template <class T>
T identity_of(Opcode opcode) {
  using Limits = std::numeric_limits<T>;
  switch (opcode) {
    case Opcode::mul:
    case Opcode::bit_and: return 1;
    case Opcode::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case Opcode::max: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    default: return 0;
  }
}

std::uint64_t identity_bits(Opcode opcode, DataType type) {
  return with_element(type, [&](auto element) {
    const auto identity = identity_of<decltype(number(element))>(opcode);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &identity, sizeof identity);
    return bits;
  });
}

template <class T, auto function>
void cumulate_column(Tile result, Tile x, Index rows) {
  T so_far = *result.row<T>(0) = *x.row<T>(0);
  for (Index row = 1; row < rows; ++row) *result.row<T>(row) = so_far = function(so_far, *x.row<T>(row));
}

template <class T, auto function>
[[gnu::flatten]] bool scatter_elements(const Picker& picker, const Picker::Block& block) {
  return picker.for_each_run(block, [](Matrix update, Matrix target, Index /*size*/) {
    *as<T>(target.data) = function(*as<T>(target.data), *as<T>(update.data));
  });
}

}  // namespace

Combiner::Singly Combiner::find_singly(Opcode opcode, DataType type) {
  return with_element(type, [&]<class Element>(Element element) {
    using T = decltype(number(element));
    const auto with = []<class Function>(Function) {
      return Singly{cumulate_column<T, Function{}>, scatter_elements<T, Function{}>};
    };
    // Only booleans are combined by their bits.
    switch (opcode) {
      case Opcode::add: return with(sum_of);
      case Opcode::mul: return with(product_of);
      case Opcode::min:
      case Opcode::bit_and: return with(least_of);
      default: return with(greatest_of);
    }
  });
}

Combiner::Combiner(Opcode opcode, DataType type)
    : loop_(find_loop(opcode, type, type)),
      singly_(find_singly(opcode, type)),
      element_size_(static_cast<Index>(size_of(type))),
      identity_(identity_bits(opcode, type)) {}

void Combiner::clear(std::byte* row, Index columns) const {
  std::uint64_t bits = identity_;
  copy({row, 0, element_size_}, {reinterpret_cast<std::byte*>(&bits), 0, 0}, 1, columns, element_size_);
}

void Combiner::fold(std::byte* row, Tile x, Index rows, Index columns) const {
  if (rows == 0) return clear(row, columns);
  std::memcpy(row, x.data, columns * element_size_);
  combine({row, 0}, {row, 0}, x.from(1), rows - 1, columns);
}

void Combiner::cumulate(Tile result, Tile x, Index rows, Index columns) const {
  if (columns == 1) return singly_.cumulate(result, x, rows);
  std::memcpy(result.data, x.data, columns * element_size_);
  combine(result.from(1), result, x.from(1), rows - 1, columns);
}

bool Combiner::scatter(const Picker& picker, const Picker::Block& block) const {
  if (block.indices.column_stride != 0 || block.columns == 1) return singly_.scatter(picker, block);
  return picker.for_each_run(block, [this](Matrix update, Matrix target, Index size) {
    const bool is_packed = update.column_stride == element_size_ && target.column_stride == element_size_;
    const Tile to{target.data, target.column_stride};
    combine(to, to, {update.data, update.column_stride}, is_packed ? 1 : size, is_packed ? size : 1);
  });
}

}  // namespace stoker::kernels
