// The only file that uses oneDNN. It builds with versions 2 and 3.

#include "cpu/onednn.h"

#ifdef STOKER_ONEDNN

#include <omp.h>

#include <algorithm>
#include <dnnl.hpp>
#include <limits>
#include <unordered_map>

#include "base/error.h"
#include "base/integer.h"
#include "cpu/epilogue.h"
#include "cpu/memory.h"
#include "cpu/narrow_multiplier.h"
#include "cpu/packed_weights.h"
#include "cpu/thread_pool.h"

namespace stoker::kernels {
namespace {

using Memory = dnnl::memory;
using Convolution = dnnl::convolution_forward;

// With less work for each element, rounding the input costs more than bf16 saves.
constexpr Index least_depth = 64;
constexpr Index least_columns = 32;

bool has_isa(dnnl::cpu_isa isa) {
  const auto wanted = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

const dnnl::engine& engine() {
  static const dnnl::engine shared(dnnl::engine::kind::cpu, 0);
  return shared;
}

/// oneDNN takes its number of threads from the calling thread's OpenMP setting.
class ScopedThreads {
 public:
  explicit ScopedThreads(int threads) {
    expect_threads(threads);
    omp_set_num_threads(threads);
  }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

/// A convolution as oneDNN describes it, with channels before the spatial axes. All its tensors are dense.
struct Problem {
  Indices x, result;
  /// [outputs, channels, taps...].
  Indices weights, weight_strides;
  Indices strides, dilations, before, after;
};

Indices channels_first(Indices values) {
  std::rotate(values.begin() + 1, values.end() - 1, values.end());
  return values;
}

Memory::desc describe_activations(const Indices& dims, Memory::data_type type) {
  using enum Memory::format_tag;
  return {dims, type, std::array{nwc, nhwc, ndhwc}[dims.size() - 3]};
}

dnnl::primitive_attr attributes_for(const Finish& clamp) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  dnnl::post_ops operations;
  if (clamp.has_low || clamp.has_high) {
    const float high = clamp.has_high ? clamp.high : infinity;
    const float low = std::min(clamp.has_low ? clamp.low : -infinity, high);
#if DNNL_VERSION_MAJOR >= 3
    operations.append_eltwise(dnnl::algorithm::eltwise_clip, low, high);
#else
    operations.append_eltwise(1, dnnl::algorithm::eltwise_clip, low, high);
#endif
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(operations);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// Empty where oneDNN has no kernel.
Convolution::primitive_desc describe(const Problem& problem, const Epilogue& epilogue) {
  using enum Memory::data_type;
  const Memory::desc x = describe_activations(problem.x, bf16);
  const Memory::desc result = describe_activations(problem.result, f32);
  const Memory::desc weights(problem.weights, bf16, Memory::format_tag::any);
  const Memory::desc bias =
      epilogue.has_bias() ? Memory::desc({problem.result[1]}, f32, Memory::format_tag::a) : Memory::desc();
  const auto kind = dnnl::prop_kind::forward_inference;
  const auto algorithm = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
  return {engine(),
          kind,
          algorithm,
          x,
          weights,
          bias,
          result,
          problem.strides,
          problem.dilations,
          problem.before,
          problem.after,
          attributes_for(epilogue.clamp()),
          true};
#else
  const Convolution::desc operation(kind, algorithm, x, weights, bias, result, problem.strides,
                                    problem.dilations, problem.before, problem.after);
  return {operation, attributes_for(epilogue.clamp()), engine(), true};
#endif
}

// Writes a dense copy in bf16.
Kernel make_rounding(const Layout& x) {
  const scalar::Program program{{x.type}, {}, {{scalar::Opcode::cast, DataType::bf16, {}}}};
  return make_map(Layout::dense(DataType::bf16, x.dims), {program, {x}});
}

void apply(const Kernel& rounding, std::byte* to, std::byte* from, Threads threads) {
  rounding.run({.result = to, .arguments = {&from, 1}, .threads = threads});
}

class Bf16Convolution {
 public:
  Bf16Convolution(const Contraction& contraction, const Problem& problem, Epilogue epilogue,
                  const Convolution::primitive_desc& description)
      : convolution_(description),
        stream_(engine()),
        rounding_(make_rounding(contraction.x)),
        epilogue_(std::move(epilogue)),
        columns_(contraction.result.dims.back()),
        rows_(contraction.result.elements() / columns_),
        x_bytes_(round_up(2 * contraction.x.elements(), cache_line)) {
    const Memory::desc weights = description.weights_desc();
    const std::byte* packed =
        contraction.packed->get(weights, static_cast<Index>(weights.get_size()),
                                [&](std::byte* to) { pack({weights, engine(), to}, contraction, problem); });
    const auto add = [&](int argument, const Memory::desc& layout) {
      arguments_[argument] = {layout, engine(), nullptr};
    };
    add(DNNL_ARG_SRC, description.src_desc());
    add(DNNL_ARG_DST, description.dst_desc());
    add(DNNL_ARG_SCRATCHPAD, description.scratchpad_desc());
    if (epilogue_.has_bias()) add(DNNL_ARG_BIAS, description.bias_desc());
    arguments_[DNNL_ARG_WEIGHTS] = {weights, engine(), const_cast<std::byte*>(packed)};
  }

  Index shared_bytes() const {
    return x_bytes_ + static_cast<Index>(arguments_.at(DNNL_ARG_SCRATCHPAD).get_desc().get_size());
  }

  void operator()(const Call& call) const {
    const ScopedThreads scope(call.threads.count);
    apply(rounding_, call.shared_memory, call.operands[0], call.threads);
    arguments_.at(DNNL_ARG_SRC).set_data_handle(call.shared_memory);
    arguments_.at(DNNL_ARG_DST).set_data_handle(call.result);
    arguments_.at(DNNL_ARG_SCRATCHPAD).set_data_handle(call.shared_memory + x_bytes_);
    if (epilogue_.has_bias())
      arguments_.at(DNNL_ARG_BIAS).set_data_handle(epilogue_.output(call).finish.bias);
    convolution_.execute(stream_, arguments_);
    if (!epilogue_.has_rest()) return;
    parallel_for(call.threads, rows_, 4 * rows_ * columns_, [&](Index begin, Index end, int) {
      epilogue_.run(call, {begin, end - begin, 0, columns_});
    });
  }

 private:
  void pack(Memory to, const Contraction& contraction, const Problem& problem) const {
    const AlignedBytes rounded = allocate_aligned(2 * contraction.weights.elements(), cache_line);
    apply(make_rounding(contraction.weights), rounded.get(), contraction.constant_weights,
          contraction.threads);
    Memory from({problem.weights, Memory::data_type::bf16, problem.weight_strides}, engine(), rounded.get());
    dnnl::reorder(from, to).execute(stream_, from, to);
  }

  Convolution convolution_;
  dnnl::stream stream_;
  std::unordered_map<int, Memory> arguments_;
  Kernel rounding_;
  Epilogue epilogue_;
  Index columns_, rows_, x_bytes_;
};

bool is_suitable(const Contraction& contraction) {
  const Layout& result = contraction.result;
  const Index columns = result.dims.back();
  return contraction.allow_bf16 && contraction.packed != nullptr && result.type == DataType::fp32 &&
         result.is_dense() && contraction.x.elements() > 0 && columns >= least_columns &&
         contraction.weights.elements() >= least_depth * columns &&
         // oneDNN counts in 32 bits here and there.
         std::max(result.elements(), contraction.x.elements()) < Index{1} << 29 &&
         has_isa(dnnl::cpu_isa::avx512_core_bf16);
}

std::optional<Kernel> make_kernel(const Contraction& contraction, const Problem& problem) try {
  const ScopedThreads scope(contraction.threads.count);
  Epilogue epilogue(contraction.result, contraction.epilogue, true);
  // Older releases add a residual only in their slow kernels.
  if (epilogue.has_residual()) epilogue = {contraction.result, contraction.epilogue, false};
  const Convolution::primitive_desc description = describe(problem, epilogue);
  // Its other implementations are slower than ours in fp32.
  if (!description || !std::string_view(description.impl_info_str()).starts_with("brg")) return std::nullopt;
  const Bf16Convolution convolution(contraction, problem, std::move(epilogue), description);
  return Kernel{.run = convolution, .shared_bytes = convolution.shared_bytes(), .needs_openmp = true};
} catch (const dnnl::error& error) {
  fail(error.status == dnnl_out_of_memory ? ErrorCode::out_of_memory : ErrorCode::internal, "oneDNN: {}",
       error.what());
}

}  // namespace

// A convolution with one tap has the same kernels as a matmul, and older releases have more of them.
std::optional<Kernel> make_bf16_matmul(const Contraction& contraction) {
  const Index depth = contraction.x.dims.back();
  const Index columns = contraction.result.dims.back();
  if (!is_suitable(contraction) || contraction.weights.elements() != depth * columns) return std::nullopt;
  const Index rows = contraction.result.elements() / columns;
  return make_kernel(contraction, {{1, depth, rows},
                                   {1, columns, rows},
                                   {columns, depth, 1},
                                   {1, columns, columns * depth},
                                   {1},
                                   {0},
                                   {0},
                                   {0}});
}

std::optional<Kernel> make_bf16_conv(const Contraction& contraction, const std::vector<Sliding>& sliding,
                                     Index groups) {
  if (!is_suitable(contraction) || groups != 1 || sliding.size() > 3) return std::nullopt;
  const Indices& weights = contraction.weights.dims;
  Problem problem{channels_first(contraction.x.dims), channels_first(contraction.result.dims),
                  channels_first(weights), channels_first(Layout::dense(DataType::uint8, weights).strides)};
  for (int axis = 2; const auto& [size, stride, dilation, before] : sliding) {
    const Index last_tap = (problem.result[axis] - 1) * stride + (size - 1) * dilation - before;
    const Index after = std::max<Index>(last_tap + 1 - problem.x[axis++], 0);
    // A window that lies wholly in the padding is rare, and is left to the general kernel.
    if (std::max(before, after) > (size - 1) * dilation) return std::nullopt;
    problem.strides.push_back(stride);
    problem.dilations.push_back(dilation - 1);
    problem.before.push_back(before);
    problem.after.push_back(after);
  }
  return make_kernel(contraction, problem);
}

// Our own multiplier is missing where the instruction set has been limited.
bool has_bf16_matrix_unit() { return bf16_multiplier() && has_isa(dnnl::cpu_isa::avx512_core_amx); }

}  // namespace stoker::kernels

#else

namespace stoker::kernels {

std::optional<Kernel> make_bf16_matmul(const Contraction& /*contraction*/) { return std::nullopt; }

std::optional<Kernel> make_bf16_conv(const Contraction& /*contraction*/,
                                     const std::vector<Sliding>& /*sliding*/, Index /*groups*/) {
  return std::nullopt;
}

bool has_bf16_matrix_unit() { return false; }

}  // namespace stoker::kernels

#endif
