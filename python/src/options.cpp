#include "options.h"

#include "arrays.h"

namespace stoker::python {
namespace {

ShapeRange read_range(const std::string& input, nb::handle value) {
  if (std::vector<Shape> shapes; nb::try_cast(value, shapes) && shapes.size() == 3) {
    return {shapes[0], shapes[1], shapes[2]};
  }
  return expect<Shape>(value, fmt::format("shapes[\"{}\"]", input),
                       "one shape or three (minimum, optimum, maximum)");
}

void read_option(BuildOptions& options, const std::string& option, nb::handle value) {
  const auto text = [&](nb::handle item) { return expect<std::string>(item, option, "a str"); };
  if (option == "device") {
    options.device = parse_device(text(value));
  } else if (option == "precision") {
    options.precision = parse_precision(text(value));
  } else if (option == "shapes") {
    for_each_named(value, option, [&](const std::string& name, nb::handle range) {
      options.shapes[name] = read_range(name, range);
    });
  } else if (option == "io_types") {
    for_each_named(value, option, [&](const std::string& name, nb::handle type) {
      options.io_types[name] = to_data_type(type, fmt::format("io_types[\"{}\"]", name));
    });
  } else if (option == "tune") {
    options.tune = expect<bool>(value, option, "a bool");
  } else if (option == "threads") {
    options.threads = expect<int>(value, option, "an int");
  } else if (option == "keep_fp32") {
    options.keep_fp32 = expect<std::vector<std::string>>(value, option, "a list of node names");
  } else if (option == "gpu") {
    options.gpu = text(value);
  } else if (option == "driver_only") {
    options.driver_only = expect<bool>(value, option, "a bool");
  } else if (option == "portable_kernels") {
    options.portable_kernels = expect<bool>(value, option, "a bool");
  } else {
    refuse(
        "option \"{}\" is not one of device, precision, shapes, io_types, tune, threads, keep_fp32, gpu, "
        "driver_only, portable_kernels",
        option);
  }
}

}  // namespace

BuildOptions read_options(const nb::kwargs& arguments) {
  BuildOptions options;
  for_each_named(arguments, "options", [&](const std::string& option, nb::handle value) {
    if (!value.is_none()) read_option(options, option, value);
  });
  return options;
}

}  // namespace stoker::python
