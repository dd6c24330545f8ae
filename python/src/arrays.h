#pragma once

#include <stoker/tensor.h>

#include "common.h"

namespace stoker::python {

enum class Access : std::uint8_t { read, write };

/// A view of a DLPack producer's memory, which it keeps alive. For reading, anything else goes through
/// `numpy.asarray`. Errors call the array `name`.
Tensor to_tensor(nb::handle array, std::string_view name, Access access = Access::read);

/// Takes Stoker's name for a type, or NumPy's, ml_dtypes' or PyTorch's type.
DataType to_data_type(nb::handle type, std::string_view subject);

/// Whether results for this input should be NumPy arrays: it is no other library's tensor.
bool belongs_to_numpy(nb::handle array);

/// Both share the tensor's memory. NumPy takes only host tensors.
nb::object to_numpy(const Tensor& tensor);
nb::object to_dlpack_producer(const Tensor& tensor);

/// A `stoker.Tensor`, or if `as_numpy` a NumPy array for one on the host.
nb::object to_object(const Tensor& tensor, bool as_numpy);

}  // namespace stoker::python
