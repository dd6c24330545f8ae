// The pickle is (format, strings, marks). A mark is (offset in the printed code, (origin, start, end), tag),
// and an origin is (the strings of its text, the string of its file's name, its first line).

#include "import/torch/script/debug_info.h"

#include <algorithm>

namespace stoker::torch::script {
namespace {

template <class Kind>
const Kind& field(const Pickle& pickle, const Pickle::Tuple& tuple, std::int64_t index) {
  const Kind* found =
      index >= 0 && index < std::ssize(tuple.items) ? pickle.as<Kind>(tuple.items[index]) : nullptr;
  expect(found != nullptr, "the debug information has another form");
  return *found;
}

}  // namespace

std::string original_line(const Pickle& pickle, std::size_t offset) {
  using Tuple = Pickle::Tuple;
  const Tuple root{{pickle.root}};
  const Tuple& whole = field<Tuple>(pickle, root, 0);
  const Tuple& marks = field<Tuple>(pickle, whole, 2);
  const Tuple* range = nullptr;
  for (std::int64_t i = 0; i < std::ssize(marks.items); ++i) {
    const Tuple& mark = field<Tuple>(pickle, marks, i);
    if (field<std::int64_t>(pickle, mark, 0) <= offset) range = &field<Tuple>(pickle, mark, 1);
  }
  expect(range != nullptr, "the debug information starts later");

  const Tuple& origin = field<Tuple>(pickle, *range, 0);
  const auto string_at = [&](const Tuple& indices, std::int64_t i) -> const std::string& {
    return field<std::string>(pickle, field<Tuple>(pickle, whole, 1),
                              field<std::int64_t>(pickle, indices, i));
  };
  const std::string& file = string_at(origin, 1);
  const Tuple lines{field<Pickle::List>(pickle, origin, 0).items};
  std::uint64_t start = field<std::int64_t>(pickle, *range, 1);
  std::int64_t index = 0;
  for (; start >= string_at(lines, index).size(); ++index) start -= string_at(lines, index).size();

  std::string_view line = string_at(lines, index);
  line = line.substr(0, line.find('\n'));
  const std::string place =
      fmt::format("{}:{}", file, field<std::int64_t>(pickle, origin, 2) + static_cast<std::uint64_t>(index));
  const bool is_stack_trace = line.contains(".py(");
  return is_stack_trace ? place
                        : fmt::format("{}: {:.200}", place,
                                      line.substr(std::min(line.find_first_not_of(' '), line.size())));
}

}  // namespace stoker::torch::script
