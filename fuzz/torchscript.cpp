// Reads a TorchScript file, and evaluates its `forward` for one input with a range of sizes.

#include <stoker/network.h>

#include "archive.h"
#include "target.h"

void fuzz(std::span<const std::byte> bytes) {
  stoker::Network::parse(archive_of(bytes), {.shapes = {{"x", {{1, 4}, {2, 4}, {3, 4}}}}});
}
