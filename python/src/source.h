#pragma once

#include <stoker/reader.h>

#include <filesystem>
#include <memory>

#include "common.h"

namespace stoker::python {

/// A `str` or an `os.PathLike`. Bytes are content, not a path.
std::optional<std::filesystem::path> as_path(nb::handle source);

/// Reads bytes or a binary file object. Create and destroy it with the GIL held.
std::unique_ptr<Reader> open_reader(nb::handle source);

std::vector<std::byte> read_all(Reader& reader);

/// Calls `use` without the GIL, on a path or on a `Reader`.
template <class Use>
auto with_source(nb::handle source, Use&& use) {
  if (const auto path = as_path(source)) return without_gil([&] { return use(*path); });
  const std::unique_ptr<Reader> reader = open_reader(source);
  return without_gil([&] { return use(*reader); });
}

}  // namespace stoker::python
