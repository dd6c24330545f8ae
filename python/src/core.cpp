// The extension's entry point, its errors and its log.

#include <nanobind/stl/function.h>
#include <stoker/log.h>

#include <algorithm>
#include <array>

#include "common.h"

namespace stoker::python {
namespace {

const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::invalid_plan: return "invalid_plan";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::io: return "io";
    case ErrorCode::device: return "device";
    case ErrorCode::out_of_memory: return "out_of_memory";
    case ErrorCode::run_failed: return "run_failed";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::internal: break;
  }
  return "internal";
}

/// A message may quote a damaged file, and so need not be UTF-8.
nb::object decode(std::string_view message) {
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
}

void translate_error(const std::exception_ptr& exception, void* payload) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::handle type(static_cast<PyObject*>(payload));
    const nb::object instance = type(decode(error.what()));
    instance.attr("code") = name_of(error.code());
    PyErr_SetObject(type.ptr(), instance.ptr());
  }
}

void define_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "stoker.Error", "A failure in Stoker. The message names the cause, and `code` its kind.", nullptr,
      nullptr);
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(translate_error, type);
}

constexpr std::array<std::string_view, 4> level_names{"debug", "progress", "info", "warning"};

using Listener = std::function<void(std::string_view level, nb::object message)>;

void set_listener(const Listener& listener, std::string_view least) {
  const auto* found = std::ranges::find(level_names, least);
  if (found == level_names.end())
    refuse("log level \"{}\" is not one of debug, progress, info, warning", least);
  const auto forward = [listener](LogLevel level, std::string_view message) {
    const nb::gil_scoped_acquire acquire;
    if (!acquire) return;
    try {
      listener(level_names.at(static_cast<std::size_t>(level)), decode(message));
    } catch (nb::python_error& error) {
      // Ctrl-C is meant for the program, and is raised again at the next check.
      if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();
      error.discard_as_unraisable("Stoker's log callback");
    }
  };
  set_log_callback(listener ? forward : LogCallback(), static_cast<LogLevel>(found - level_names.begin()));
}

}  // namespace
}  // namespace stoker::python

NB_MODULE(_core, module) {
  using namespace stoker::python;
  module.attr("__version__") = STOKER_VERSION;
  module.def("set_log_callback", set_listener, "callback"_a.none(), "least"_a = "info", ReleasesGil(),
             "Calls `callback(level, message)`, on any thread, from the level `least` up. None ends it.");
  define_error(module);
  define_devices(module);
  define_tensor(module);
  define_plan_info(module);
  define_context(module);
  define_engine(module);
  define_check(module);
  define_module(module);
}
