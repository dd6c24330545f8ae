// Reads a .npy file as the command does.

#include "npy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "target.h"

void fuzz(std::span<const std::byte> bytes) {
  static const int file = memfd_create("npy", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  stoker::cli::read_npy("/proc/self/fd/" + std::to_string(file));
}
