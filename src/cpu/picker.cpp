#include "cpu/picker.h"

#include <cstring>

namespace stoker::kernels {
namespace {

template <Index element_size, bool gathers>
[[gnu::flatten]] bool copy_runs(const Picker& picker, const Picker::Block& block) {
  return picker.for_each_run(block, [](Matrix plain, Matrix indexed, Index size) {
    const Matrix to = gathers ? plain : indexed, from = gathers ? indexed : plain;
    if (size == 1) {
      std::memcpy(to.data, from.data, element_size);
    } else if (to.column_stride == element_size && from.column_stride == element_size) {
      std::memcpy(to.data, from.data, size * element_size);
    } else {
      copy(to, from, 1, size, element_size);
    }
  });
}

template <bool gathers>
bool copy_runs(const Picker& picker, const Picker::Block& block, Index element_size) {
  switch (element_size) {
    case 1: return copy_runs<1, gathers>(picker, block);
    case 2: return copy_runs<2, gathers>(picker, block);
    case 4: return copy_runs<4, gathers>(picker, block);
    default: return copy_runs<8, gathers>(picker, block);
  }
}

}  // namespace

bool Picker::gather(const Block& block, Index element_size) const {
  return copy_runs<true>(*this, block, element_size);
}

bool Picker::scatter(const Block& block, Index element_size) const {
  return copy_runs<false>(*this, block, element_size);
}

}  // namespace stoker::kernels
