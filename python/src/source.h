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

/// All of what `open_reader` gave. A file's bytes are read into `storage`, and a buffer's stay where they
/// are.
std::span<const std::byte> read_all(Reader& reader, std::vector<std::byte>& storage);

/// Calls `use` without the GIL, on a path or on a `Reader`.
template <class Use>
auto with_source(nb::handle source, Use&& use) {
  if (const auto path = as_path(source)) return without_gil([&] { return use(*path); });
  const std::unique_ptr<Reader> reader = open_reader(source);
  return without_gil([&] { return use(*reader); });
}

/// The same, on a path or on bytes.
template <class Use>
auto with_content(nb::handle source, Use&& use) {
  if (const auto path = as_path(source)) return without_gil([&] { return use(*path); });
  const std::unique_ptr<Reader> reader = open_reader(source);
  std::vector<std::byte> storage;
  return without_gil([&] { return use(read_all(*reader, storage)); });
}

}  // namespace stoker::python
