// The IR's specification: one function for each kind of node.

#include "ir/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/data_type.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/print.h"

namespace stoker::ir {
namespace {

// No device holds this much, and it leaves room for arithmetic on byte offsets.
constexpr std::int64_t max_elements = std::int64_t{1} << 48;

class Verifier {
 public:
  explicit Verifier(const Node& node) : node_(node) {}

  void verify_result() const {
    expect(node_.rank() <= max_rank, "the rank is over the limit of 32");
    for (const Dim& dim : node_.shape) expect(dim.bounds().max >= 0, "a dimension is negative");
    expect(node_.elements().bounds().min <= max_elements, "the result has over 2^48 elements");
  }

  void operator()(const Input& /*op*/) const { expect_operands(0); }

  void operator()(const Constant& op) const {
    expect_operands(0);
    expect(node_.bytes() == static_cast<std::int64_t>(op.bytes.size()),
           "the data's size does not fit the shape");
  }

  void operator()(const Iota& /*op*/) const {
    expect_operands(0);
    expect(node_.type == DataType::int64 && node_.rank() == 1, "the result must be an int64 vector");
  }

  void operator()(const DimValue& op) const {
    expect_operands(0);
    expect(!is_float(node_.type), "the result cannot be a float");
    expect(node_.elements() == std::ssize(op.elements), "the elements do not fit the shape");
  }

  void operator()(const Map& op) const {
    expect_operands(scalar::arity(op.opcode));
    const DataType type = node_.operands.back()->type;
    for (const Edge& operand : node_.operands) {
      const bool is_condition = op.opcode == Opcode::select && &operand == node_.operands.data();
      expect(operand->type == (is_condition ? DataType::boolean : type), "the operands' types do not agree");
      expect(operand->rank() == 0 || repeats_to(operand->shape, node_.shape), "the shapes do not broadcast");
    }
    expect(scalar::accepts(op.opcode, type), "it does not take this type");
    if (op.opcode == Opcode::bitcast) {
      expect(size_of(type) == size_of(node_.type), "the types differ in size");
    } else if (op.opcode != Opcode::cast) {
      expect(node_.type == (scalar::is_comparison(op.opcode) ? DataType::boolean : type),
             "wrong result type");
    }
    for (int axis = 0; axis < node_.rank(); ++axis) {
      const auto gives_size = [&](Edge x) { return x->rank() > 0 && x->shape[axis] == node_.shape[axis]; };
      expect(std::ranges::any_of(node_.operands, gives_size), "no operand has the result's size");
    }
  }

  void operator()(const Reshape& /*op*/) const {
    expect_operands(1);
    expect_type_kept();
    expect(shape::equal(x().elements(), node_.elements()) != 0, "the number of elements changes");
  }

  void operator()(const Transpose& op) const {
    expect_unary();
    expect(std::ssize(op.order) == node_.rank(), "the order must list every axis");
    std::vector<bool> is_listed(op.order.size());
    for (int axis = 0; axis < node_.rank(); ++axis) {
      expect_axis(op.order[axis]);
      expect(!is_listed[op.order[axis]], "the order repeats an axis");
      is_listed[op.order[axis]] = true;
      expect(node_.shape[axis] == x().shape[op.order[axis]], "wrong result shape");
    }
  }

  void operator()(const Broadcast& /*op*/) const {
    expect_unary();
    for (int axis = 0; axis < node_.rank(); ++axis) {
      const Dim& size = x().shape[axis];
      expect(shape::equal(size, 1) != 0 || shape::equal(size, node_.shape[axis]) != 0,
             "the shapes do not broadcast");
    }
  }

  void operator()(const Slice& op) const {
    expect_unary();
    expect(std::ssize(op.starts) == node_.rank() && std::ssize(op.steps) == node_.rank(),
           "it needs a start and a step for each axis");
    if (node_.elements().bounds().min <= 0) return;
    for (int axis = 0; axis < node_.rank(); ++axis) {
      for (const Dim& end : {op.starts[axis], op.starts[axis] + (node_.shape[axis] - 1) * op.steps[axis]}) {
        expect(end.bounds().max >= 0 && shape::less(end, x().shape[axis]) != 0,
               "it reaches outside its operand");
      }
    }
  }

  void operator()(const Pad& op) const {
    expect_operands(2);
    expect_rank_and_type_kept();
    expect(std::ssize(op.before) == node_.rank(), "it needs an amount for each axis");
    expect(operand(1).rank() == 0 && operand(1).type == node_.type,
           "the fill must be a scalar of the same type");
  }

  void operator()(const Concat& op) const {
    expect(!node_.operands.empty(), "it needs an operand");
    expect_axis(op.axis);
    Dim size = 0;
    for (const Edge part : node_.operands) {
      expect(part->type == node_.type, "the operands' types do not agree");
      expect(agrees_off_axis(part->shape, op.axis), "the shapes differ off the axis");
      size = size + part->shape[op.axis];
    }
    expect(size == node_.shape[op.axis], "wrong result shape");
  }

  void operator()(const Gather& op) const {
    expect_operands(2);
    expect_rank_and_type_kept();
    expect_indices(op.axis, node_.shape);
    expect(repeats_to(with_size(x().shape, op.axis, 1), node_.shape), "the shapes differ off the axis");
  }

  void operator()(const Scatter& op) const {
    expect_operands(3);
    expect_shape_kept();
    const Node& updates = operand(2);
    expect_indices(op.axis, updates.shape);
    expect(updates.type == node_.type, "the updates have another type");
    expect(agrees_off_axis(updates.shape, op.axis), "the updates' shape differs off the axis");
    if (op.reduction) expect_reducible(*op.reduction);
  }

  void operator()(const Reduce& op) const {
    expect_unary();
    expect_reducible(op.reduction);
    Dims shape = x().shape;
    int previous = -1;
    for (const int axis : op.axes) {
      expect_axis(axis);
      expect(axis > std::exchange(previous, axis), "an axis is repeated");
      shape[axis] = 1;
    }
    expect(shape == node_.shape, "wrong result shape");
  }

  void operator()(const ArgReduce& op) const {
    expect_positions(op.axis);
    expect(op.reduction == Reduction::min || op.reduction == Reduction::max, "it must be a min or a max");
    expect(node_.shape == with_size(x().shape, op.axis, 1), "wrong result shape");
  }

  void operator()(const Cumulate& op) const {
    expect_operands(1);
    expect_shape_kept();
    expect_axis(op.axis);
    expect_reducible(op.reduction);
  }

  void operator()(const Window& op) const {
    expect_unary();
    expect_reducible(op.reduction);
    expect(std::ssize(op.axes) == node_.rank(), "it needs a window for each axis");
    for (int axis = 0; axis < node_.rank(); ++axis) expect_sliding(axis, op.axes[axis]);
  }

  void operator()(const Sort& op) const {
    expect_positions(op.axis);
    expect(node_.shape == x().shape, "wrong result shape");
  }

  void operator()(const Nms& /*op*/) const {
    expect_operands(3);
    for (const Edge operand : node_.operands) expect(operand->type == DataType::fp32, "it takes fp32");
    const Dims& scores = operand(1).shape;
    expect(scores.size() == 3 && x().shape == Dims{scores[0], scores[2], 4} && operand(2).rank() == 0,
           "the boxes do not fit the scores");
    expect(node_.type == DataType::int64 && node_.rank() == 3 && agrees_off_axis(scores, 2), "wrong result");
  }

  void operator()(const MatMul& op) const {
    expect_operands(2);
    expect_contraction_types();
    const int rank = node_.rank();
    Dims b = operand(1).shape;
    expect(rank >= 2 && x().rank() == rank && (b.size() == rank || b.size() == 2), "the ranks do not agree");
    if (op.transposes_b) std::swap(b.back(), b[b.size() - 2]);
    expect(x().shape.back() == b[b.size() - 2], "the inner dimensions differ");
    expect(x().shape[rank - 2] == node_.shape[rank - 2] && b.back() == node_.shape.back(),
           "wrong result shape");
    expect(repeats_to(with_size(x().shape, rank - 1, 1), node_.shape) &&
               (b.size() == 2 || repeats_to(with_size(b, rank - 2, 1), node_.shape)),
           "the batch dimensions do not broadcast");
  }

  void operator()(const Conv& op) const {
    expect_operands(2);
    expect_contraction_types();
    const Node& weights = operand(1);
    const int rank = node_.rank();
    expect(rank == std::ssize(op.axes) + 2 && x().rank() == rank && weights.rank() == rank,
           "the ranks do not agree");
    expect(op.groups > 0 && shape::is_multiple(weights.shape[0], op.groups),
           "the groups must divide the output channels");
    expect(x().shape.back() == weights.shape.back() * op.groups,
           "the input's channels do not fit the weights");
    expect(node_.shape[0] == x().shape[0] && node_.shape.back() == weights.shape[0], "wrong result shape");
    for (int axis = 1; axis < rank - 1; ++axis) {
      expect(weights.shape[axis] == op.axes[axis - 1].size, "the window's size is not the weights'");
      expect_sliding(axis, op.axes[axis - 1]);
    }
  }

  void operator()(const Softmax& op) const { expect_float_rows(op.axis); }
  void operator()(const Normalize& op) const { expect_float_rows(op.axis); }

  void operator()(const Fourier& op) const {
    expect_operands(1);
    expect_rank_and_type_kept();
    expect(node_.rank() >= 2 && is_float(node_.type) && !is_half(node_.type),
           "it takes matrices of fp32 or fp64");
    expect(std::equal(node_.shape.begin(), node_.shape.end() - 2, x().shape.begin()),
           "the number of lines changes");
    expect((x().shape.back() == 1 || x().shape.back() == 2) &&
               (node_.shape.back() == 2 || (op.is_inverse && node_.shape.back() == 1)),
           "a number has one part or two");
  }

  void operator()(const Attention& /*op*/) const {
    expect(node_.operands.size() == 3 || node_.operands.size() == 4, "it takes three or four operands");
    for (const Edge operand : node_.operands) {
      expect(operand->rank() == 4 && is_float(operand->type), "the operands must be floats of rank 4");
    }
    const Dims &q = x().shape, &k = operand(1).shape, &v = operand(2).shape;
    expect(k[0] == q[0] && k[3] == q[3], "the keys do not fit the queries");
    expect(shape::is_multiple(q[1], k[1]), "the keys' heads must divide the queries'");
    expect(with_size(v, 3, k[3]) == k, "the values do not fit the keys");
    expect(is_float(node_.type) && node_.shape == with_size(q, 3, v[3]), "wrong result");
    expect(node_.operands.size() == 3 || repeats_to(operand(3).shape, with_size(q, 3, k[2])),
           "the bias does not fit the scores");
  }

  void operator()(const Assert& /*op*/) const {
    expect_operands(1);
    expect_scalar(x(), DataType::boolean);
  }

  void operator()(const ReadDim& op) const {
    expect_operands(1);
    expect(x().type == DataType::int64 && x().shape == Dims{std::ssize(op.symbols)},
           "the operand must hold one int64 for each symbol");
    expect_symbols(op.symbols);
  }

  void operator()(const If& op) const {
    expect(!node_.operands.empty(), "it needs a condition");
    expect_scalar(x(), DataType::boolean);
    expect_symbols(op.fresh);
    for (const GraphPtr& branch : {op.then_branch, op.else_branch}) {
      expect_arguments(*branch, 1, {});
      expect(branch->outputs().size() == op.results.size(), "the branches give different numbers of results");
      for (std::size_t i = 0; i < op.results.size(); ++i) {
        expect(fits(*branch->outputs()[i].edge, op.results[i], op.fresh),
               "the branches' results differ in type or rank");
      }
    }
  }

  void operator()(const Loop& op) const {
    const Graph& body = *op.body;
    expect(op.carried >= 0 && std::ssize(node_.operands) >= 2 + op.carried &&
               std::ssize(body.outputs()) >= 1 + op.carried,
           "a carried value is missing");
    expect_scalar(x(), DataType::int64);
    expect_scalar(operand(1), DataType::boolean);
    expect_scalar(*body.outputs()[0].edge, DataType::boolean);
    expect_symbols(op.fresh);
    expect_symbols({op.count});
    expect_arguments(body, 2, op.fresh);
    for (int i = 0; i < op.carried; ++i) {
      const Edge carried = body.inputs()[i].edge;
      expect(fits(*body.outputs()[1 + i].edge, {carried->type, carried->shape}, op.fresh),
             "a carried value changes its type, or a dimension that is not fresh");
    }
  }

  void operator()(const Result& op) const {
    expect_operands(1);
    expect(x().is<If, Loop>() && op.index >= 0, "the operand must be an If or a Loop");
  }

 private:
  const Node& operand(int index) const { return *node_.operands[index]; }
  const Node& x() const { return operand(0); }

  static bool repeats_to(const Dims& from, const Dims& to) {
    return std::ranges::equal(from, to, [](const Dim& a, const Dim& b) { return a == 1 || a == b; });
  }

  static bool fits(const Node& value, const TensorType& type, const Dims& fresh) {
    return value.type == type.type &&
           std::ranges::equal(value.shape, type.shape, [&](const Dim& a, const Dim& b) {
             return a == b || std::ranges::contains(fresh, b);
           });
  }

  bool agrees_off_axis(const Dims& shape, int axis) const {
    return std::ssize(shape) == node_.rank() && with_size(shape, axis, node_.shape[axis]) == node_.shape;
  }

  void expect(bool holds, std::string_view rule) const {
    if (holds) return;
    std::vector<std::string> operands;
    for (const Edge operand : node_.operands) operands.push_back(describe_type(*operand));
    fail(ErrorCode::invalid_model, "{}({}) -> {}: {}", kind_name(node_.op), fmt::join(operands, ", "),
         describe_type(node_), rule);
  }

  void expect_operands(int count) const {
    expect(std::ssize(node_.operands) == count, "wrong number of operands");
  }
  void expect_axis(int axis) const { expect(axis >= 0 && axis < node_.rank(), "the axis is out of range"); }
  void expect_type_kept() const { expect(x().type == node_.type, "wrong result type"); }

  void expect_rank_and_type_kept() const {
    expect_type_kept();
    expect(x().rank() == node_.rank(), "wrong result rank");
  }

  void expect_shape_kept() const {
    expect_type_kept();
    expect(x().shape == node_.shape, "wrong result shape");
  }

  void expect_unary() const {
    expect_operands(1);
    expect_rank_and_type_kept();
  }

  void expect_scalar(const Node& value, DataType type) const {
    expect(value.rank() == 0 && value.type == type,
           "a condition must be a bool scalar, and a limit an int64 one");
  }

  void expect_symbols(const Dims& dims) const {
    for (const Dim& dim : dims) expect(dim.symbol() != nullptr, "it can only set symbols");
  }

  void expect_reducible(Reduction reduction) const {
    expect(node_.type != DataType::boolean || reduction >= Reduction::min, "bools have no sum or product");
  }

  void expect_indices(int axis, const Dims& shape) const {
    expect_axis(axis);
    const Node& indices = operand(1);
    expect(indices.type == DataType::int32 || indices.type == DataType::int64,
           "indices must be int32 or int64");
    expect(std::ssize(shape) == node_.rank() && repeats_to(indices.shape, shape) &&
               indices.shape[axis] == shape[axis],
           "the indices have the wrong shape");
  }

  void expect_positions(int axis) const {
    expect_operands(1);
    expect_axis(axis);
    expect(node_.type == DataType::int64 && x().rank() == node_.rank(), "wrong result");
  }

  void expect_sliding(int axis, const Sliding& sliding) const {
    expect(node_.shape[axis] == slide_count(x().shape[axis], sliding), "wrong result shape");
  }

  void expect_contraction_types() const {
    for (const Edge operand : node_.operands) {
      expect(is_float(node_.type) ? is_float(operand->type)
                                  : operand->type == node_.type && is_integer(node_.type),
             "the operands' types do not agree");
    }
  }

  void expect_float_rows(int axis) const {
    expect_operands(1);
    expect_shape_kept();
    expect_axis(axis);
    expect(is_float(node_.type), "it takes floats");
  }

  void expect_arguments(const Graph& region, std::size_t first, const Dims& fresh) const {
    expect(first + region.inputs().size() == node_.operands.size(),
           "a region takes another number of arguments");
    for (std::size_t i = 0; i < region.inputs().size(); ++i) {
      const Edge input = region.inputs()[i].edge;
      expect(fits(*node_.operands[first + i], {input->type, input->shape}, fresh),
             "an argument does not fit the region's input");
    }
  }

  const Node& node_;
};

}  // namespace

void verify(const Node& node) {
  for (const Edge operand : node.operands) verify_membership(*node.graph, operand);
  const Verifier verifier(node);
  verifier.verify_result();
  std::visit(verifier, node.op);
}

void verify_membership(const Graph& graph, Edge edge) {
  if (!edge) fail(ErrorCode::invalid_model, "an operand is missing");
  if (edge->graph != &graph) fail(ErrorCode::invalid_model, "an operand belongs to another graph");
}

}  // namespace stoker::ir
