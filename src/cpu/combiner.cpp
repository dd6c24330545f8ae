#include "cpu/combiner.h"

#include <cstring>
#include <limits>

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

}  // namespace

Combiner::Combiner(Opcode opcode, DataType type)
    : loop_(find_loop(opcode, type, type)),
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

}  // namespace stoker::kernels
