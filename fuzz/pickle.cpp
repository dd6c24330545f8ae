// Reads a pickle of the kind that a TorchScript file holds.

#include "import/torch/script/pickle.h"

#include <vector>

#include "target.h"

void fuzz(std::span<const std::byte> bytes) {
  static const stoker::Bytes storage = stoker::Bytes::copy_of(std::vector<std::byte>(4096));
  stoker::torch::script::read_pickle({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                     [](std::string_view) { return storage; });
}
