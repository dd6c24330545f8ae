// The kernel is compared with the matrix products that define it.

#include "ops/fourier.h"
#include "cpu/trial.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::cpu_test {
namespace {

Edge by_products(Trial& trial, Edge x, const std::function<Edge(Edge)>& transform) {
  const auto alone = trial.graph.create_related();
  alone->add_output("y", transform(alone->add_input("x", {x->type, x->shape})));
  return ir::inline_graph(trial.graph, *passes::expand_fourier(*alone), {x}).front();
}

TEST(CpuFourier, AnyLengthAlongAnyAxis) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const Index length =
        trial.chance(0.7) ? trial.between(1, 40) : trial.one_of({64, 97, 143, 210, 400, 1024});
    const int axis = static_cast<int>(trial.between(0, 2));
    const Shape shape =
        with({trial.between(1, 3), trial.between(1, 20), trial.between(1, 20), trial.between(1, 2)}, axis,
             trial.chance(0.7) ? length : trial.between(1, 2 * length));
    const DataType type = trial.one_of({DataType::fp32, DataType::fp64});
    const bool is_inverse = trial.chance(0.5), is_one_sided = trial.chance(0.5);
    const auto transform = [&](Edge x) {
      return (is_inverse ? ops::inverse_fourier_transform : ops::fourier_transform)(x, axis, length,
                                                                                    is_one_sided);
    };
    // A transform's error is small beside its typical bin, which this makes 1 or less.
    const Edge x = trial.strided(trial.reals(type, shape, is_inverse ? 1 : 1 / std::sqrt(length)), true);
    const std::vector<Array> results = trial.run({transform(x), by_products(trial, x, transform)});
    ASSERT_TRUE(agree(results[0], results[1], type == DataType::fp64 ? 1e-13 : 2e-6));
  }
}

// Long primes take chirps, and a symbolic length chooses its way in the run.
TEST(CpuFourier, LongPrimesAndSymbolicLengths) {
  for (int seed = 0; seed < 24; ++seed) {
    Trial trial(seed);
    const Index length = trial.one_of({7, 512, 521, 1031});
    const auto transform = [](Edge x) {
      return ops::fourier_transform(reshape(x, {x->shape[0], x->shape[1], 1}), 1, x->shape[1], true);
    };
    const Edge x = trial.input(trial.reals(DataType::fp32, {3, length}, 1 / std::sqrt(length)));
    const std::vector<Array> results = trial.run({transform(x), by_products(trial, x, transform)});
    ASSERT_TRUE(agree(results[0], results[1], 2e-6));
  }
}

}  // namespace
}  // namespace stoker::cpu_test
