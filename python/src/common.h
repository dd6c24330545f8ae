#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <stoker/error.h>
#include <stoker/types.h>

#include <cstdint>

namespace stoker::python {

namespace nb = nanobind;
using namespace nb::literals;

// Each adds its part of `stoker._core`.
void define_devices(nb::module_& module);
void define_tensor(nb::module_& module);
void define_plan_info(nb::module_& module);
void define_context(nb::module_& module);
void define_engine(nb::module_& module);
void define_check(nb::module_& module);
void define_module(nb::module_& module);

using ReleasesGil = nb::call_guard<nb::gil_scoped_release>;

template <class Work>
auto without_gil(Work&& work) {
  const nb::gil_scoped_release release;
  return work();
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// `value` as a `T`, or an error that says what `subject` must be.
template <class T>
T expect(nb::handle value, std::string_view subject, std::string_view wanted) {
  T result;
  if (!nb::try_cast(value, result))
    refuse("{} must be {}, not {:.80}", subject, wanted, nb::repr(value).c_str());
  return result;
}

/// Calls `visit(name, value)` for each item of a mapping.
template <class Visit>
void for_each_named(nb::handle mapping, std::string_view subject, Visit&& visit) {
  const nb::object items = nb::getattr(mapping, "items", nb::none());
  if (items.is_none()) refuse("{} must be a dict by name, not a {}", subject, nb::inst_name(mapping).c_str());
  for (const nb::handle item : items())
    visit(expect<std::string>(item[0], "a name", "a str"), nb::object(item[1]));
}

inline nb::tuple to_tuple(const Shape& shape) { return nb::tuple(nb::cast(shape)); }

/// Python passes a CUDA stream as its handle.
inline Stream to_stream(std::uintptr_t handle) { return reinterpret_cast<Stream>(handle); }

}  // namespace stoker::python
