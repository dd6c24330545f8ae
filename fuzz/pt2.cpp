// Imports a torch.export file.

#include <stoker/network.h>

#include "archive.h"
#include "target.h"

void fuzz(std::span<const std::byte> bytes) { stoker::Network::parse(archive_of(bytes)); }
