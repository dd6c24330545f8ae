// Times calls of a plan whose buffers or shapes change, and checks that its bits never do.
// docs/performance.md lists the commands.

#include <fmt/core.h>

#include <thread>

#include "caller.h"

namespace {

using namespace bench;

void time_buffers(const Engine& engine, const stoker::PlanInfo& info) {
  const std::vector<Shape> shapes = input_shapes(info, &stoker::ShapeRange::opt);
  std::vector<Caller> callers;
  while (callers.size() < 8) callers.emplace_back(info, engine.device(), &stoker::ShapeRange::opt);
  stoker::Context context = engine.create_context();
  for (const std::size_t sets : {1, 8, 1, 8}) {
    std::vector<double> calls(1000);
    std::vector<double> runs(calls.size());
    for (std::size_t i = 0; i < calls.size(); ++i) {
      runs[i] = seconds_of([&] {
        calls[i] = seconds_of([&] { callers[i % sets].infer_async(context, shapes, callers[0]); });
        callers[0].wait();
      });
    }
    fmt::print("{} buffers: the call {:.1f} us, the whole run {:.1f} us\n", sets == 1 ? "the same" : "new",
               quantile(calls, 0.5) * 1e6, quantile(runs, 0.5) * 1e6);
  }
}

void time_shapes(const Engine& engine, const stoker::PlanInfo& info) {
  const Caller caller(info, engine.device(), &stoker::ShapeRange::max);
  std::mt19937 random;
  std::uniform_real_distribution<double> fraction;
  std::vector<std::vector<Shape>> calls(2000);
  for (std::vector<Shape>& shapes : calls) shapes = shapes_at(info, fraction(random), fraction(random));

  for (const bool is_warm : {false, true}) {
    stoker::Context context = engine.create_context();
    std::vector<double> times;
    for (const std::vector<Shape>& shapes : calls) {
      for (int i = 0; is_warm && i < 2; ++i) caller.infer(context, shapes);
      times.push_back(seconds_of([&] { caller.infer(context, shapes); }));
    }
    fmt::print("{}: median {:.0f} us, 99th percentile {:.0f} us\n",
               is_warm ? "the same shapes, warm" : "new shapes in each call", quantile(times, 0.5) * 1e6,
               quantile(times, 0.99) * 1e6);
  }
}

void check_bits(const Engine& engine, const stoker::PlanInfo& info) {
  constexpr int runs = 10'000;
  const std::vector<Shape> shapes = input_shapes(info, &stoker::ShapeRange::opt);
  const Caller caller(info, engine.device(), &stoker::ShapeRange::opt);
  stoker::Context context = engine.create_context();
  caller.infer(context, shapes);
  const std::string expected = caller.output_bytes();

  const std::jthread rival([&](const std::stop_token& stop) {
    const Caller other(info, engine.device(), &stoker::ShapeRange::opt);
    stoker::Context own = engine.create_context();
    for (; !stop.stop_requested(); other.wait()) {
      for (int i = 0; i < 16; ++i) other.infer_async(own, shapes, other);
    }
  });
  for (int run = 0; run < runs; ++run) {
    caller.infer(context, shapes);
    if (caller.output_bytes() != expected)
      throw std::runtime_error(fmt::format("run {} gave other bits", run));
  }
  fmt::print("{} runs beside a busy stream gave the same bits\n", runs);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view command = argc == 3 ? argv[1] : "";
  const auto measure = command == "buffers"  ? time_buffers
                       : command == "shapes" ? time_shapes
                       : command == "bits"   ? check_bits
                                             : nullptr;
  if (!measure) throw std::runtime_error("usage: calls_bench buffers|shapes|bits PLAN");
  measure(Engine::load(argv[2]), Engine::inspect(argv[2]));
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
