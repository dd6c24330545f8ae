// The canonical form of dimensions, and the ring operations on it.

#include "shape/dim.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/hash.h"
#include "shape/interval.h"

namespace stoker::shape {

/// The terms in a fixed order, with what is often asked of their sum.
struct Polynomial {
  std::vector<Term> terms;
  Bounds bounds{0, 0};
  std::int64_t hint = 0;
  std::uint64_t hash = 0;
};

namespace {

// Products of sums grow exponentially. Real shapes have a handful of terms.
constexpr std::size_t max_terms = 1024;
constexpr std::size_t max_factors = 64;

using Factor = std::shared_ptr<const Atom>;

bool comes_first(const Factor& a, const Factor& b) { return a->hash < b->hash; }

bool same_factors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors, [](const Factor& x, const Factor& y) { return *x == *y; });
}

// Highest degree first, which long division relies on.
bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, comes_first);
}

void sort_factors(Term& term) {
  std::ranges::sort(term.factors, comes_first);
  const auto is_squared_condition = [](const Factor& a, const Factor& b) {
    return a->bounds.min >= 0 && a->bounds.max <= 1 && *a == *b;
  };
  term.factors.erase(std::unique(term.factors.begin(), term.factors.end(), is_squared_condition),
                     term.factors.end());
}

void append(Polynomial& sum, Term term) {
  Bounds bounds{term.coefficient, term.coefficient};
  std::int64_t hint = term.coefficient;
  sum.hash = hash_combine(sum.hash, term.coefficient);
  for (const Factor& factor : term.factors) {
    bounds = apply(Operation::mul, bounds, factor->bounds);
    hint = apply(Operation::mul, hint, factor->hint);
    sum.hash = hash_combine(sum.hash, factor->hash);
  }
  sum.bounds = apply(Operation::add, sum.bounds, bounds);
  sum.hint = apply(Operation::add, sum.hint, hint);
  sum.terms.push_back(std::move(term));
}

std::vector<Term> all_terms(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  return terms;
}

// Formulas share their parts, so each walk over one remembers where it has been.

Dim substitute(const Dim& dim, const Substitution& substitution, std::unordered_map<const Atom*, Dim>& done) {
  const auto replace = [&](const Factor& atom) {
    if (atom->symbol) return substitution(*atom->symbol).value_or(Dim(atom));
    if (const auto found = done.find(atom.get()); found != done.end()) return found->second;
    return done[atom.get()] = apply(atom->operation, substitute(atom->left, substitution, done),
                                    substitute(atom->right, substitution, done));
  };
  Dim result = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim value = term.coefficient;
    for (const Factor& factor : term.factors) value = value * replace(factor);
    result = result + value;
  }
  return result;
}

bool any_symbol(const Dim& dim, const std::function<bool(const Symbol&)>& test,
                std::unordered_set<const Atom*>& seen) {
  return std::ranges::any_of(dim.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const Factor& atom) {
      if (atom->symbol) return test(*atom->symbol);
      return seen.insert(atom.get()).second &&
             (any_symbol(atom->left, test, seen) || any_symbol(atom->right, test, seen));
    });
  });
}

// Written out in full, a formula can be exponentially long.
constexpr int most_spelled_operations = 24;

std::string spell(const Dim& dim, int& budget);

std::string spell(const Atom& atom, int& budget) {
  if (atom.symbol) return atom.symbol->name;
  if (--budget < 0) return "...";
  const std::string left = spell(atom.left, budget);
  const std::string right = spell(atom.right, budget);
  const auto operand = [](const Dim& dim, const std::string& text) {
    return dim.is_constant() || dim.atom() ? text : "(" + text + ")";
  };
  const auto infix = [&](std::string_view sign) {
    return fmt::format("({} {} {})", operand(atom.left, left), sign, operand(atom.right, right));
  };
  switch (atom.operation) {
    case Operation::floor_div: return infix("/");
    case Operation::mod: return infix("%");
    case Operation::less: return infix("<");
    case Operation::equal: return infix("==");
    default: return fmt::format("{}({}, {})", atom.operation == Operation::min ? "min" : "max", left, right);
  }
}

std::string spell(const Dim& dim, int& budget) {
  std::string text;
  for (const Term& term : all_terms(dim)) {
    std::vector<std::string> parts;
    if (term.factors.empty() || (term.coefficient != 1 && term.coefficient != -1)) {
      parts.push_back(std::to_string(term.coefficient).substr(term.coefficient < 0 ? 1 : 0));
    }
    for (const Factor& factor : term.factors) parts.push_back(spell(*factor, budget));
    if (term.coefficient < 0) text += text.empty() ? "-" : " - ";
    if (term.coefficient > 0 && !text.empty()) text += " + ";
    text += fmt::format("{}", fmt::join(parts, "*"));
  }
  return text.empty() ? "0" : text;
}

}  // namespace

Dim::Dim(Symbol symbol)
    : Dim(std::make_shared<const Atom>(Atom{.operation = Operation::symbol,
                                            .symbol = symbol,
                                            .bounds = symbol.bounds,
                                            .hint = symbol.optimum,
                                            .hash = hash_combine(0x5bd1e995, symbol.id)})) {}

Dim::Dim(std::shared_ptr<const Atom> atom) : Dim(0, {Term{1, {std::move(atom)}}}) {}

Dim::Dim(std::int64_t constant, std::vector<Term> terms) : constant_(constant) {
  for (Term& term : terms) sort_factors(term);
  std::ranges::sort(terms, precedes);
  Polynomial sum;
  for (auto next = terms.begin(); next != terms.end();) {
    Term term = std::move(*next++);
    for (; next != terms.end() && same_factors(term, *next); ++next) {
      term.coefficient = apply(Operation::add, term.coefficient, next->coefficient);
    }
    if (sum.terms.size() >= max_terms || term.factors.size() > max_factors) {
      fail(ErrorCode::unsupported, "a dimension's formula has over {} terms or {} factors", max_terms,
           max_factors);
    }
    if (term.factors.empty()) {
      constant_ = apply(Operation::add, constant_, term.coefficient);
    } else if (term.coefficient != 0) {
      append(sum, std::move(term));
    }
  }
  if (!sum.terms.empty()) polynomial_ = std::make_shared<const Polynomial>(std::move(sum));
}

std::int64_t Dim::value() const {
  if (polynomial_) {
    fail(ErrorCode::unsupported, "the size {} must be fixed when the model is built", to_string(*this));
  }
  return constant_;
}

std::int64_t Dim::hint() const {
  return polynomial_ ? apply(Operation::add, polynomial_->hint, constant_) : constant_;
}

Bounds Dim::bounds() const {
  const Bounds constant{constant_, constant_};
  return polynomial_ ? apply(Operation::add, polynomial_->bounds, constant) : constant;
}

const Atom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

const Symbol* Dim::symbol() const { return atom() && atom()->symbol ? &*atom()->symbol : nullptr; }

std::span<const Term> Dim::terms() const {
  return polynomial_ ? std::span(polynomial_->terms) : std::span<const Term>();
}

std::uint64_t Dim::hash() const { return hash_combine(polynomial_ ? polynomial_->hash : 1, constant_); }

bool Dim::operator==(const Dim& other) const {
  if (constant_ != other.constant_) return false;
  if (polynomial_ == other.polynomial_) return true;
  return hash() == other.hash() &&
         std::ranges::equal(terms(), other.terms(), [](const Term& a, const Term& b) {
           return a.coefficient == b.coefficient && same_factors(a, b);
         });
}

bool Atom::operator==(const Atom& other) const {
  if (this == &other) return true;
  if (hash != other.hash || operation != other.operation) return false;
  return symbol ? symbol->id == other.symbol->id : left == other.left && right == other.right;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  const std::int64_t constant = apply(Operation::add, a.constant_term(), b.constant_term());
  if (a.is_constant() && b.is_constant()) return constant;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.append_range(b.terms());
  return {constant, std::move(terms)};
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() && b.is_constant()) return apply(Operation::mul, a.value(), b.value());
  std::vector<Term> terms;
  const std::vector<Term> b_terms = all_terms(b);
  for (const Term& x : all_terms(a)) {
    for (const Term& y : b_terms) {
      Term& term = terms.emplace_back(Term{apply(Operation::mul, x.coefficient, y.coefficient), x.factors});
      term.factors.append_range(y.factors);
    }
  }
  return {0, std::move(terms)};
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dim substitute(const Dim& dim, const Substitution& substitution) {
  std::unordered_map<const Atom*, Dim> done;
  return substitute(dim, substitution, done);
}

bool any_symbol(const Dim& dim, const std::function<bool(const Symbol&)>& test) {
  std::unordered_set<const Atom*> seen;
  return any_symbol(dim, test, seen);
}

std::string to_string(const Dim& dim) {
  int budget = most_spelled_operations;
  return spell(dim, budget);
}

std::string to_string(std::span<const Dim> dims) {
  std::vector<std::string> parts;
  for (const Dim& dim : dims) parts.push_back(to_string(dim));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace stoker::shape
