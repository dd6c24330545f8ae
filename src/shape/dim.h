#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shape/operation.h"

namespace stoker::shape {

struct Atom;
struct Polynomial;
struct Symbol;

/// An inclusive range. Plus or minus `infinity` means no bound.
struct Bounds {
  std::int64_t min = 0;
  std::int64_t max = infinity;
};

/// A product of atoms with a coefficient.
struct Term {
  std::int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
};

/// An integer that may depend on symbols: a size, a stride, an index or a condition (0 or 1).
///
/// It is kept as a polynomial in a canonical form, so `==` means "provably equal". For the run-time
/// comparison use `equal`.
class Dim {
 public:
  Dim(std::int64_t value = 0) : constant_(value) {}
  explicit Dim(Symbol symbol);
  explicit Dim(std::shared_ptr<const Atom> atom);
  Dim(std::int64_t constant, std::vector<Term> terms);

  bool is_constant() const { return !polynomial_; }
  /// The value of a constant. Anything else is an `unsupported` error.
  std::int64_t value() const;
  /// The value with every symbol at its optimum, for choosing between kernels.
  std::int64_t hint() const;
  Bounds bounds() const;
  /// The symbol, where this is exactly one.
  const Symbol* symbol() const;
  /// The atom, where this is exactly one.
  const Atom* atom() const;

  std::int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const;

  std::uint64_t hash() const;
  bool operator==(const Dim& other) const;

 private:
  std::int64_t constant_;
  std::shared_ptr<const Polynomial> polynomial_;
};

using Dims = std::vector<Dim>;

/// An unknown. Its `id` is its identity.
struct Symbol {
  int id;
  std::string name;
  Bounds bounds;
  std::int64_t optimum = 1;
  /// For a loop's index: an expression that it stays below.
  std::optional<Dim> extent;
};

/// What a polynomial cannot look into: a symbol, or one of the operations from `floor_div` on.
struct Atom {
  Operation operation;
  Dim left, right;
  std::optional<Symbol> symbol;
  Bounds bounds;
  std::int64_t hint;
  std::uint64_t hash;

  bool operator==(const Atom& other) const;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
/// Rounds down. `%` has the divisor's sign. Common factors cancel, as if the divisor were never 0.
Dim operator/(const Dim& a, const Dim& b);
Dim operator%(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim round_up(const Dim& a, const Dim& multiple);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim less(const Dim& a, const Dim& b);
Dim less_equal(const Dim& a, const Dim& b);
Dim equal(const Dim& a, const Dim& b);
/// `condition` must be 0 or 1.
Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false);
/// One of the operations from `add` on.
Dim apply(Operation operation, const Dim& a, const Dim& b);

Dim product(std::span<const Dim> dims);
/// Whether `a` is provably a multiple of `b`.
bool is_multiple(const Dim& a, const Dim& b);
/// Rejoins `x / d * d + x % d` into `x` wherever `dim` holds both parts.
Dim recombine(const Dim& dim);

/// Gives a symbol's replacement, or nothing to keep it.
using Substitution = std::function<std::optional<Dim>(const Symbol&)>;
Dim substitute(const Dim& dim, const Substitution& substitution);
/// Whether `test` holds of any symbol in `dim`.
bool any_symbol(const Dim& dim, const std::function<bool(const Symbol&)>& test);

std::string to_string(const Dim& dim);
/// "[batch, 3, 224]".
std::string to_string(std::span<const Dim> dims);

struct DimHash {
  std::size_t operator()(const Dim& dim) const { return dim.hash(); }
};

}  // namespace stoker::shape

namespace stoker {
using shape::Dim;
using shape::Dims;
}  // namespace stoker
