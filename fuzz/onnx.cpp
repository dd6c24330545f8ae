// Imports an ONNX model, with the constant folding that this takes.

#include <stoker/network.h>

#include "target.h"

void fuzz(std::span<const std::byte> bytes) { stoker::Network::parse(bytes); }
