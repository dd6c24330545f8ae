#include <algorithm>
#include <array>

#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

// As `ops::fourier_transform` takes a signal.
Edge signal_of(Call& in) {
  if (const auto* complex = in.value("self").as<ComplexTensor>()) return in.tracer().read(complex->pairs);
  return ops::unsqueeze(in.as("self", float_type(in.self()->type)), {-1});
}

struct Transform {
  bool is_inverse;
  /// Along the last of the axes.
  bool is_one_sided;
  Axes axes;
  /// Empty for the signal's own.
  Dims lengths;
  /// The result is divided by the length to this power: 0, 1/2 or 1.
  double scaling;
};

// PyTorch puts the transformed axes last in memory.
Tensor with_fastest(Edge result, const Axes& fastest) {
  Axes order = ops::axis_range(0, result->rank());
  std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::contains(fastest, axis); });
  return laid_out(result, order);
}

Value apply(Call& in, const Transform& how) {
  Edge x = signal_of(in);
  expect(how.lengths.empty() || how.lengths.size() == how.axes.size(),
         "the lengths and the axes differ in number");
  for (std::size_t step = 0; step < how.axes.size(); ++step) {
    // The one-sided axis is the first on the way there, and the last on the way back.
    const std::size_t i = how.is_inverse ? step : how.axes.size() - 1 - step;
    const bool is_one_sided = how.is_one_sided && i + 1 == how.axes.size();
    const Dim own = x->shape[how.axes[i]];
    const Dim usual = how.is_inverse && is_one_sided ? 2 * (own - 1) : own;
    const Dim length = how.lengths.empty() || how.lengths[i] == -1 ? usual : how.lengths[i];
    x = (how.is_inverse ? ops::inverse_fourier_transform : ops::fourier_transform)(x, how.axes[i], length,
                                                                                   is_one_sided);
    const double power = (how.is_inverse ? 1 : 0) - how.scaling;
    if (power != 0) x = x * ops::power(ops::dim_like(x, length), number_like(x, power));
  }
  if (x->shape.back() == 1) return with_fastest(ops::squeeze(x, {-1}), how.axes);
  Axes fastest = how.axes;
  fastest.push_back(x->rank() - 1);
  return ComplexTensor{with_fastest(x, fastest)};
}

Axes transformed_axes(Call& in, int usual_count) {
  const int rank = signal_of(in)->rank() - 1;
  if (in.has("dim")) return ops::normalize_axes(in.integers("dim"), rank);
  const int count = usual_count > 0 ? usual_count
                    : in.has("s")   ? static_cast<int>(in.dims("s").size())
                                    : rank;
  expect(count <= rank, "a tensor of rank {} has too few axes", rank);
  return ops::axis_range(rank - count, rank);
}

/// Over `Count` axes, or with 0 over any number.
template <bool IsInverse, bool IsOneSided, int Count>
Value transform(Call& in) {
  const std::string_view norm = in.text("norm", "backward");
  const double scaling = norm == "ortho" ? 0.5 : (norm == "backward") == IsInverse ? 1 : 0;
  return apply(
      in, {IsInverse, IsOneSided, transformed_axes(in, Count), in.has("s") ? in.dims("s") : Dims(), scaling});
}

// What those decompose into.
Value core_transform(Call& in) {
  const bool is_to_real = in.has("last_dim_size");
  Transform how{is_to_real || !in.flag("forward", true),
                is_to_real || in.flag("onesided"),
                transformed_axes(in, 0),
                {},
                in.real("normalization") / 2};
  how.lengths.assign(how.axes.size(), -1);
  if (is_to_real && !how.axes.empty()) how.lengths.back() = in.dim("last_dim_size");
  return apply(in, how);
}

template <bool IsOneSided>
Edge frequencies(Call& in) {
  const Dim length = in.extents("n").at(0);
  const Edge bins = iota(in.graph(), IsOneSided ? length / 2 + 1 : length);
  const Edge whole = ops::dim_like(bins, length);
  const Edge turns = IsOneSided ? bins : select(ops::less(bins * 2, whole), bins, bins - whole);
  return cast(cast(turns, DataType::fp64) / (cast(whole, DataType::fp64) * in.real("d", 1)),
              in.type(DataType::fp32));
}

// Centred in a frame.
Edge window_of(Call& in, DataType type) {
  const Dim length = in.dim("n_fft");
  const Edge window = in.has("window") ? in.as("window", type)
                                       : ops::full(in.graph(), type, {in.dim("win_length", length)}, 1);
  const Dim margin = length - ops::size(window, 0);
  return ops::pad_axis(window, 0, margin / 2, margin - margin / 2);
}

Edge inverse_short_time_transform(Call& in) {
  support_only(!in.flag("return_complex"), "a complex result");
  const std::int64_t length = in.integer("n_fft"), step = in.integer("hop_length", length / 4);
  expect(length > 0 && step > 0, "the frame's length and step must be positive");
  const Edge given = signal_of(in);
  const Edge spectrum = with_rank(given, 4);
  const Edge window = ops::along(window_of(in, given->type), 1, 3);
  const bool is_one_sided = in.flag("onesided", spectrum->shape[1] != length);
  Edge frames =
      ops::index_axis(ops::inverse_fourier_transform(spectrum, 1, length, is_one_sided), -1, 0) * window;
  if (in.flag("normalized")) frames = frames * ops::sqrt(ops::dim_like(frames, length));
  const Dim whole = length + step * (frames->shape[2] - 1);
  const auto overlap = [&](Edge x) {
    return ops::flatten(ops::fold_windows(x, {whole}, {{length, step}}), 0, 2);
  };
  const Edge signal = overlap(frames) / overlap(broadcast(window * window, {1, length, frames->shape[2]}));
  const Dim margin = in.flag("center", true) ? length / 2 : 0;
  const Edge kept = ops::pad_axis(signal, 1, -margin, in.dim("length", whole - 2 * margin) + margin - whole);
  return given->rank() == 3 ? ops::squeeze(kept, {0}) : kept;
}

Value short_time_transform(Call& in) {
  const Dim length = in.dim("n_fft");
  const Dim step = in.dim("hop_length", length / 4);
  require(in.graph(), less(0, length) * less(0, step), "the frame's length and step must be positive");
  const Edge given = signal_of(in);
  Edge signal = with_rank(given, 3);
  if (in.flag("center")) {
    const std::string_view mode = in.text("pad_mode", "reflect");
    support_only(mode == "reflect" || mode == "constant", "this padding");
    signal = mode == "reflect" ? ops::extend_axis(signal, 1, length / 2, length / 2, ops::Border::reflect)
                               : ops::pad_axis(signal, 1, length / 2, length / 2);
  }
  Edge window = window_of(in, signal->type);
  if (in.flag("normalized")) window = window / ops::sqrt(ops::dim_like(window, length));
  Edge y = move_axis(ops::short_time_fourier_transform(signal, window, length, step,
                                                       in.flag("onesided", given->shape.back() == 1)),
                     1, 2);
  if (given->rank() == 2) y = ops::squeeze(y, {0});
  const Tensor pairs = with_fastest(y, {y->rank() - 3, y->rank() - 1});
  return in.flag("return_complex", given->shape.back() == 2) ? ComplexTensor{pairs} : Value(pairs);
}

Edge cosine_window(Call& in, double constant, double first, double second) {
  const Dim length = in.extents("window_length").at(0);
  const Edge window =
      ops::cosine_window(in.graph(), length, in.flag("periodic", true), constant, first, second);
  return cast(ops::keep_if(ops::greater(dim_value(in.graph(), length), 1), window, 1),
              in.type(DataType::fp32));
}

Edge hann_window(Call& in) { return cosine_window(in, 0.5, 0.5, 0); }
Edge hamming_window(Call& in) { return cosine_window(in, in.real("alpha", 0.54), in.real("beta", 0.46), 0); }
Edge blackman_window(Call& in) { return cosine_window(in, 0.42, 0.5, 0.08); }

constexpr std::string_view fourier = "self s dim norm";
constexpr std::string_view window = "window_length periodic alpha beta * dtype";

constexpr auto table = std::to_array<Operator>({
    {"_fft_c2c", "self dim normalization forward", core_transform},
    {"_fft_c2r", "self dim normalization last_dim_size", core_transform},
    {"_fft_r2c", "self dim normalization onesided", core_transform},
    {"blackman_window", window, blackman_window},
    {"fft_fft", fourier, transform<false, false, 1>},
    {"fft_fft2", fourier, transform<false, false, 2>},
    {"fft_fftfreq", "n d * dtype", frequencies<false>},
    {"fft_fftn", fourier, transform<false, false, 0>},
    {"fft_ifft", fourier, transform<true, false, 1>},
    {"fft_ifft2", fourier, transform<true, false, 2>},
    {"fft_ifftn", fourier, transform<true, false, 0>},
    {"fft_irfft", fourier, transform<true, true, 1>},
    {"fft_irfft2", fourier, transform<true, true, 2>},
    {"fft_irfftn", fourier, transform<true, true, 0>},
    {"fft_rfft", fourier, transform<false, true, 1>},
    {"fft_rfft2", fourier, transform<false, true, 2>},
    {"fft_rfftfreq", "n d * dtype", frequencies<true>},
    {"fft_rfftn", fourier, transform<false, true, 0>},
    {"hamming_window", window, hamming_window},
    {"hann_window", window, hann_window},
    {"istft", "self n_fft hop_length win_length window center normalized onesided length return_complex",
     inverse_short_time_transform},
    {"stft",
     "self n_fft hop_length win_length window center:bool pad_mode:str normalized onesided return_complex "
     "align_to_window | "
     "self n_fft hop_length win_length window normalized onesided return_complex align_to_window",
     short_time_transform},
});

}  // namespace

Table signal_operators() { return table; }

}  // namespace stoker::torch
