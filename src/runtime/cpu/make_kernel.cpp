#include "runtime/cpu/make_kernel.h"

#include <algorithm>
#include <numeric>

#include "base/data_type.h"
#include "base/error.h"
#include "cpu/kernels.h"
#include "plan/access.h"
#include "runtime/cpu/decode.h"

namespace stoker::runtime::cpu {
namespace {

using kernels::as;
using kernels::Call;
using kernels::Index;
using kernels::Indices;
using kernels::Kernel;
using kernels::Layout;
using plan::CpuOperation;

Indices with_size(Indices dims, int axis, Index size) {
  dims[axis] = size;
  return dims;
}

bool is_rows(const Layout& layout) { return layout.rank() > 0 && layout.is_packed() && layout.row_stride(); }

/// Checks what each kernel assumes of its layouts, and makes it.
class Factory {
 public:
  Factory(const plan::CpuStep& step, const Circumstances& circumstances)
      : step_(step),
        circumstances_(circumstances),
        operands_(circumstances.layouts.first(plan::items(step.operands()).size())) {}

  Kernel make() const {
    if (step_.operation() == CpuOperation::check) return check();
    if (step_.operation() == CpuOperation::scatter) return scatter();
    if (result().elements() == 0) return {};
    switch (step_.operation()) {
      case CpuOperation::map: return map();
      case CpuOperation::iota:
      case CpuOperation::values: return integers();
      case CpuOperation::gather: return gather();
      case CpuOperation::reduce:
      case CpuOperation::cumulate: return reduce_or_cumulate();
      case CpuOperation::arg_reduce:
      case CpuOperation::sort: return positions();
      case CpuOperation::nms: return nms();
      case CpuOperation::window: return window();
      case CpuOperation::matmul: return matmul();
      case CpuOperation::conv: return conv();
      case CpuOperation::softmax:
      case CpuOperation::normalize: return softmax_or_normalize();
      case CpuOperation::fourier: return fourier();
      default: return attention();
    }
  }

 private:
  const Layout& result() const { return circumstances_.layouts.back(); }
  const Layout& x() const { return operands_[0]; }

  void expect(bool holds) const {
    if (!holds)
      fail(ErrorCode::invalid_plan, "the tensors of a CPU {} step do not suit it",
           EnumNameCpuOperation(step_.operation()));
  }

  void expect_operands(std::size_t count, int rank) const {
    expect(operands_.size() == count && result().rank() == rank);
    for (const Layout& operand : operands_) expect(operand.rank() == rank);
  }

  std::optional<kernels::Function> function() const {
    if (step_.program() == nullptr) return std::nullopt;
    kernels::Function function{program_of(step_)};
    if (step_.operation() != CpuOperation::map) function.inputs.push_back(result());
    function.inputs.insert(function.inputs.end(), circumstances_.layouts.begin() + std::ssize(operands_),
                           circumstances_.layouts.end() - 1);
    for (int i = 0; const Layout& input : function.inputs) {
      expect(input.dims == result().dims && input.type == function.program.inputs[i++]);
    }
    expect(function.program.type_of(function.program.size() - 1) == result().type);
    return function;
  }

  scalar::Opcode combine() const {
    expect(step_.combine().has_value());
    const auto opcode = static_cast<scalar::Opcode>(step_.combine().value_or(0));
    expect(!is_half(result().type) && accepts(opcode, result().type) &&
           operands_.back().type == result().type);
    return opcode;
  }

  std::vector<kernels::Sliding> sliding() const {
    std::vector<kernels::Sliding> axes;
    for (const plan::CpuSliding* axis : plan::items(step_.sliding())) {
      axes.push_back({axis->size(), axis->stride(), axis->dilation(), axis->before()});
    }
    expect(!axes.empty());
    return axes;
  }

  // For a gather or scatter that pairs the elements of `plain` with some of `indexed`.
  int indexing_axis(const Layout& plain, const Layout& indices, const Layout& indexed) const {
    expect(step_.axis() < indexed.rank() &&
           (indices.type == DataType::int32 || indices.type == DataType::int64));
    const auto axis = static_cast<int>(step_.axis());
    expect(plain.type == indexed.type && indices.dims == plain.dims &&
           with_size(indexed.dims, axis, plain.dims[axis]) == plain.dims);
    return axis;
  }

  kernels::Contraction contraction() const {
    const DataType type = result().type;
    const Layout& weights = operands_[1];
    expect(type == DataType::fp32 || type == DataType::fp64 || type == DataType::int32 ||
           type == DataType::int64);
    expect(x().type == type && (is_half(weights.type) ? DataType::fp32 : weights.type) == type &&
           is_rows(result()));
    return {result(),
            x(),
            weights,
            function(),
            step_.allow_bf16(),
            step_.has_byte_factors(),
            step_.has_reduced_weights(),
            circumstances_.threads,
            circumstances_.constant_weights,
            circumstances_.packed};
  }

  Kernel check() const {
    expect(operands_.size() == 1 && x().rank() == 0 && x().type == DataType::boolean);
    return {[](const Call& call) {
      if (*call.operands[0] == std::byte{0}) call.fail();
    }};
  }

  Kernel map() const {
    expect(operands_.empty());
    std::optional<kernels::Function> applied = function();
    if (!applied) fail(ErrorCode::invalid_plan, "a CPU map step has no program");
    for (int table = 0; table < std::ssize(applied->inputs); ++table) {
      const plan::CpuView* view = step_.program()->arguments()->Get(table);
      if (view->lookup() == nullptr) continue;
      const auto indices = static_cast<int>(view->lookup()->indices());
      const auto [count, stride] = circumstances_.entries[applied->lookups.size()];
      applied->lookups.push_back({table, indices, {applied->inputs[indices].type, count, stride}});
    }
    return make_map(result(), *applied);
  }

  Kernel integers() const {
    expect(result().rank() == 1 && result().type == DataType::int64 && result().is_packed());
    const Index size = result().dims[0];
    if (step_.operation() == CpuOperation::iota) {
      return {[size](const Call& call) {
        std::iota(as<Index>(call.result), as<Index>(call.result) + size, Index{0});
      }};
    }
    expect(std::ssize(circumstances_.values) == size);
    return {[values = Indices(circumstances_.values.begin(), circumstances_.values.end())](const Call& call) {
      std::ranges::copy(values, as<Index>(call.result));
    }};
  }

  Kernel gather() const {
    expect_operands(2, result().rank());
    return make_gather(result(), x(), operands_[1], indexing_axis(result(), operands_[1], x()));
  }

  Kernel scatter() const {
    expect_operands(2, result().rank());
    const Layout &indices = operands_[0], &updates = operands_[1];
    if (updates.elements() == 0) return {};
    return make_scatter(result(), indices, updates, indexing_axis(updates, indices, result()),
                        step_.combine() ? std::optional(combine()) : std::nullopt);
  }

  Kernel reduce_or_cumulate() const {
    expect_operands(1, 3);
    expect(x().is_packed() && result().is_dense());
    if (step_.operation() == CpuOperation::reduce) {
      expect(result().dims == with_size(x().dims, 1, 1));
      return make_reduce(x(), combine(), circumstances_.threads.count);
    }
    expect(result().dims == x().dims);
    return make_cumulate(result(), x(), combine());
  }

  Kernel positions() const {
    expect_operands(1, 3);
    const bool is_sort = step_.operation() == CpuOperation::sort;
    const Index count = is_sort ? std::min(result().dims[1], x().dims[1]) : 1;
    expect(result().type == DataType::int64 && result().dims == with_size(x().dims, 1, count));
    return (is_sort ? kernels::make_sort : kernels::make_arg_reduce)(result(), x(), step_.descending());
  }

  Kernel nms() const {
    expect(operands_.size() == 3 && result().type == DataType::int64 && result().rank() == 3 &&
           operands_[2].elements() == 1);
    for (const Layout& operand : operands_) expect(operand.type == DataType::fp32);
    const Layout& scores = operands_[1];
    expect(scores.rank() == 3 && with_size(result().dims, 2, scores.dims[2]) == scores.dims &&
           x().dims == Indices{scores.dims[0], scores.dims[2], 4});
    return kernels::make_nms(result(), x(), scores);
  }

  Kernel window() const {
    const std::vector<kernels::Sliding> axes = sliding();
    expect_operands(1, static_cast<int>(axes.size()) + 1);
    expect(x().is_packed() && is_rows(result()) && x().dims.back() == result().dims.back());
    return make_window(result(), x(), axes, combine());
  }

  Kernel matmul() const {
    const int rank = std::max(result().rank(), 2);
    expect_operands(2, rank);
    const Indices &b = operands_[1].dims, &dims = result().dims;
    expect(x().dims == with_size(dims, rank - 1, b[rank - 2]) && b.back() == dims.back());
    for (int axis = 0; axis < rank - 2; ++axis) expect(b[axis] == 1 || b[axis] == dims[axis]);
    return make_matmul(contraction());
  }

  Kernel conv() const {
    const std::vector<kernels::Sliding> axes = sliding();
    expect_operands(2, static_cast<int>(axes.size()) + 2);
    const Layout& weights = operands_[1];
    const Index groups = step_.groups();
    expect(groups > 0 && weights.dims[0] % groups == 0 && x().dims.back() == weights.dims.back() * groups);
    expect(x().dims[0] == result().dims[0] && weights.dims[0] == result().dims.back() && x().is_packed() &&
           weights.is_dense());
    for (int axis = 1; const kernels::Sliding& sliding : axes) expect(weights.dims[axis++] == sliding.size);
    return make_conv(contraction(), axes, groups);
  }

  Kernel softmax_or_normalize() const {
    const bool is_softmax = step_.operation() == CpuOperation::softmax;
    expect_operands(1, is_softmax ? 2 : result().rank());
    for (const Layout* layout : {&x(), &result()}) {
      expect(layout->type == DataType::fp32 && layout->dims == result().dims && is_rows(*layout));
    }
    if (is_softmax) return make_softmax(result(), x(), step_.logarithm());
    return make_normalize(result(), x(), static_cast<float>(step_.epsilon()), step_.center(), function());
  }

  Kernel fourier() const {
    const int rank = std::max(result().rank(), 2);
    expect_operands(1, rank);
    const Index taken = x().dims[rank - 2], given = result().dims[rank - 2], parts = result().dims.back();
    expect((x().type == DataType::fp32 || x().type == DataType::fp64) && result().type == x().type);
    expect(result().dims == with_size(with_size(x().dims, rank - 2, given), rank - 1, parts));
    expect((x().dims.back() == 1 || x().dims.back() == 2) && parts <= 2);
    expect(step_.inverse() ? taken == (parts == 1 ? given / 2 + 1 : given) : given <= taken);
    return make_fourier(result(), x(), step_.inverse());
  }

  Kernel attention() const {
    expect_operands(operands_.size() == 4 ? 4 : 3, 4);
    for (const Layout& layout : circumstances_.layouts) expect(layout.type == DataType::fp32);
    const Indices &q = x().dims, &k = operands_[1].dims, &v = operands_[2].dims;
    expect(k[0] == q[0] && k[1] > 0 && q[1] % k[1] == 0 && k[3] == q[3] && with_size(v, 3, k[3]) == k);
    expect(result().dims == with_size(q, 3, v[3]) &&
           (operands_.size() == 3 || operands_[3].dims == with_size(q, 3, k[2])));
    return make_attention(result(), operands_, static_cast<float>(step_.scale()), step_.causal(),
                          step_.allow_bf16());
  }

  const plan::CpuStep& step_;
  const Circumstances& circumstances_;
  std::span<const Layout> operands_;
};

}  // namespace

Kernel make_kernel(const plan::CpuStep& step, const Circumstances& circumstances) {
  return Factory(step, circumstances).make();
}

}  // namespace stoker::runtime::cpu
