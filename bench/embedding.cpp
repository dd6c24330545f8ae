// Times what a host program sees of Stoker: loading, the first result, threads, memory and the cost of a
// call. docs/cpp.md lists the commands.

#include <fcntl.h>
#include <fmt/core.h>
#include <stoker/stoker.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <future>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "caller.h"

namespace {

using namespace bench;
using namespace std::chrono_literals;

constexpr double megabyte = 1e6;

double peak_host_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / megabyte;
}

double host_megabytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / megabyte;
}

double gpu_megabytes(stoker::Device device) {
  if (!device.is_cuda()) return 0;
  const stoker::GpuInfo info = stoker::gpu_info(device.index);
  return static_cast<double>(info.total_bytes - info.free_bytes) / megabyte;
}

// ---- Loading

void make_large(const std::string& plan, std::int64_t mebibytes) {
  const Tensor table(DataType::int32, {mebibytes * 256, 1024});
  std::generate_n(table.data<std::int32_t>(), table.elements(), std::minstd_rand());
  stoker::Network net;
  net.add_output("row", net.take(net.constant(table), net.add_input("index", DataType::int64, {1})));
  stoker::build(net, {.tune = false}).save(plan);
}

void drop_from_page_cache(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  close(file);
}

void read_and_discard(const std::string& path) {
  stoker::FileReader reader(path);
  std::vector<std::byte> piece(8 << 20);
  while (reader.read(piece) > 0) continue;
}

void time_load(const std::string& plan) {
  const stoker::Device device = start_device(plan);
  const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(plan));
  const auto report = [&](std::string_view what, double seconds) {
    fmt::print("{:<36}{:8.1f} ms {:6.1f} GB/s\n", what, seconds * 1e3,
               static_cast<double>(bytes) / seconds / 1e9);
  };
  const auto load = [&] {
    std::optional<Engine> engine;
    return seconds_of([&] { engine = Engine::load(plan); });
  };

  read_and_discard(plan);
  const double idle = peak_host_megabytes();
  std::vector<double> times(5);
  std::ranges::generate(times, load);
  report("cached: first load", times[0]);
  report("cached: median of 5 loads", quantile(times, 0.5));
  fmt::print("peak host memory above idle: {:.0f} MB\n", peak_host_megabytes() - idle);

  Tensor host(DataType::uint8, {bytes});
  Tensor copy;
  report("cached: one read, then one copy", seconds_of([&] {
           std::ifstream(plan, std::ios::binary).read(static_cast<char*>(host.data()), bytes);
           copy = host.to(device);
         }));
  drop_from_page_cache(plan);
  report("cold: load", load());
  drop_from_page_cache(plan);
  report("cold: the disk, read in order", seconds_of([&] { read_and_discard(plan); }));
}

void time_first_result(const std::string& plan) {
  const stoker::PlanInfo info = Engine::inspect(plan);
  const Caller caller(info, start_device(plan), &stoker::ShapeRange::opt);
  const std::vector<Shape> shapes = input_shapes(info, &stoker::ShapeRange::opt);
  read_and_discard(plan);
  for (int trial = 0; trial < 3; ++trial) {
    std::optional<Engine> engine;
    std::optional<stoker::Context> context;
    const double load = 1e3 * seconds_of([&] { engine = Engine::load(plan); });
    const double create = 1e3 * seconds_of([&] { context = engine->create_context(); });
    const double run = 1e3 * seconds_of([&] { caller.infer(*context, shapes); });
    fmt::print("file to first result: {:.1f} ms (load {:.1f}, context {:.1f}, run {:.1f})\n",
               load + create + run, load, create, run);
  }
}

// ---- Threads

/// Threads that run the current engine, until there is none.
class Service {
 public:
  static constexpr int threads = 8;

  struct Record {
    /// Seconds, by the phase in which the run ended.
    std::array<std::vector<double>, 2> latencies;
    int wrong = 0;
  };

  Record serve(const Caller& caller, const std::vector<Shape>& shapes, const std::string& expected) {
    Record record;
    std::optional<stoker::Context> context;
    for (std::shared_ptr<Engine> engine, used; (engine = current());) {
      const bool is_first = !used;
      const double seconds = seconds_of([&] {
        if (std::exchange(used, engine) != engine) context = engine->create_context();
        caller.infer(*context, shapes);
      });
      if (is_first) {
        started.count_down();
      } else {
        record.latencies.at(is_swapping ? 1 : 0).push_back(seconds);
      }
      record.wrong += caller.output_bytes() == expected ? 0 : 1;
    }
    return record;
  }

  std::shared_ptr<Engine> current() {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  void switch_to(std::shared_ptr<Engine> engine) {
    const std::lock_guard lock(mutex_);
    current_.swap(engine);
  }

  std::atomic<bool> is_swapping = false;
  std::latch started{threads};

 private:
  std::mutex mutex_;
  std::shared_ptr<Engine> current_;
};

void time_threads(const std::string& plan) {
  const stoker::Device device = start_device(plan);
  const stoker::PlanInfo info = Engine::inspect(plan);
  const std::vector<Shape> shapes = input_shapes(info, &stoker::ShapeRange::opt);
  std::vector<Caller> callers;
  while (callers.size() < Service::threads) callers.emplace_back(info, device, &stoker::ShapeRange::opt);

  Service service;
  service.switch_to(std::make_shared<Engine>(Engine::load(plan)));
  const std::string expected = [&] {
    stoker::Context context = service.current()->create_context();
    callers[0].infer(context, shapes);
    return callers[0].output_bytes();
  }();

  const double before = gpu_megabytes(device);
  std::vector<std::future<Service::Record>> futures;
  futures.reserve(callers.size());
  for (const Caller& caller : callers) {
    futures.push_back(
        std::async(std::launch::async, [&]() noexcept { return service.serve(caller, shapes, expected); }));
  }
  service.started.wait();
  fmt::print("device memory for each context: {:.1f} MB, of which scratch {:.1f} MB\n",
             (gpu_megabytes(device) - before) / Service::threads,
             static_cast<double>(info.scratch_bytes) / megabyte);
  std::this_thread::sleep_for(500ms);
  service.is_swapping = true;
  service.switch_to(std::make_shared<Engine>(Engine::load(plan)));
  std::this_thread::sleep_for(100ms);
  service.switch_to(nullptr);

  Service::Record all;
  for (auto& future : futures) {
    const Service::Record record = future.get();
    all.wrong += record.wrong;
    for (int phase : {0, 1})
      std::ranges::copy(record.latencies.at(phase), std::back_inserter(all.latencies.at(phase)));
  }
  for (int phase : {0, 1}) {
    const std::vector<double>& times = all.latencies.at(phase);
    fmt::print("{:<28}{:6} runs, median {:.0f} us, 99th percentile {:.0f} us, worst {:.0f} us\n",
               phase == 0 ? "steady:" : "the swap and 100 ms after:", times.size(),
               quantile(times, 0.5) * 1e6, quantile(times, 0.99) * 1e6, quantile(times, 1) * 1e6);
  }
  if (all.wrong > 0)
    throw std::runtime_error(fmt::format("{} runs gave other bits than one thread does", all.wrong));
  fmt::print("every run gave the bits that one thread does\n");
}

// ---- Memory

template <class Work>
void watch_memory(std::string_view what, int count, stoker::Device device, Work&& work) {
  for (int done = 1; done <= count; ++done) {
    work();
    if (done % (count / 5) != 0) continue;
    fmt::print("after {:6} {}: host {:.1f} MB, device {:.1f} MB\n", done, what, host_megabytes(),
               gpu_megabytes(device));
  }
}

void soak(const std::string& plan) {
  const stoker::Device device = start_device(plan);
  const stoker::PlanInfo info = Engine::inspect(plan);
  if (!info.is_async) throw std::runtime_error("the plan needs a range for each dynamic dimension");
  const Caller caller(info, device, &stoker::ShapeRange::max);
  std::mt19937 random;
  std::uniform_real_distribution<double> fraction;
  const auto infer = [&](stoker::Context& context) {
    caller.infer(context, shapes_at(info, fraction(random), fraction(random)));
  };

  stoker::Context context = Engine::load(plan).create_context();
  watch_memory("runs", 100'000, device, [&] { infer(context); });
  watch_memory("loads", 1'000, device, [&] { infer(context = Engine::load(plan).create_context()); });
}

// ---- The cost of a call

void time_overhead() {
  stoker::Network net;
  net.add_output("y", net.relu(net.add_input("x", DataType::fp32, {stoker::dynamic, 4})));
  const Engine engine = stoker::build(net, {.shapes = {{"x", {{1, 4}, {1, 4}, {2, 4}}}}, .tune = false});
  stoker::Context context = engine.create_context();
  const stoker::OwnedStream stream(engine.device());
  const Tensor memory = sample_input(DataType::fp32, {4, 64}).to(engine.device());
  const auto buffer = [&](std::int64_t index) { return memory.data<float>() + 64 * index; };
  stoker::IoBinding io(context);
  io.bind_input("x", Tensor::borrow(buffer(0), DataType::fp32, {1, 4}, engine.device()));

  // A burst is short enough that the stream's queue never fills.
  const auto report = [&](std::string_view what, auto&& call) {
    constexpr int burst = 100;
    std::vector<double> times(200);
    for (double& time : times) {
      time = seconds_of([&] {
        for (int i = 0; i < burst; ++i) call(i % 2);
      });
      stream.synchronize();
    }
    fmt::print("{:<44}{:7.0f} ns\n", what, quantile(times, 0.5) / burst * 1e9);
  };
  report("infer_async, the same buffers",
         [&](int) { context.infer_async({buffer(0)}, {buffer(2)}, stream, 1); });
  report("infer_async, other buffers",
         [&](int i) { context.infer_async({buffer(i)}, {buffer(2 + i)}, stream, 1); });
  report("infer_async, another batch",
         [&](int i) { context.infer_async({buffer(0)}, {buffer(2)}, stream, 1 + i); });
  report("infer", [&](int) { context.infer({buffer(0)}, {buffer(2)}, stream, 1); });
  report("infer_async, then a wait", [&](int) {
    context.infer_async({buffer(0)}, {buffer(2)}, stream, 1);
    stream.synchronize();
  });
  report("IoBinding::run_async, an allocated output", [&](int) { io.run_async(stream); });
  io.bind_output("y", Tensor::borrow(buffer(2), DataType::fp32, {1, 4}, engine.device()));
  report("IoBinding::run_async, a bound output", [&](int) { io.run_async(stream); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto is = [&](std::string_view command, std::size_t operands) {
    return arguments.size() == operands + 1 && arguments[0] == command;
  };
  if (is("make-large", 1) || is("make-large", 2)) {
    make_large(arguments[1], arguments.size() == 3 ? std::stoll(arguments[2]) : 2048);
  } else if (is("load", 1)) {
    time_load(arguments[1]);
  } else if (is("first", 1)) {
    time_first_result(arguments[1]);
  } else if (is("threads", 1)) {
    time_threads(arguments[1]);
  } else if (is("soak", 1)) {
    soak(arguments[1]);
  } else if (is("overhead", 0)) {
    time_overhead();
  } else {
    throw std::runtime_error(
        "usage: embedding_bench make-large PLAN [MiB] | load|first|threads|soak PLAN | overhead");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
