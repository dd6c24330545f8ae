#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "cuda/context.h"

namespace stoker::gpu {

template <class Handle, auto destroy>
struct Destroyer {
  void operator()(Handle handle) const { (driver().*destroy)(handle); }
};

/// Owns a driver object. Its context must outlive it.
template <class Handle, auto destroy>
using Unique = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, destroy>>;

using UniqueEvent = Unique<CUevent, &Driver::cuEventDestroy>;
using UniqueGraph = Unique<CUgraph, &Driver::cuGraphDestroy>;
using UniqueGraphExec = Unique<CUgraphExec, &Driver::cuGraphExecDestroy>;
using UniqueModule = Unique<CUmodule, &Driver::cuModuleUnload>;
using UniqueStream = Unique<CUstream, &Driver::cuStreamDestroy>;

// Both are made in the current context. The stream does not wait for the default one.
UniqueStream create_stream();
UniqueEvent create_event(unsigned flags = CU_EVENT_DISABLE_TIMING);

// Both keep their context alive. Kernels can address pinned memory.
std::shared_ptr<std::byte> allocate_device(const std::shared_ptr<const Context>& context, std::size_t bytes);
std::shared_ptr<std::byte> allocate_pinned(const std::shared_ptr<const Context>& context, std::size_t bytes);

/// Pinned memory for copies alone. From a few megabytes on it is quicker to get than `allocate_pinned`'s,
/// since it has huge pages, and threads can fill those side by side.
std::shared_ptr<std::byte> allocate_copy_source(const std::shared_ptr<const Context>& context,
                                                std::size_t bytes);

}  // namespace stoker::gpu
