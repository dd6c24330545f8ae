#include "runtime/nvtx.h"

#include <nvtx3/nvToolsExt.h>

#include <string>

#include "plan/access.h"

namespace stoker::runtime {
namespace {

/// Null where no tool is attached.
nvtxDomainHandle_t domain() {
  static const nvtxDomainHandle_t handle = nvtxDomainCreateA("Stoker");
  return handle;
}

void push(const char* name) {
  const nvtxEventAttributes_t event{.version = NVTX_VERSION,
                                    .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message = {.ascii = name}};
  nvtxDomainRangePushEx(domain(), &event);
}

}  // namespace

NvtxRange::NvtxRange(const char* name) {
  if (domain()) push(name);
}

NvtxRange::NvtxRange(const plan::Step& step) {
  if (!domain()) return;
  std::string name(plan::text(step.kind()));
  for (const flatbuffers::String* node : plan::items(step.nodes())) name.append(" ").append(plan::text(node));
  push(name.c_str());
}

NvtxRange::~NvtxRange() {
  if (domain()) nvtxDomainRangePop(domain());
}

}  // namespace stoker::runtime
