#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

Dim positive_size(Call& in, int index) {
  const Dim size = ops::size_from(in.input(index), {1, shape::infinity});
  require(in.graph(), less(0, size), fmt::format("input {} must be positive", index));
  return size;
}

Edge dft(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.optional_input(2) ? ops::axis_of(x, in.known_integer(2))
                                        : in.axis(x->rank(), in.opset() < 20 ? 1 : -2);
  const bool one_sided = in.flag("onesided");
  const bool inverse = in.flag("inverse");
  const Dim whole = inverse && one_sided ? 2 * (ops::size(x, axis) - 1) : ops::size(x, axis);
  const Dim length = in.optional_input(1) ? positive_size(in, 1) : whole;
  return (inverse ? ops::inverse_fourier_transform : ops::fourier_transform)(x, axis, length, one_sided);
}

Edge stft(Call& in) {
  const Edge signal = in.input(0)->rank() == 2 ? ops::unsqueeze(in.input(0), {2}) : in.input(0);
  const Edge window = in.optional_input(2);
  const Dim step = positive_size(in, 1);
  const Dim length = window                 ? ops::size(window, 0)
                     : in.optional_input(3) ? positive_size(in, 3)
                                            : ops::size(signal, 1);
  return ops::short_time_fourier_transform(signal, window, length, step, in.flag("onesided", true));
}

Edge cosine_window(Call& in, double constant, double first, double second) {
  return cast(ops::cosine_window(in.graph(), positive_size(in, 0), in.flag("periodic", true), constant, first,
                                 second),
              in.type("output_datatype", DataType::fp32));
}

Edge hann_window(Call& in) { return cosine_window(in, 0.5, 0.5, 0); }
Edge hamming_window(Call& in) { return cosine_window(in, 25.0 / 46, 21.0 / 46, 0); }
Edge blackman_window(Call& in) { return cosine_window(in, 0.42, 0.5, 0.08); }

// Triangles over whole bins, with corners that are evenly spaced in mels.
Edge mel_weight_matrix(Call& in) {
  const auto real = [&](int index) { return cast(in.scalar(index), DataType::fp64); };
  const auto count_up = [&](const Dim& count) { return cast(iota(in.graph(), count), DataType::fp64); };
  const Dim bands = positive_size(in, 0);
  const Edge lowest = ops::log(real(3) / 700 + 1);
  const Edge spacing = (ops::log(real(4) / 700 + 1) - lowest) / (real(0) + 2);
  const Edge hertz = ir::map(Opcode::expm1, {count_up(bands + 2) * spacing + lowest}) * 700;
  const Edge corners = ops::floor((real(1) + 1) * hertz / real(2));
  const Edge left = slice_axis(corners, 0, 0, bands);
  const Edge peak = slice_axis(corners, 0, 1, bands);
  const Edge right = slice_axis(corners, 0, 2, bands);

  const Edge bin = ops::along(count_up(positive_size(in, 1) / 2 + 1), 0, 2);
  const Edge slope =
      select(ops::less(bin, peak), (bin - left) / (peak - left), (right - bin) / (right - peak));
  return cast(ops::keep_if(ir::map(Opcode::bit_not, {ops::equal(bin, peak)}), ops::maximum(slope, 0), 1),
              in.type("output_datatype", DataType::fp32));
}

constexpr std::string_view transform_note = "On a GPU it is matrix products in fp64.";

constexpr auto table = std::to_array<Operator>({
    {"BlackmanWindow", 17, blackman_window},
    {"DFT", 17, dft, transform_note},
    {"HammingWindow", 17, hamming_window},
    {"HannWindow", 17, hann_window},
    {"MelWeightMatrix", 17, mel_weight_matrix},
    {"STFT", 17, stft, transform_note},
});

}  // namespace

Table signal_operators() { return table; }

}  // namespace stoker::onnx
