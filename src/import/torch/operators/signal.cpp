// The IR has no complex type. A complex tensor is an object that only the operators here can look into.

#include <array>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::torch {
namespace {

struct Complex final : Object {
  explicit Complex(Edge pairs) : pairs(pairs) {}
  std::string type_name() const override { return "ComplexTensor"; }

  /// With a last axis for the real and the imaginary part.
  Edge pairs;
};

Value as_complex(Edge pairs) { return ObjectPtr(std::make_shared<Complex>(pairs)); }

// A real tensor gets a last axis of one part.
Edge parts_of(Call& in, Call::Name name = "self") {
  const auto* object = in.value(name).as<ObjectPtr>();
  const auto* complex = object != nullptr ? dynamic_cast<const Complex*>(object->get()) : nullptr;
  if (complex != nullptr) return in.tracer().local(complex->pairs);
  return ops::unsqueeze(in.as(name, float_type(in.result_type({name}))), {-1});
}

Edge view_as_real(Call& in) { return parts_of(in); }
Value view_as_complex(Call& in) {
  return as_complex(require_shape(in.self(), ops::join(ops::sizes(in.self(), 0, in.tensor().rank() - 1), {2}),
                                  "the last axis must hold pairs"));
}

template <int Index>
Edge part(Call& in) {
  return ops::index_axis(parts_of(in), -1, Index);
}

Edge magnitude(Call& in) { return ops::squeeze(ops::l2_norm(parts_of(in), {-1}), {-1}); }
Edge angle(Call& in) { return ops::atan2(part<1>(in), part<0>(in)); }

Value size(Call& in) {
  const Edge real = part<0>(in);
  return in.has("dim") ? Value(ops::size(real, in.integer("dim")))
                       : Value(List({real->shape.begin(), real->shape.end()}));
}

Value reshape_pairs(Call& in) {
  const Value result = call_operator(in.tracer(), "aten::reshape", {{part<0>(in), in.value("size")}});
  return as_complex(reshape(parts_of(in), ops::join(result.as<Tensor>()->shape(), {2})));
}

template <bool IsInverse, bool IsOneSided>
Value transform(Call& in) {
  const Edge x = parts_of(in);
  const int axis = ir::normalize_axis(in.integer("dim", -1), x->rank() - 1);
  const Dim length = in.dim("n", IsInverse && IsOneSided ? 2 * (x->shape[axis] - 1) : x->shape[axis]);
  require(in.graph(), less(0, length), "the length must be positive");
  Edge y = (IsInverse ? ops::inverse_fourier_transform : ops::fourier_transform)(x, axis, length, IsOneSided);
  if (const std::string_view norm = in.text("norm", "backward"); norm != "backward") {
    const Edge factor = norm == "ortho" ? ops::sqrt(ops::dim_like(y, length)) : ops::dim_like(y, length);
    y = IsInverse ? y * factor : y / factor;
  }
  return IsInverse && IsOneSided ? Value(ops::squeeze(y, {-1})) : as_complex(y);
}

Value short_time_transform(Call& in) {
  const Dim length = in.dim("n_fft");
  const Dim step = in.dim("hop_length", length / 4);
  require(in.graph(), less(0, length) * less(0, step), "the frame's length and step must be positive");
  const Edge given = parts_of(in);
  Edge signal = with_rank(given, 3);
  if (in.flag("center")) {
    const std::string_view mode = in.text("pad_mode", "reflect");
    support_only(mode == "reflect" || mode == "constant", "this padding");
    signal = mode == "reflect" ? ops::extend_axis(signal, 1, length / 2, length / 2, ops::Border::reflect)
                               : ops::pad_axis(signal, 1, length / 2, length / 2);
  }
  Edge window = in.has("window") ? in.as("window", signal->type)
                                 : ops::full(in.graph(), signal->type, {in.dim("win_length", length)}, 1);
  const Dim margin = length - ops::size(window, 0);
  window = ops::pad_axis(window, 0, margin / 2, margin - margin / 2);
  if (in.flag("normalized")) window = window / ops::sqrt(ops::dim_like(window, length));
  Edge y = move_axis(ops::short_time_fourier_transform(signal, window, length, step,
                                                       in.flag("onesided", given->shape.back() == 1)),
                     1, 2);
  if (given->rank() == 2) y = ops::squeeze(y, {0});
  return in.flag("return_complex", given->shape.back() == 2) ? as_complex(y) : Value(y);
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

constexpr std::string_view complex = "self:ComplexTensor";
constexpr std::string_view fourier = "self n dim norm";
constexpr std::string_view window = "window_length periodic alpha beta * dtype";

constexpr auto table = std::to_array<Operator>({
    {"abs", complex, magnitude},
    {"angle", complex, angle},
    {"blackman_window", window, blackman_window},
    {"fft_fft", fourier, transform<false, false>},
    {"fft_ifft", fourier, transform<true, false>},
    {"fft_irfft", fourier, transform<true, true>},
    {"fft_rfft", fourier, transform<false, true>},
    {"hamming_window", window, hamming_window},
    {"hann_window", window, hann_window},
    {"imag", complex, part<1>},
    {"real", "self", part<0>},
    {"reshape view", "self:ComplexTensor size", reshape_pairs},
    {"size sym_size", "self:ComplexTensor dim", size},
    {"stft",
     "self n_fft hop_length win_length window center:bool pad_mode:str normalized onesided return_complex "
     "align_to_window | "
     "self n_fft hop_length win_length window normalized onesided return_complex align_to_window",
     short_time_transform},
    {"view_as_complex", "self", view_as_complex},
    {"view_as_real", complex, view_as_real},
});

}  // namespace

Table signal_operators() { return table; }

}  // namespace stoker::torch
