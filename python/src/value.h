#pragma once

#include <stoker/module.h>

#include "common.h"

namespace stoker::python {

/// `stoker.Object`: an instance of a TorchScript class, with the module that has its methods.
struct Object {
  Module module;
  Value value;
  bool as_numpy;
};

/// Converts the arguments of one call, and then its result.
class Converter {
 public:
  explicit Converter(const Module& module, bool as_numpy = true) : module_(module), as_numpy_(as_numpy) {}

  /// Errors call the argument `name`.
  Value to_value(nb::handle argument, std::string_view name, int depth = 0);
  /// `names` are those of the parameters, as far as they are known.
  Values to_values(const nb::args& arguments, std::span<const std::string> names = {});
  NamedValues to_named_values(nb::handle arguments);
  nb::object to_python(const Value& value) const;

  /// Whether every array so far has been NumPy's.
  bool as_numpy() const { return as_numpy_; }

 private:
  Values to_items(nb::handle sequence, std::string_view name, int depth);

  const Module& module_;
  bool as_numpy_;
};

}  // namespace stoker::python
