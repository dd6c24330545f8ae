#include "ops/sequence.h"

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

constexpr std::int64_t packed_rank = 8;
constexpr std::int64_t longest_list = 1 << 16;

Shape fixed_part(const Dims& dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.is_constant() ? dim.value() : dynamic);
  return shape;
}

Edge shape_row(Graph& graph, Dims shape) {
  if (std::ssize(shape) > packed_rank) {
    fail(ErrorCode::unsupported, "a sequence that varies at run time holds tensors up to rank {}",
         packed_rank);
  }
  shape.resize(packed_rank, -1);
  return unsqueeze(as_vector(graph, shape), {0});
}

// Tensors of shape [outer, lengths[i], inner] are either joined into [outer, total, inner] or packed into
// [outer * total, inner]. Gives the packed row of each joined one, as [outer, total].
Edge packed_rows(Edge lengths, const Dim& outer, const Dim& total) {
  Graph& graph = *lengths->graph;
  const Edge ends = cumulate(Reduction::sum, lengths, 0);
  const Edge ones = full(graph, DataType::int64, lengths->shape, 1);
  const Edge ending_here = scatter(zeros(graph, DataType::int64, {total + 1}), ends, ones, 0, Reduction::sum);
  const Edge owner = slice_axis(cumulate(Reduction::sum, ending_here, 0), 0, 0, total);
  const Edge start = take(ends - lengths, owner, 0);
  return start * dim_value(graph, outer - 1) + iota(graph, total) +
         along(iota(graph, outer), 0, 2) * take(lengths, owner, 0);
}

Sequence split_packed(Edge x, int axis, Edge lengths, bool drop_axis) {
  Graph& graph = *x->graph;
  const Dim total = size(x, axis);
  require(equal(reshape(sum(lengths, {0}), {}), dim_value(graph, total)),
          "the parts do not make up the axis");
  require(~any(less(lengths, 0)), "a part has a negative length");
  const Edge joined = flatten(flatten(x, axis + 1, x->rank()), 0, axis + 1);
  const Edge rows = packed_rows(lengths, shape::product(sizes(x, 0, axis)), total);
  const Edge data = flatten(scatter(joined, along(rows, 0, 2), joined, 0));

  Dims shape = x->shape;
  if (drop_axis) shape.erase(shape.begin() + axis);
  Edge shapes = broadcast(shape_row(graph, shape), {size(lengths, 0), packed_rank});
  Shape outline = fixed_part(shape);
  if (!drop_axis) {
    shapes = select(equal(positions(shapes, 1), axis), unsqueeze(lengths, {1}), shapes);
    outline[axis] = dynamic;
  }
  return {data, shapes, {outline}};
}

}  // namespace

Sequence::Sequence(Graph& graph, DataType type, Edges items)
    : graph_(&graph),
      type_(type),
      list_(std::make_shared<Edges>(std::move(items))),
      count_(std::ssize(*list_)) {
  for (const Edge item : *list_) {
    expect(item->type == type, "a sequence of {} cannot hold {}", to_string(type), to_string(item->type));
    outline_ = merge(std::move(outline_), {fixed_part(item->shape)});
  }
}

Sequence::Sequence(Edge data, Edge shapes, Outline outline)
    : graph_(data->graph), type_(data->type), data_(data), shapes_(shapes), outline_(std::move(outline)) {}

Dim Sequence::length() const { return list_ ? count_ : size(shapes_, 0); }

Edge Sequence::data() const {
  if (!list_) return data_;
  Edges parts;
  for (const Edge item : items()) parts.push_back(flatten(item));
  return parts.empty() ? constant(*graph_, {type_, {0}}, {}) : concat(parts, 0);
}

Edge Sequence::shapes() const {
  if (!list_) return shapes_;
  Edges rows;
  for (const Edge item : items()) rows.push_back(shape_row(*graph_, item->shape));
  return rows.empty() ? constant(*graph_, {DataType::int64, {0, packed_rank}}, {}) : concat(rows, 0);
}

Sequence::Outline Sequence::merge(Outline a, const Outline& b) {
  for (const Shape& shape : b) {
    const auto same_rank = std::ranges::find(a, shape.size(), &Shape::size);
    if (same_rank == a.end()) {
      a.push_back(shape);
    } else {
      std::ranges::transform(*same_rank, shape, same_rank->begin(),
                             [](std::int64_t x, std::int64_t y) { return x == y ? x : dynamic; });
    }
  }
  return a;
}

Dim Sequence::resolve(const Dim& position, const Dim& limit) const {
  require(*graph_, less_equal(-length(), position) * less(position, limit),
          "a position is outside its sequence");
  return select(less(position, 0), position + length(), position);
}

Dim Sequence::offset(const Dim& position) const {
  if (position == 0) return 0;
  if (position == length()) return size(data(), 0);
  const Edge counts = reduce(Reduction::product, abs(slice_axis(shapes(), 0, 0, position)), {1});
  return size_from(sum(counts, {0}), {});
}

Dims Sequence::shape_at(const Dim& position) const {
  expect(!outline_.empty(), "the sequence is empty");
  if (outline_.size() > 1) fail(ErrorCode::unsupported, "the rank of a sequence's tensor depends on the run");
  const Shape& known = outline_.front();
  Dims shape(known.begin(), known.end());
  for (std::size_t axis = 0; axis < known.size(); ++axis) {
    if (known[axis] != dynamic) continue;
    shape[axis] = size_from(index_axis(index_axis(shapes(), 0, position), 0, static_cast<int>(axis)), {});
  }
  return shape;
}

Sequence Sequence::splice(const Dim& start, const Dim& end, const Sequence& replacement) const {
  if (list_ && start == count_ && count_ == std::ssize(*list_)) {
    std::ranges::copy(replacement.items(), std::back_inserter(*list_));
    Sequence longer = *this;
    longer.count_ = std::ssize(*list_);
    longer.outline_ = merge(outline_, replacement.outline_);
    return longer;
  }
  if (list_ && start.is_constant()) {
    Edges spliced = items();
    const auto gap = spliced.erase(spliced.begin() + start.value(), spliced.begin() + end.value());
    std::ranges::copy(replacement.items(), std::inserter(spliced, gap));
    return {*graph_, type_, std::move(spliced)};
  }
  const auto replace = [](Edge x, const Dim& from, const Dim& to, Edge part) {
    return concat(Edges{slice_axis(x, 0, 0, from), part, slice_axis(x, 0, to, size(x, 0) - to)}, 0);
  };
  const Dim first = offset(start);
  return {replace(data(), first, start == end ? first : offset(end), replacement.data()),
          replace(shapes(), start, end, replacement.shapes()), merge(outline_, replacement.outline_)};
}

Edge Sequence::at(const Dim& position) const {
  const Dim index = resolve(position, length());
  if (list_ && index.is_constant()) return list_->at(index.value());
  const Dims shape = shape_at(index);
  const Dim count = shape::product(shape);
  return reshape(slice_axis(data(), 0, count.is_constant() ? count * index : offset(index), count), shape);
}

Sequence Sequence::insert(const Dim& position, Edge x) const {
  const Dim index = resolve(position, length() + 1);
  return splice(index, index, {*graph_, type_, {x}});
}

Sequence Sequence::erase(const Dim& position) const {
  const Dim index = resolve(position, length());
  return splice(index, index + 1, {*graph_, type_});
}

Edge Sequence::concatenate(int axis) const {
  expect(!outline_.empty(), "the sequence is empty");
  if (list_) return concat(items(), axis);
  Dims shape = shape_at(0);
  axis = ir::normalize_axis(axis, static_cast<int>(shape.size()));
  const Edge lengths = index_axis(shapes_, 1, axis);
  shape[axis] = size_from(sum(lengths, {0}), {});
  const Edge packed = reshape(data_, shape);
  if (axis == 0) return packed;
  const Edge rows = packed_rows(lengths, shape::product(sizes(packed, 0, axis)), shape[axis]);
  return reshape(take(flatten(packed, 0, axis + 1), rows, 0), shape);
}

Edge Sequence::stack(int axis) const {
  expect(!outline_.empty(), "the sequence is empty");
  if (list_) return ops::stack(items(), axis);
  return move_axis(reshape(data_, join({length()}, shape_at(0))), 0, axis);
}

Sequence Sequence::split(Edge x, int axis, Edge lengths, bool drop_axis) {
  Graph& graph = *x->graph;
  axis = axis_of(x, axis);
  lengths = cast(lengths, DataType::int64);
  if (lengths->rank() == 0) {
    const Dim length = size_from(lengths);
    require(graph, less(0, length), "the parts' length must be positive");
    const Edge starts = iota(graph, ceil_div(size(x, axis), length)) * lengths;
    lengths = minimum(dim_like(starts, size(x, axis)) - starts, lengths);
  }
  expect_rank(lengths, 1, "the list of lengths");
  if (!size(lengths, 0).is_constant() || size(lengths, 0).value() > longest_list) {
    return split_packed(x, axis, lengths, drop_axis);
  }
  Edges parts = ops::split(x, axis, sizes_from(lengths, {}));
  for (Edge& part : parts) part = drop_axis ? squeeze(part, {axis}) : part;
  return {graph, x->type, std::move(parts)};
}

}  // namespace stoker::ops
