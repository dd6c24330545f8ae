#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

namespace {

/// Gives borrowed memory back to its owner.
struct Loan {
  void (*release)(void*) = nullptr;
  void* owner = nullptr;

  ~Loan() {
    if (release) release(owner);
  }
};

const Tensor& tensor_of(const stoker_tensor* tensor) { return require(tensor, "tensor")->tensor; }

}  // namespace

stoker_status stoker_tensor_create(stoker_data_type type, stoker_shape shape, stoker_device device,
                                   stoker_tensor** tensor) {
  return create(tensor,
                [&] { return new stoker_tensor{{to_data_type(type), to_shape(shape), to_device(device)}}; });
}

stoker_status stoker_tensor_borrow(const void* data, stoker_data_type type, stoker_shape shape,
                                   stoker_device device, const stoker_borrow_options* options,
                                   stoker_tensor** tensor) {
  return create(tensor, [&] {
    const stoker_borrow_options given = read_options(options);
    const std::optional<Device> place = to_optional_device(device);
    if (!place) fail(ErrorCode::invalid_argument, "borrowed memory needs its kind of device");
    const std::shared_ptr<Loan> loan = given.release ? std::make_shared<Loan>() : nullptr;
    auto* view =
        new stoker_tensor{Tensor::borrow(data, to_data_type(type), to_shape(shape), *place,
                                         to_shape({given.strides, given.strides ? shape.rank : 0}), loan)};
    // Only now, so that a failure leaves the memory with the caller.
    if (loan) {
      loan->release = given.release;
      loan->owner = given.owner;
    }
    return view;
  });
}

stoker_status stoker_tensor_from_dlpack(DLManagedTensor* managed, stoker_tensor** tensor) {
  return create(tensor, [&] { return new stoker_tensor{Tensor::from_dlpack(require(managed, "managed"))}; });
}

stoker_status stoker_tensor_from_dlpack_versioned(DLManagedTensorVersioned* managed, stoker_tensor** tensor) {
  return create(tensor, [&] { return new stoker_tensor{Tensor::from_dlpack(require(managed, "managed"))}; });
}

stoker_status stoker_tensor_to_dlpack(const stoker_tensor* tensor, DLManagedTensor** managed) {
  return create(managed, [&] { return tensor_of(tensor).to_dlpack(); });
}

stoker_status stoker_tensor_to_dlpack_versioned(const stoker_tensor* tensor,
                                                DLManagedTensorVersioned** managed) {
  return create(managed, [&] { return tensor_of(tensor).to_dlpack_versioned(); });
}

stoker_status stoker_tensor_to(const stoker_tensor* tensor, stoker_device device, stoker_stream stream,
                               stoker_tensor** copy) {
  return create(copy, [&] { return new stoker_tensor{tensor_of(tensor).to(to_device(device), stream)}; });
}

stoker_status stoker_tensor_copy_from(stoker_tensor* target, const stoker_tensor* source,
                                      stoker_stream stream) {
  return guard(
      [&] { require(target, "target")->tensor.copy_from(require(source, "source")->tensor, stream); });
}

void stoker_tensor_free(stoker_tensor* tensor) { delete tensor; }

void* stoker_tensor_data(const stoker_tensor* tensor) { return tensor ? tensor->tensor.data() : nullptr; }

stoker_data_type stoker_tensor_type(const stoker_tensor* tensor) {
  return tensor ? static_cast<stoker_data_type>(tensor->tensor.type()) : 0;
}

stoker_shape stoker_tensor_shape(const stoker_tensor* tensor) {
  return tensor ? to_c(tensor->tensor.shape()) : stoker_shape{};
}

const int64_t* stoker_tensor_strides(const stoker_tensor* tensor) {
  return tensor ? tensor->tensor.strides().data() : nullptr;
}

stoker_device stoker_tensor_device(const stoker_tensor* tensor) {
  return tensor ? to_c(tensor->tensor.device()) : stoker_device{};
}

size_t stoker_tensor_bytes(const stoker_tensor* tensor) { return tensor ? tensor->tensor.bytes() : 0; }

bool stoker_tensor_is_contiguous(const stoker_tensor* tensor) {
  return tensor && tensor->tensor.is_contiguous();
}
