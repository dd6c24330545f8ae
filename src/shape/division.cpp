// Quotients and remainders of dimensions. Kernels' index arithmetic is only as cheap as these rules make it.

#include <algorithm>
#include <numeric>

#include "shape/dim.h"
#include "shape/interval.h"

namespace stoker::shape {
namespace {

using Factor = std::shared_ptr<const Atom>;

/// dividend = quotient * divisor + remainder, with no promise about the remainder's range.
struct Split {
  Dim quotient, remainder;
};

Dim to_dim(Term term) { return {0, {std::move(term)}}; }

bool is_monomial(const Dim& dim) { return dim.terms().size() + (dim.constant_term() != 0 ? 1 : 0) == 1; }

Term leading_term(const Dim& dim) {
  return dim.is_constant() ? Term{dim.constant_term(), {}} : dim.terms().front();
}

bool remove_factor(Term& term, const Factor& factor) {
  const auto found = std::ranges::find_if(term.factors, [&](const Factor& own) { return *own == *factor; });
  if (found == term.factors.end()) return false;
  term.factors.erase(found);
  return true;
}

std::optional<Term> exact_quotient(Term term, const Term& divisor) {
  if (apply(Operation::mod, term.coefficient, divisor.coefficient) != 0) return std::nullopt;
  term.coefficient = apply(Operation::floor_div, term.coefficient, divisor.coefficient);
  for (const Factor& factor : divisor.factors) {
    if (!remove_factor(term, factor)) return std::nullopt;
  }
  return term;
}

Term common_divisor(Term a, const Term& b) {
  Term common{std::gcd(std::max(a.coefficient, -infinity), std::max(b.coefficient, -infinity)), {}};
  for (const Factor& factor : b.factors) {
    if (factor->bounds.min >= 0 && remove_factor(a, factor)) common.factors.push_back(factor);
  }
  return common;
}

// Long division by a divisor that is not 0.
Split split(const Dim& dividend, const Dim& divisor) {
  // Saturated coefficients and squared conditions can keep a step from making progress.
  constexpr int max_rounds = 8;
  const Term lead = leading_term(divisor);
  Split parts{0, dividend};
  for (int round = 0; round < max_rounds; ++round) {
    std::vector<Term> terms;
    for (const Term& term : parts.remainder.terms()) {
      if (auto quotient = exact_quotient(term, lead)) terms.push_back(std::move(*quotient));
    }
    const Dim step(divisor.is_constant()
                       ? apply(Operation::floor_div, parts.remainder.constant_term(), lead.coefficient)
                       : 0,
                   std::move(terms));
    if (step == 0) break;
    parts = {parts.quotient + step, parts.remainder - step * divisor};
  }
  return parts;
}

bool has_index(const Dim& dim) {
  return any_symbol(dim, [](const Symbol& symbol) { return symbol.extent.has_value(); });
}

Dim greatest(const Dim& dim);

// The greatest value of a non-negative atom as loop indices run, in terms of the other symbols.
Dim greatest(const Factor& atom) {
  if (atom->symbol && atom->symbol->extent) return *atom->symbol->extent - 1;
  if (!has_index(atom->left) || atom->right.bounds().min < 0) return Dim(atom);
  if (atom->operation == Operation::mod) return atom->right - 1;
  if (atom->operation != Operation::floor_div) return Dim(atom);
  const Dim end = greatest(atom->left) + 1;
  return is_multiple(end, atom->right) ? end / atom->right - 1 : (end - 1) / atom->right;
}

Dim greatest(const Dim& dim) {
  Dim result = dim.constant_term();
  for (const Term& term : dim.terms()) {
    const bool grows = term.coefficient > 0 &&
                       std::ranges::all_of(term.factors, [](const Factor& f) { return f->bounds.min >= 0; });
    Dim value = term.coefficient;
    for (const Factor& factor : term.factors) value = value * (grows ? greatest(factor) : Dim(factor));
    result = result + value;
  }
  return result;
}

bool is_within(const Dim& value, const Dim& end) {
  if (value == 0) return true;
  if (value.bounds().min < 0) return false;
  return value.bounds().max < end.bounds().min || (end - greatest(value)).bounds().min > 0;
}

// Looks for a factor g of the divisor with dividend = high * g + low and 0 <= low < g.
std::optional<std::pair<Dim, Split>> split_by_factor(const Dim& dividend, const Dim& divisor) {
  if (!is_monomial(divisor) || divisor.bounds().min < 0) return std::nullopt;
  for (const Term& term : dividend.terms()) {
    const Dim factor = to_dim(common_divisor(term, leading_term(divisor)));
    if (factor == 1 || factor == divisor) continue;
    if (Split parts = split(dividend, factor); is_within(parts.remainder, factor)) {
      return std::pair(factor, std::move(parts));
    }
  }
  return std::nullopt;
}

// Keeps a long division only where it leaves something simpler.
Split reduce(const Dim& dividend, const Dim& divisor) {
  Split parts = split(dividend, divisor);
  if (is_monomial(divisor) || is_within(parts.remainder, divisor)) return parts;
  return {0, dividend};
}

int count_divisions(const Dim& dim) {
  int count = 0;
  for (const Term& term : dim.terms()) {
    for (const Factor& factor : term.factors) {
      if (factor->symbol) continue;
      count += 1 + count_divisions(factor->left);
    }
  }
  return count;
}

}  // namespace

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 1) return a;
  if (b == 0 || (a.is_constant() && b.is_constant())) {
    return apply(Operation::floor_div, a.constant_term(), b.constant_term());
  }
  const auto [quotient, rest] = reduce(a, b);
  if (is_within(rest, b)) return quotient;
  if (const auto found = split_by_factor(rest, b))
    return quotient + found->second.quotient / (b / found->first);

  // (x / d + c) / b is (x + c * d) / (d * b), which gives chains of strided layers one form.
  const Dim variable_part = rest - rest.constant_term();
  const Atom* inner = variable_part.atom();
  if (inner && inner->operation == Operation::floor_div && inner->right.bounds().min >= 0 &&
      b.bounds().min >= 0 && (rest.constant_term() == 0 || inner->right.bounds().min > 0)) {
    return quotient + (inner->left + inner->right * rest.constant_term()) / (inner->right * b);
  }
  return quotient + opaque(Operation::floor_div, rest, b);
}

Dim operator%(const Dim& a, const Dim& b) {
  if (b == 1) return 0;
  if (b == 0 || (a.is_constant() && b.is_constant())) {
    return apply(Operation::mod, a.constant_term(), b.constant_term());
  }
  Dim rest = reduce(a, b).remainder;
  if (is_within(rest, b)) return rest;
  if (const auto found = split_by_factor(rest, b)) {
    const auto& [factor, parts] = *found;
    return parts.quotient % (b / factor) * factor + parts.remainder;
  }
  const Atom* inner = rest.atom();
  if (inner && inner->operation == Operation::mod && is_multiple(inner->right, b)) return inner->left % b;
  return opaque(Operation::mod, rest, b);
}

Dim ceil_div(const Dim& a, const Dim& b) { return is_multiple(a, b) ? a / b : (a + b - 1) / b; }

Dim round_up(const Dim& a, const Dim& multiple) { return ceil_div(a, multiple) * multiple; }

bool is_multiple(const Dim& a, const Dim& b) { return a == 0 || (b != 0 && split(a, b).remainder == 0); }

Dim recombine(const Dim& dim) {
  for (const Term& term : dim.terms()) {
    for (const Factor& factor : term.factors) {
      if (factor->operation != Operation::mod) continue;
      const Dim& whole = factor->left;
      const Dim parts = whole / factor->right * factor->right + Dim(factor);
      const Dim joined = dim + to_dim(*exact_quotient(term, {1, {factor}})) * (whole - parts);
      if (count_divisions(joined) < count_divisions(dim)) return recombine(joined);
    }
  }
  return dim;
}

}  // namespace stoker::shape
