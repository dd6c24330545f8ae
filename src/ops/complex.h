#pragma once

#include "ops/common.h"

namespace stoker::ops {

/// The IR has no complex type, so a complex tensor is its two parts.
struct Complex {
  Edge real;
  /// Null for a real tensor.
  Edge imaginary;

  /// From and to a last axis that holds the parts, of which there may be one or two.
  static Complex from_pairs(Edge pairs);
  Edge pairs() const;

  template <class Function>
  Complex each(const Function& function) const {
    return {function(real), imaginary ? function(imaginary) : Edge()};
  }
};

/// `product` multiplies two real tensors, and `b` is not real.
template <class Product>
Complex multiply(const Complex& a, const Complex& b, const Product& product) {
  if (!a.imaginary) return {product(a.real, b.real), product(a.real, b.imaginary)};
  return {product(a.real, b.real) - product(a.imaginary, b.imaginary),
          product(a.real, b.imaginary) + product(a.imaginary, b.real)};
}

/// `b` is not real. A division by zero divides each part by zero.
Complex divide(const Complex& a, const Complex& b);

Complex from_polar(Edge magnitude, Edge angle);

}  // namespace stoker::ops
