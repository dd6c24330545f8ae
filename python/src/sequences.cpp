#include "sequences.h"

#include <algorithm>
#include <memory>

#include "arrays.h"

namespace stoker::python {
namespace {

constexpr std::string_view data_suffix = "[data]";

// Each row of `shapes` is padded with -1.
std::vector<Tensor> take_apart(const Tensor& data, const Tensor& shapes) {
  const auto owner = std::make_shared<Tensor>(data);
  const auto* row = static_cast<const std::int64_t*>(shapes.data());
  const std::int64_t width = shapes.shape().at(1);
  std::vector<Tensor> items;
  for (std::int64_t i = 0, used = 0; i < shapes.shape()[0]; ++i, row += width) {
    const Tensor item = Tensor::borrow(static_cast<std::byte*>(data.data()) + used, data.type(),
                                       Shape(row, std::find(row, row + width, -1)), data.device(), {}, owner);
    used += static_cast<std::int64_t>(item.bytes());
    if (used > data.bytes()) refuse("a sequence's shapes do not fit its data");
    items.push_back(item);
  }
  return items;
}

bool starts_sequence(const NamedTensors& outputs, std::size_t index) {
  const std::string& name = outputs[index].first;
  if (!name.ends_with(data_suffix) || index + 1 == outputs.size()) return false;
  const auto& [next_name, next] = outputs[index + 1];
  return next_name == name.substr(0, name.size() - data_suffix.size()) + "[shapes]" &&
         next.type() == DataType::int64 && next.rank() == 2;
}

}  // namespace

bool is_sequence(nb::handle value) {
  if (!nb::isinstance<nb::list>(value)) return false;
  for (const nb::handle item : nb::borrow<nb::list>(value)) {
    if (!nb::hasattr(item, "__dlpack__")) return false;
  }
  return true;
}

nb::dict to_results(const NamedTensors& outputs, bool as_numpy) {
  nb::dict results;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, tensor] = outputs[i];
    if (!starts_sequence(outputs, i)) {
      results[nb::cast(name)] = to_object(tensor, as_numpy);
      continue;
    }
    nb::list items;
    for (const Tensor& item : take_apart(tensor, outputs[++i].second.to(cpu())))
      items.append(to_object(item, as_numpy));
    results[nb::cast(name.substr(0, name.size() - data_suffix.size()))] = items;
  }
  return results;
}

}  // namespace stoker::python
