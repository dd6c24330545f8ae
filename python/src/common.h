#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <stoker/cancel_scope.h>
#include <stoker/error.h>
#include <stoker/types.h>
#include <unistd.h>

#include <cstdint>

#include <chrono>
#include <optional>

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

/// Lets Ctrl-C end a build, or a run that loops, by the exception that Python's handler raises.
class Interruptible {
  using Clock = std::chrono::steady_clock;

  // Taking the GIL may mean waiting for another thread, so a short run never does.
  bool check_signals() {
    const Clock::time_point now = Clock::now();
    if (!last_check_) last_check_ = now;
    if (now - *last_check_ < std::chrono::milliseconds(100)) return false;
    last_check_ = now;
    const nb::gil_scoped_acquire acquire;
    if (acquire && PyErr_CheckSignals() != 0) throw nb::python_error();
    return false;
  }

  std::optional<Clock::time_point> last_check_;
  CancelScope scope_{[this] { return check_signals(); }};
};

class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  // While Python shuts down, it ends a daemon thread that asks for the GIL by unwinding its stack, which
  // would abort the process here. So that thread sleeps instead, as later releases of Python have it do.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

using ReleasesGil = nb::call_guard<Interruptible, GilRelease>;

template <class Work>
auto without_gil(Work&& work) {
  Interruptible interruptible;
  const GilRelease release;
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
