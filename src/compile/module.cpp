#include <stoker/device.h>
#include <stoker/module.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "compile/build.h"
#include "compile/model.h"
#include "compile/specialization.h"
#include "runtime/messages.h"
#include "runtime/shapes.h"

namespace stoker {
namespace {

using compile::Specialization;

constexpr std::size_t max_engines = 16;

Bytes read_rest(Reader& reader) {
  constexpr std::size_t piece = 1 << 20;
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(reader.size().value_or(0) + piece);
  for (std::size_t count = piece; count == piece;) {
    bytes->resize(bytes->size() + piece);
    count = reader.read(std::span(*bytes).last(piece));
    bytes->resize(bytes->size() - piece + count);
  }
  return {bytes, *bytes};
}

BuildOptions module_options(BuildOptions options) {
  if (!options.shapes.empty() || !options.gpu.empty()) {
    fail(ErrorCode::invalid_argument,
         "a module takes its shapes from each call and runs here: `shapes` and `gpu` are for `build`");
  }
  options.tune = options.tune.value_or(false);
  return compile::settle(std::move(options));
}

}  // namespace

class Module::State {
 public:
  State(std::unique_ptr<compile::Model> model, const BuildOptions& options)
      : options(module_options(options)), input_names(model->input_names()), model_(std::move(model)) {}

  NamedTensors run(const NamedTensors& inputs, Stream stream) {
    const Engines tried = engines();
    if (auto outputs = try_each(*tried, inputs, stream)) return std::move(*outputs);

    // One build at a time: a thread that has waited here often finds its engine made.
    std::unique_lock building(build_mutex_);
    const Engines present = engines();
    if (present != tried) {
      building.unlock();
      return run(inputs, stream);
    }
    const std::shared_ptr<Specialization> built =
        runtime::reporting_memory([&] { return build(*present, inputs, stream); });
    add(*present, built);
    building.unlock();
    return built->run(inputs, stream);
  }

  const BuildOptions options;
  const std::vector<std::string> input_names;
  std::atomic<int> build_count = 0;

 private:
  /// Oldest first, and so those with fixed shapes, which run fastest, before the symbolic ones of their kind.
  using List = std::vector<std::shared_ptr<Specialization>>;
  using Engines = std::shared_ptr<const List>;

  Engines engines() {
    const std::lock_guard lock(list_mutex_);
    return engines_;
  }

  std::optional<NamedTensors> try_each(const List& list, const NamedTensors& inputs, Stream stream) {
    for (const std::shared_ptr<Specialization>& engine : list) {
      if (!engine->is_of_kind(inputs, stream) || !engine->fits(inputs)) continue;
      engine->last_use = ++clock_;
      try {
        return engine->run(inputs, stream);
      } catch (const runtime::WrongShape&) {
        // Its graph was made under a condition on the shapes that these do not meet.
        continue;
      }
    }
    return std::nullopt;
  }

  std::shared_ptr<Specialization> build(const List& list, const NamedTensors& inputs, Stream stream) {
    std::vector<compile::Argument> arguments;
    for (const auto& [name, tensor] : inputs) {
      if (std::ranges::count(inputs, name, &NamedTensors::value_type::first) > 1) {
        fail(ErrorCode::invalid_argument, "input \"{}\" is given twice", name);
      }
      synchronize(tensor.device(), stream);
      arguments.push_back({.name = name, .tensor = tensor, .is_converted = options.io_types.contains(name)});
    }
    std::vector<compile::Argument> varying = arguments;
    bool was_refused = false;
    for (const std::shared_ptr<Specialization>& engine : list) {
      if (!engine->is_of_kind(inputs, stream)) continue;
      engine->mark_varying(varying);
      was_refused |= engine->fits(inputs);
    }
    // Shapes that the model itself cannot take fail here, and not after a build.
    if (was_refused) model_->specialize(arguments);
    if (std::ranges::all_of(varying, [](const auto& argument) { return argument.varying_axes.empty(); }))
      return build(arguments);
    try {
      return build(varying);
    } catch (const Error& error) {
      // Some operators need fixed sizes.
      if (error.code() != ErrorCode::unsupported) throw;
      return build(arguments);
    }
  }

  std::shared_ptr<Specialization> build(std::span<const compile::Argument> arguments) const {
    return std::make_shared<Specialization>(compile::build_graph(*model_->specialize(arguments), options),
                                            arguments);
  }

  void add(List list, const std::shared_ptr<Specialization>& engine) {
    if (list.size() == max_engines) {
      list.erase(std::ranges::min_element(list, {}, [](const auto& each) { return each->last_use.load(); }));
    }
    engine->last_use = ++clock_;
    list.push_back(engine);
    ++build_count;
    const std::lock_guard lock(list_mutex_);
    engines_ = std::make_shared<List>(std::move(list));
  }

  std::unique_ptr<const compile::Model> model_;
  std::mutex list_mutex_, build_mutex_;
  Engines engines_ = std::make_shared<List>();
  std::atomic<std::uint64_t> clock_ = 0;
};

Module Module::load(const std::filesystem::path& path, const BuildOptions& options) {
  return Module(std::make_shared<State>(compile::open_model(path), options));
}

Module Module::load(std::span<const std::byte> bytes, const BuildOptions& options) {
  return Module(std::make_shared<State>(compile::open_model(Bytes::copy_of(bytes)), options));
}

Module Module::load(Reader& reader, const BuildOptions& options) {
  return Module(std::make_shared<State>(compile::open_model(read_rest(reader)), options));
}

Module::State& Module::state() const { return *runtime::require_state(state_, "module"); }

NamedTensors Module::run(const NamedTensors& inputs, Stream stream) const {
  return state().run(inputs, stream);
}

Tensor Module::forward(const std::vector<Tensor>& inputs, Stream stream) const {
  if (inputs.size() != input_names().size()) {
    fail(ErrorCode::invalid_argument, "the model takes {} inputs, not {}", input_names().size(),
         inputs.size());
  }
  NamedTensors named;
  for (const Tensor& input : inputs) named.emplace_back(input_names()[named.size()], input);
  NamedTensors outputs = run(named, stream);
  if (outputs.size() != 1)
    fail(ErrorCode::invalid_argument, "the model has {} outputs: call `run` to get them", outputs.size());
  return std::move(outputs.front().second);
}

const std::vector<std::string>& Module::input_names() const { return state().input_names; }

Device Module::device() const { return state().options.device.value_or(cpu()); }

int Module::build_count() const { return state().build_count; }

}  // namespace stoker
