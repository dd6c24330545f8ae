#include "import/torch/tensor.h"

namespace stoker::torch {

Tensor::Tensor(Edge contents, Dims strides) {
  expect(static_cast<bool>(contents), "a tensor is missing");
  if (strides.empty()) strides = contiguous_strides(contents->shape);
  handle_ = std::make_shared<std::shared_ptr<const Layout>>(
      std::make_shared<Layout>(Layout{.storage = std::make_shared<Storage>(Storage{contents}),
                                      .shape = contents->shape,
                                      .strides = std::move(strides)}));
}

Tensor::Tensor(const Tensor& source, View view, Dims shape, Dims strides) {
  const int depth = source.layout().depth + 1;
  if (depth > deepest_view) fail(ErrorCode::unsupported, "a tensor is a view of a view {} times over", depth);
  handle_ = std::make_shared<std::shared_ptr<const Layout>>(std::make_shared<Layout>(Layout{
      source.storage(), *source.handle_, std::move(view), std::move(shape), std::move(strides), depth}));
}

bool Tensor::is_contiguous() const {
  const Dims dense = contiguous_strides(shape());
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape()[axis] != 1 && strides()[axis] != dense[axis]) return shape::product(shape()) == 0;
  }
  return true;
}

Dims contiguous_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace stoker::torch
