#include "c_api/compiler/build.h"

#include <stoker/build.h>

#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

namespace {

std::optional<Precision> to_precision(stoker_precision precision) {
  static_assert(STOKER_PRECISION_BF16 - STOKER_PRECISION_FP32 == static_cast<int>(Precision::bf16));
  if (precision == STOKER_PRECISION_DEFAULT) return std::nullopt;
  if (precision < 0 || precision > STOKER_PRECISION_BF16)
    fail(ErrorCode::invalid_argument, "{} is no precision", precision);
  return static_cast<Precision>(precision - STOKER_PRECISION_FP32);
}

std::optional<bool> to_tune(std::int32_t tune) {
  if (tune < 0 || tune > STOKER_TUNE_OFF) fail(ErrorCode::invalid_argument, "tune cannot be {}", tune);
  return tune == STOKER_TUNE_DEFAULT ? std::nullopt : std::optional(tune == STOKER_TUNE_ON);
}

ShapeRange to_range(const stoker_shape_range& range) {
  if (range.min.rank == 0 && range.max.rank == 0) return to_shape(range.opt);
  return {to_shape(range.min), to_shape(range.opt), to_shape(range.max)};
}

template <class Value>
void add_once(std::map<std::string, Value>& map, std::string_view option, const char* name, Value value) {
  if (!map.emplace(require(name, fmt::format("a name in {}", option)), std::move(value)).second)
    fail(ErrorCode::invalid_argument, "{} names \"{}\" twice", option, name);
}

}  // namespace

BuildOptions c_api::to_build_options(const stoker_build_options* options) {
  const stoker_build_options given = read_options(options);
  BuildOptions result{.device = to_optional_device(given.device),
                      .precision = to_precision(given.precision),
                      .tune = to_tune(given.tune),
                      .threads = given.threads,
                      .gpu = given.gpu ? given.gpu : "",
                      .driver_only = given.driver_only,
                      .portable_kernels = given.portable_kernels};
  for (const stoker_shape_range& range : require_array(given.shapes, given.shape_count, "shapes"))
    add_once(result.shapes, "shapes", range.name, to_range(range));
  for (const stoker_io_type& io : require_array(given.io_types, given.io_type_count, "io_types"))
    add_once(result.io_types, "io_types", io.name, to_data_type(io.type));
  for (const char* node : require_array(given.keep_fp32, given.keep_fp32_count, "keep_fp32"))
    result.keep_fp32.emplace_back(require(node, "a name in keep_fp32"));
  return result;
}

stoker_status stoker_build_file(const char* path, const stoker_build_options* options,
                                stoker_engine** engine) {
  return create(engine,
                [&] { return new stoker_engine{build(require(path, "path"), to_build_options(options))}; });
}

stoker_status stoker_build_memory(const void* data, size_t size, const stoker_build_options* options,
                                  stoker_engine** engine) {
  return create(
      engine, [&] { return new stoker_engine{build(require_bytes(data, size), to_build_options(options))}; });
}
