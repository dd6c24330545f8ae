#include "call.h"

#include <fmt/format.h>

#include <algorithm>

#include "arrays.h"
#include "sequences.h"

namespace stoker::python {
namespace {

class Call {
 public:
  explicit Call(std::span<const std::string> names) : names_(names) {}

  void add(const std::string& name, nb::handle array) {
    // For an input that is one tensor, a list of arrays holds its rows.
    if (is_sequence(array) && !std::ranges::contains(names_, name)) {
      for (std::size_t i = 0; i < nb::len(array); ++i) add(fmt::format("{}[{}]", name, i), array[i]);
      return;
    }
    inputs_.emplace_back(name, to_tensor(array, name));
    as_numpy_ = as_numpy_ && belongs_to_numpy(array);
  }

  nb::dict finish(const Runner& run) const {
    return to_results(without_gil([&] { return run(inputs_); }), as_numpy_);
  }

 private:
  std::span<const std::string> names_;
  NamedTensors inputs_;
  bool as_numpy_ = true;
};

}  // namespace

nb::dict call_by_name(nb::handle inputs, std::span<const std::string> names, const Runner& run) {
  Call call(names);
  for_each_named(inputs, "inputs", [&](const std::string& name, nb::handle array) { call.add(name, array); });
  return call.finish(run);
}

nb::object call_by_position(const nb::args& inputs, const nb::kwargs& named,
                            std::span<const std::string> names, const Runner& run) {
  if (inputs.size() + named.size() != names.size()) {
    refuse("the model takes {} inputs ({}), but the call has {}", names.size(), fmt::join(names, ", "),
           inputs.size() + named.size());
  }
  Call call(names);
  for (std::size_t i = 0; i < inputs.size(); ++i) call.add(names[i], inputs[i]);
  for (const auto [key, array] : named) {
    const auto name = nb::cast<std::string>(key);
    if (std::ranges::contains(names.first(inputs.size()), name)) refuse("input \"{}\" is given twice", name);
    call.add(name, array);
  }
  const nb::list outputs = call.finish(run).values();
  return outputs.size() == 1 ? nb::object(outputs[0]) : nb::tuple(outputs);
}

}  // namespace stoker::python
