#include "codegen/cpu/view.h"

namespace stoker::codegen::cpu {
namespace {

/// Evenly spaced elements.
struct Run {
  Dim size, stride;
  bool operator==(const Run&) const = default;
};

// The fewest runs that give a view's elements in order, innermost first.
std::vector<Run> runs_of(const View& view) {
  std::vector<Run> runs;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    if (!runs.empty() && view.strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size = runs.back().size * view.shape[axis];
    } else {
      runs.push_back({view.shape[axis], view.strides[axis]});
    }
  }
  return runs;
}

}  // namespace

View View::dense(BufferId buffer, DataType type, const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return {buffer, type, 0, shape, std::move(strides)};
}

bool View::is_dense() const {
  const std::vector<Run> runs = runs_of(*this);
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1) || elements() == 0;
}

bool View::is_packed() const { return shape.empty() || shape.back() == 1 || strides.back() == 1; }

bool View::is_rows() const {
  return shape.empty() || (is_packed() && runs_of(sliced(rank() - 1, 0, 1)).size() <= 1);
}

bool View::is_same(const View& other) const {
  return buffer == other.buffer && type == other.type && offset == other.offset &&
         runs_of(*this) == runs_of(other);
}

View View::transposed(const ir::Axes& order) const {
  View result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

View View::broadcast(const Dims& to) const {
  View result{buffer, type, offset, to, Dims(to.size(), 0)};
  for (int axis = 0, target = result.rank() - rank(); axis < rank(); ++axis, ++target) {
    result.strides[target] =
        shape[axis] == to[target] ? strides[axis] : (1 - equal(shape[axis], 1)) * strides[axis];
  }
  return result;
}

View View::sliced(int axis, const Dim& start, const Dim& size, std::int64_t step) const {
  View result = *this;
  result.offset = offset + start * strides[axis];
  result.shape[axis] = size;
  // A step that is never taken may be too great to multiply by.
  if (size.bounds().max > 1) result.strides[axis] = strides[axis] * step;
  return result;
}

std::optional<View> View::reshaped(const Dims& to) const {
  View result = dense(buffer, type, to);
  result.offset = offset;
  const std::vector<Run> runs = runs_of(*this);
  if (runs.empty() || elements() == 0) return result;
  auto run = runs.begin();
  Dim covered = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    result.strides[axis] = covered * run->stride;
    covered = covered * to[axis];
    // The outermost run needs no proof, since the numbers of elements are equal.
    if (run + 1 != runs.end() && covered == run->size) {
      ++run;
      covered = 1;
    }
  }
  return run + 1 == runs.end() ? std::optional(result) : std::nullopt;
}

Dims around(const Dims& shape, int begin, int end) {
  const std::span dims(shape);
  return {product(dims.first(begin)), product(dims.subspan(begin, end - begin)), product(dims.subspan(end))};
}

}  // namespace stoker::codegen::cpu
