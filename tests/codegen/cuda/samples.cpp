#include "codegen/cuda/samples.h"

#include <cmath>
#include <limits>

namespace stoker::test {
namespace {

using namespace ir;
using enum DataType;

Sliding same(std::int64_t size, std::int64_t stride = 1, std::int64_t dilation = 1) {
  return {size, stride, dilation, size / 2 * dilation, size / 2 * dilation};
}

Edge relu(Edge x) { return map(Opcode::max, {x, number_like(x, 0)}); }
Edge silu(Edge x) { return x * map(Opcode::sigmoid, {x}); }

Sample linear_layer(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  return {
      "linear_" + std::to_string(rows) + "x" + std::to_string(depth) + "x" + std::to_string(columns),
      [=](Sketch& s) -> Edges {
        return {map(Opcode::gelu, {s.linear(s.input({rows, depth}), columns)}) + s.input({rows, columns})};
      },
      true};
}

Sample convolution(const std::string& name, const Dims& shape, std::int64_t outputs,
                   const std::vector<Sliding>& axes, std::int64_t groups = 1) {
  return {"conv_" + name,
          [=](Sketch& s) -> Edges { return {silu(s.conv(s.input(shape), outputs, axes, groups))}; }, true};
}

Sample of_varying_size(const std::string& name, std::int64_t most) {
  return {"conv_" + name,
          [=](Sketch& s) -> Edges {
            const Edge x = s.input({3, s.varying(37, most), s.varying(1, most, 20), 5});
            return {s.conv(relu(s.conv(x, 32, {same(3, 2), same(3, 2)})), 24, {same(3), same(3)})};
          },
          true};
}

// A few inputs are infinite, and the result shows which outputs they have reached.
Sample with_infinities(const std::string& name, const Dims& shape, std::int64_t outputs,
                       const std::vector<Sliding>& axes, std::int64_t groups = 1) {
  return {"conv_infinite_" + name,
          [=](Sketch& s) -> Edges {
            const Edge x = s.input(shape);
            const Edge infinity = number_like(x, std::numeric_limits<double>::infinity());
            const Edge is_rare = map(Opcode::less, {x, number_like(x, -0.998)});
            const Edge y = s.conv(select(is_rare, infinity, x), outputs, axes, groups);
            return {select(map(Opcode::less, {map(Opcode::abs, {y}), infinity}), y, number_like(y, 3))};
          },
          true};
}

struct Heads {
  std::int64_t heads, groups, queries, keys, depth, value_depth = depth;
  bool causal = false;
  Dims bias;
};

Sample attending(const std::string& name, const Heads& h) {
  return {"attention_" + name,
          [=](Sketch& s) -> Edges {
            const auto rows = [&](std::int64_t heads, std::int64_t length, std::int64_t depth) {
              return transpose(s.input({2, length, heads, depth}, fp32, -2, 2), {0, 2, 1, 3});
            };
            const Edge q = rows(h.heads, h.queries, h.depth);
            const Edge k = rows(h.groups, h.keys, h.depth);
            const Edge v = rows(h.groups, h.keys, h.value_depth);
            const Edge bias = h.bias.empty() ? Edge() : s.input(h.bias);
            return {transpose(attention(q, k, v, bias, {1 / std::sqrt(h.depth), h.causal}), {0, 2, 1, 3})};
          },
          true};
}

Edges every_opcode(Sketch& s, DataType type, double low, double high) {
  const Edge a = s.input({5, 8}, type, low, high);
  const Edge b = s.input({1, 8}, type, low, high);
  Edges values;
  Edges truths;
  for (int code = static_cast<int>(Opcode::neg); code < static_cast<int>(Opcode::select); ++code) {
    const auto opcode = static_cast<Opcode>(code);
    if (!scalar::accepts(opcode, type)) continue;
    const Edge x = opcode == Opcode::acosh ? a + 1 : a;
    (scalar::is_comparison(opcode) ? truths : values)
        .push_back(map(opcode, scalar::arity(opcode) == 1 ? Edges{x} : Edges{x, b}));
  }
  values.push_back(select(truths[1], a, b));
  return {concat(values, 0), concat(truths, 0)};
}

Edges transformer_layer(Sketch& s, const Dim& batch, const Dim& length) {
  const Edge x = normalize(gather(s.weights({1, 700, 96}), s.input({batch, length, 1}, int64, 0, 700), 1), -1,
                           1e-5, true);
  const Edge is_seen = s.input({batch, 1, 1, length}, boolean);
  const Edge mask =
      select(is_seen, number(s.graph, fp32, 0), number(s.graph, fp32, std::numeric_limits<float>::lowest()));
  const auto heads = [&] {
    return transpose(reshape(s.linear(x, 96), {batch, length, 3, 32}), {0, 2, 1, 3});
  };
  const Edge q = heads();
  const Edge k = heads();
  const Edge mixed = matmul(softmax(matmul(q, transpose(k, {0, 1, 3, 2})) * 0.2 + mask, -1), heads());
  const Edge y =
      normalize(x + s.linear(reshape(transpose(mixed, {0, 2, 1, 3}), x->shape), 96), -1, 1e-5, true);
  const Edge z = y * s.weights({96}) + s.weights({96});
  return {normalize(z + s.linear(map(Opcode::gelu, {s.linear(z, 384)}), 96), -1, 1e-5, true)};
}

Edges inverted_residual(Sketch& s, const Dim& batch, const Dim& size) {
  const Edge image =
      transpose(cast(s.input({batch, 3, size, size}, uint8, 0, 256), fp32) / 255, {0, 2, 3, 1});
  const Edge x = silu(s.conv(image, 24, {same(3, 2), same(3, 2)}));
  const Edge wide = silu(s.conv(silu(s.conv(x, 144, {{}, {}})), 144, {same(5), same(5)}, 144));
  const Edge gate =
      map(Opcode::sigmoid, {s.conv(silu(s.conv(mean(wide, {1, 2}), 6, {{}, {}})), 144, {{}, {}})});
  const Edge y = x + s.conv(wide * gate, 24, {{}, {}});
  const Edge pooled = window(Reduction::max, y, {{}, same(3), same(3), {}});
  return {transpose(s.conv(concat({y, pooled, x}, 3), 10, {same(3), same(3)}), {0, 3, 1, 2})};
}

std::vector<Sample> contractions() {
  return {
      linear_layer(1, 200, 1000),
      linear_layer(77, 768, 96),
      linear_layer(130, 27, 51),
      linear_layer(128, 3072, 256),
      linear_layer(4100, 136, 776),
      linear_layer(40000, 16, 24),
      {"linear_plus_lookup",
       [](Sketch& s) -> Edges {
         const Edge order = cast(s.weights({1, 2048}, 99) * 0.5 + 50, int64);
         return {s.linear(s.input({2048, 16}), 2048) + gather(s.input({2048, 100}), order, 1)};
       },
       true},
      convolution("3x3", {2, 14, 13, 96}, 72, {same(3), same(3)}),
      convolution("deep", {1, 7, 7, 512}, 128, {same(3), same(3)}),
      convolution("large", {6, 56, 56, 64}, 128, {same(3), same(3)}),
      convolution("strided_pointwise", {3, 9, 10, 32}, 64, {same(1, 2), same(1, 2)}),
      convolution("lopsided", {2, 17, 21, 16}, 40, {{3, 2, 2, 0, 3}, {4, 3, 1, 2, 1}}),
      convolution("odd_channels", {2, 9, 9, 21}, 13, {same(3), same(3)}),
      convolution("stem", {2, 33, 30, 3}, 64, {same(7, 2), same(7, 2)}),
      convolution("patches", {2, 32, 48, 3}, 96, {{16, 16}, {16, 16}}),
      convolution("line", {2, 100, 80}, 48, {same(3, 2)}),
      convolution("volume", {1, 5, 6, 7, 16}, 32, {same(3), same(3, 2), same(3)}),
      convolution("groups", {2, 8, 8, 128}, 128, {same(3), same(3)}, 32),
      with_infinities("groups", {2, 9, 8, 128}, 128, {same(3), same(3)}, 32),
      with_infinities("odd_groups", {1, 20, 21, 15}, 21, {same(1), same(1)}, 3),
      with_infinities("stem", {2, 33, 30, 3}, 64, {same(7, 2), same(7, 2)}),
      of_varying_size("bounded", 300),
      of_varying_size("unbounded", shape::infinity),
      convolution("multiplier", {1, 8, 8, 6}, 12, {same(3), same(3)}, 6),
      convolution("depthwise", {2, 15, 14, 96}, 96, {same(3, 2), same(3, 2)}, 96),
      convolution("depthwise_wide", {5, 28, 28, 40}, 40, {same(7), same(7)}, 40),
      convolution("depthwise_dilated", {1, 11, 12, 7}, 7, {same(3, 1, 2), same(5, 1, 3)}, 7),
      convolution("depthwise_line", {2, 50, 32}, 32, {same(31)}, 32),
      attending("plain", {3, 3, 128, 128, 64}),
      attending("ragged", {2, 2, 77, 197, 40, 20, false, {2, 1, 1, 197}}),
      attending("causal_groups", {4, 2, 300, 300, 128, 128, true}),
      attending("biased", {2, 1, 50, 96, 32, 32, false, {1, 2, 50, 96}}),
      attending("one_query", {4, 4, 1, 1000, 64}),
      attending("few_queries", {2, 1, 3, 700, 48, 48, false, {2, 1, 3, 700}}),
      attending("causal_long", {1, 1, 530, 530, 32, 32, true}),
      attending("padded", {2, 2, 200, 333, 40, 104}),
      attending("deep", {1, 1, 20, 20, 160}),
      {"shuffles",
       [](Sketch& s) -> Edges {
         const Dim rows = s.varying(5, 50);
         Edge x = s.linear(s.input({rows, 16}), 16);
         for (int i = 0; i < 40; ++i) x = -transpose(reshape(x, {16, rows}), {1, 0});
         return {s.linear(x, 8)};
       },
       true},
      {"batched_product",
       [](Sketch& s) -> Edges { return {matmul(s.input({3, 1, 37, 50}), s.input({1, 2, 50, 45}))}; }, true},
      {"weights_from_input",
       [](Sketch& s) -> Edges { return {relu(matmul(s.input({70, 64}), s.input({64, 40})))}; }, true},
      {"varying_depth",
       [](Sketch& s) -> Edges {
         const Dim depth = s.varying(45);
         return {matmul(s.input({2, s.varying(9), depth}), s.input({2, depth, s.varying(35)}))};
       },
       true},
      {"label_beside_logits",
       [](Sketch& s) -> Edges {
         const Edge logits = s.linear(s.input({4, 64}), 16);
         return {logits, arg_reduce(Reduction::max, logits, 1)};
       },
       true},
      {"low_temperature",
       [](Sketch& s) -> Edges {
         return {reduce(
             Reduction::sum,
             softmax(matmul(s.input({4, 64}, fp32, 0, 9), s.input({64, 16}, fp32, 0, 9)) / 1e-3, 1), {1})};
       },
       true},
      {"branches",
       [](Sketch& s) -> Edges {
         const Edge x = silu(s.conv(s.input({2, 12, 12, 16}), 64, {{}, {}}));
         const Edge half = slice_axis(x, 3, 32, 32);
         const Edge y = half + silu(s.conv(half, 32, {same(3), same(3)}));
         const Edge z = silu(s.conv(y, 32, {same(3), same(3)}, 32));
         const Edge all = concat({slice_axis(x, 3, 0, 32), half, y, z, slice_axis(y, 3, 8, 8)}, 3);
         const Edge some = concat({s.conv(all, 24, {{}, {}}), s.conv(all, 8, {same(3), same(3)})}, 3);
         return {
             s.conv(some, 21, {{}, {}}),
             concat({s.conv(y, 8, {{}, {}}), s.conv(relu(s.conv(x, 13, {{}, {}})), 8, {same(3), same(3)})},
                    3)};
       },
       true},
      {"transformer", [](Sketch& s) { return transformer_layer(s, 2, 40); }, true},
      {"transformer_in_range",
       [](Sketch& s) { return transformer_layer(s, s.varying(3, 8), s.varying(21, 128)); }, true},
      {"transformer_first_and_last_tokens",
       [](Sketch& s) -> Edges {
         const Dim length = s.varying(21, 128);
         return {slice_axis(transformer_layer(s, 1, 40).front(), 1, 0, 1),
                 slice_axis(transformer_layer(s, s.varying(3, 8), length).front(), 1, length - 1, 1)};
       },
       true},
      {"transformer_far_above_its_optimum",
       [](Sketch& s) { return transformer_layer(s, s.varying(30, 32, 1), s.varying(200, 256, 16)); }, true},
      {"wide_indices",
       [](Sketch& s) {
         // One huge tensor, of which little is needed, makes the whole run take the kernels for such sizes.
         const Edge huge = s.input({s.varying(300), 1}, uint8, 0, 99) + s.input({1, 1 << 20}, uint8, 0, 99);
         Edges outputs = inverted_residual(s, s.varying(3), s.varying(29));
         outputs.push_back(transformer_layer(s, s.varying(2), s.varying(70)).front());
         outputs.push_back(slice_axis(reshape(huge, {huge->elements()}), 0, huge->elements() - 9, 9));
         return outputs;
       },
       true},
      {"transformer_unbounded", [](Sketch& s) { return transformer_layer(s, s.varying(2), s.varying(70)); },
       true},
      {"inverted_residual", [](Sketch& s) { return inverted_residual(s, 2, 38); }, true},
      {"inverted_residual_unbounded",
       [](Sketch& s) { return inverted_residual(s, s.varying(3), s.varying(29)); }, true},
  };
}

std::vector<Sample> others() {
  using enum Reduction;
  return {
      {"opcodes_fp32", [](Sketch& s) { return every_opcode(s, fp32, 0.1, 0.9); }},
      {"opcodes_fp64", [](Sketch& s) { return every_opcode(s, fp64, 0.1, 0.9); }},
      {"opcodes_int8", [](Sketch& s) { return every_opcode(s, int8, -9, 9); }},
      {"opcodes_uint16", [](Sketch& s) { return every_opcode(s, uint16, 0, 20); }},
      {"opcodes_int64", [](Sketch& s) { return every_opcode(s, int64, -70, 70); }},
      {"opcodes_bool", [](Sketch& s) { return every_opcode(s, boolean, 0, 1); }},
      {"casts",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({3, 16}, fp32, -300, 300);
         return {cast(x, uint8),   cast(x, fp16),        cast(x, bf16),
                 cast(x, boolean), cast(x * 1e8, int32), bitcast(x, uint32)};
       }},
      {"movement",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({3, s.varying(10), 24});
         const Edge padded = pad(x, {1, 2, 8}, {0, -1, 8}, number_like(x, 7));
         return {transpose(padded, {2, 0, 1}),
                 slice_axis(x, 2, 22, 8, -3),
                 x,
                 broadcast(s.input({1, 5}), {4, 5}),
                 concat({x, x * 2, slice_axis(x, 2, 3, 5)}, 2),
                 cast(dim_values(s.graph, {int64, {3}}, x->shape), fp32)};
       }},
      {"short_rows",
       [](Sketch& s) -> Edges {
         const auto masked = [&](std::int64_t width, const Dims& mask) {
           return select(s.input(mask, boolean), transpose(s.input({width, 40000}), {1, 0}),
                         number(s.graph, fp32, 0));
         };
         return {masked(24, {24}), masked(12, {40000, 12})};
       }},
      {"gathers",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({4, 9, 16}, fp16);
         return {gather(x, s.input({1, 5, 1}, int32, -9, 9), 1),
                 gather(x, s.input({4, 9, 7}, int64, 0, 16), 2)};
       }},
      {"scatters",
       [](Sketch& s) -> Edges {
         const Edge indices = s.input({30, 4}, int64, -6, 6);
         const Edge x = s.input({6, 4});
         const Edge updates = s.input({30, 4});
         return {scatter(x, indices, updates, 0), scatter(x, indices, updates, 0, sum) + 1,
                 scatter(cast(x * 9, int32), indices, cast(updates * 9, int32), 0, min)};
       }},
      {"scattered_extremes",
       [](Sketch& s) -> Edges {
         const Edge indices = s.input({3000}, int64, -41, 41);
         const auto extreme = [&](DataType type, Reduction reduction) {
           return scatter(cast(s.input({41}), type), indices, cast(s.input({3000}), type), 0, reduction);
         };
         return {extreme(fp32, max), extreme(fp32, min), extreme(fp16, max), extreme(bf16, min),
                 extreme(fp64, max)};
       }},
      {"long_scatters",
       [](Sketch& s) -> Edges {
         const Dim length = s.varying(1001, 5000, 1000), columns = s.varying(3, 9000, 2);
         return {scatter(s.input({300}), s.input({length}, int64, -300, 300), s.input({length}), 0, sum),
                 scatter(s.input({5, columns}), s.input({70, 1}, int32, 0, 5), s.input({70, columns}), 0,
                         product),
                 scatter(s.input({2, 9}, uint8), s.input({2, 257}, int64, 0, 9),
                         s.input({2, 257}, uint8, 0, 200), 1, max)};
       }},
      {"large_windows",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({s.varying(2, 8), 41, 40, 64});
         return {window(max, x, {{}, {13, 1, 1, 6, 6}, {13, 1, 1, 6, 6}, {}}),
                 window(sum, x, {{}, {16, 2, 1, 9, 8}, {15, 1, 2, 14, 13}, {}})};
       }},
      {"few_long_rows",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({2, s.varying(33'001, 40'000)});
         return {softmax(x * 8, 1), normalize(x + 5, 1, 1e-5, true)};
       }},
      {"reductions",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({3, 50, 40, 24}, fp32, 0, 1);
         return {mean(x, {1, 2}),
                 reduce(max, x, {3}),
                 reduce(sum, x, {0, 1, 2, 3}),
                 reduce(min, x, {0, 2}),
                 reduce(product, x + 0.5, {0}),
                 reduce(max, s.input({7, 3}, boolean), {1}),
                 reduce(sum, s.input({s.varying(70001)}, int64, 0, 1000), {0})};
       }},
      {"arg_reductions",
       [](Sketch& s) -> Edges {
         return {arg_reduce(max, s.input({5, 300}), 1), arg_reduce(min, s.input({40, 6}, int8, 0, 5), 0)};
       }},
      {"windows",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({2, 13, 12, 16});
         return {window(max, x, {{}, same(3, 2), same(3, 2), {}}),
                 window(sum, x, {{}, {2, 2}, {5, 1, 2, 1, 0}, same(3)})};
       }},
      {"rows",
       [](Sketch& s) -> Edges {
         const Edge x = s.input({37, 768}, fp32, -5, 9);
         return {normalize(x, 1, 1e-5, true) * s.weights({768}), normalize(s.input({3, 5}), 1, 1e-6, false),
                 softmax(x, 1), softmax(x, 0), softmax(s.input({2, s.varying(50257)}, fp32, -9, 9), 1)};
       }},
      {"scans",
       [](Sketch& s) -> Edges {
         return {cumulate(sum, s.input({3, 1000}, int32, 0, 9), 1), cumulate(max, s.input({7, 20}), 0)};
       }},
      {"sorts",
       [](Sketch& s) -> Edges {
         return {sort(s.input({2, 3001}), 1, true), sort(s.input({37, 3}, uint8, 0, 5), 0, false)};
       }},
      {"long_lines",
       [](Sketch& s) -> Edges {
         const Edge best = slice_axis(sort(s.input({21504}), 0, true), 0, 0, 100);
         const Edge ties = cast(s.input({2, s.varying(9001), 3}, int32, 0, 900), fp32);
         return {slice_axis(sort(ties, 1, false), 1, 0, shape::min(ties->shape[1], 300)), best,
                 gather(s.input({21504}, int64, 0, 79), best, 0),
                 cumulate(sum, s.input({2, s.varying(20001)}, int64, -5, 9), 1)};
       }},
      {"suppression",
       [](Sketch& s) -> Edges {
         const Edge low = s.input({2, 700, 2}, fp32, 0, 50);
         const Edge scores = cast(s.input({2, 3, 700}, int32, -20, 20), fp32);
         const Edge eligible = map(Opcode::log, {relu(scores + s.input({2, 3, 1}, fp32, -19, 0))});
         return {s.graph.add(Nms{}, {concat({low, low + 20}, 2), eligible, number_like(low, 0.3)},
                             {int64, {2, 3, 25}})};
       }},
      {"integer_products",
       [](Sketch& s) -> Edges {
         return {matmul(s.input({20, 33}, int32, -99, 99), s.input({33, 17}, int32, -99, 99)),
                 matmul(s.input({9, 7}, fp64), s.weights({7, 40}, 1, fp64)),
                 matmul(s.input({5, 20}, uint8, 0, 4), s.input({20, 3}, uint8, 0, 4))};
       }},
      {"empty",
       [](Sketch& s) -> Edges {
         const Edge none = s.input({16, 0});
         return {matmul(none, s.input({0, 16})) + 1,
                 reduce(sum, none, {1}) + 1,
                 none * 2,
                 matmul(s.input({1, 2, 3}), s.input({4, 3, 0})),
                 concat({none, s.input({16, 2})}, 1),
                 arg_reduce(max, none, 1)};
       }},
  };
}

}  // namespace

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all = [] {
    std::vector<Sample> list = contractions();
    for (Sample& sample : others()) list.push_back(std::move(sample));
    return list;
  }();
  return all;
}

}  // namespace stoker::test
