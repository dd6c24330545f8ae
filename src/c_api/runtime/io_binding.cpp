#include <stoker/io_binding.h>

#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

struct stoker_io {
  IoBinding binding;
};

namespace {

IoBinding& binding_of(stoker_io* io) { return require(io, "io")->binding; }

}  // namespace

stoker_status stoker_io_create(stoker_context* context, stoker_io** io) {
  return create(io, [&] { return new stoker_io{IoBinding(require(context, "context")->context)}; });
}

void stoker_io_free(stoker_io* io) { delete io; }

stoker_status stoker_io_bind_input(stoker_io* io, const char* name, const stoker_tensor* tensor) {
  return guard([&] { binding_of(io).bind_input(require(name, "name"), require(tensor, "tensor")->tensor); });
}

stoker_status stoker_io_bind_output(stoker_io* io, const char* name, stoker_tensor* tensor) {
  return guard([&] { binding_of(io).bind_output(require(name, "name"), require(tensor, "tensor")->tensor); });
}

stoker_status stoker_io_allocate_output(stoker_io* io, const char* name, stoker_device device) {
  return guard([&] { binding_of(io).bind_output(require(name, "name"), to_device(device)); });
}

stoker_status stoker_io_bind_count(stoker_io* io, const char* name, stoker_tensor* count) {
  return guard([&] { binding_of(io).bind_count(require(name, "name"), require(count, "count")->tensor); });
}

stoker_status stoker_io_clear_inputs(stoker_io* io) {
  return guard([&] { binding_of(io).clear_inputs(); });
}

stoker_status stoker_io_clear_outputs(stoker_io* io) {
  return guard([&] { binding_of(io).clear_outputs(); });
}

stoker_status stoker_io_run_async(stoker_io* io, stoker_stream stream) {
  return guard([&] { binding_of(io).run_async(stream); });
}

stoker_status stoker_io_run(stoker_io* io, stoker_stream stream) {
  return guard([&] { binding_of(io).run(stream); });
}

stoker_status stoker_io_outputs(stoker_io* io, stoker_tensor** outputs, size_t count) {
  return guard([&] {
    std::ranges::fill(require_array(outputs, count, "outputs"), nullptr);
    NamedTensors tensors = binding_of(io).outputs();
    if (tensors.size() != count)
      fail(ErrorCode::invalid_argument, "count is {}, but the plan has {} outputs", count, tensors.size());
    std::vector<std::unique_ptr<stoker_tensor>> handles;
    handles.reserve(count);
    for (auto& [name, tensor] : tensors) handles.emplace_back(new stoker_tensor{std::move(tensor)});
    std::ranges::transform(handles, outputs, [](auto& handle) { return handle.release(); });
  });
}
