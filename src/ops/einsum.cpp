#include <algorithm>
#include <ranges>
#include <string>

#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

// A tensor with a label for each axis. The axes of an ellipsis are labelled 1, 2 and so on from its right.
struct Term {
  Edge x;
  std::string labels;

  int axis(char label) const { return static_cast<int>(labels.find(label)); }
  bool has(char label) const { return labels.contains(label); }
};

constexpr int longest_ellipsis = 31;

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

std::string ellipsis_labels(std::int64_t count) {
  expect(count >= 0 && count <= longest_ellipsis, "the equation does not fit its operands' ranks");
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

std::string expand_ellipsis(std::string text, std::int64_t count) {
  const std::size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  expect(std::ranges::all_of(text, is_letter), "\"{}\" is no term of an equation", text);
  return dots == std::string::npos ? text : text.insert(dots, ellipsis_labels(count));
}

template <class Test>
std::string labels_where(const std::string& labels, Test test) {
  std::string result;
  std::ranges::copy_if(labels, std::back_inserter(result), test);
  return result;
}

Edge arrange(const Term& term, const std::string& labels) {
  Axes order;
  for (const char label : labels) order.push_back(term.axis(label));
  return transpose(term.x, order);
}

Dims sizes_of(const Term& term, const std::string& labels) {
  Dims dims;
  for (const char label : labels) dims.push_back(size(term.x, term.axis(label)));
  return dims;
}

// Takes the diagonal of each repeated label, and sums over the labels that are not `needed`.
Term simplify(Term term, const std::string& needed) {
  for (int axis = term.x->rank() - 1; axis >= 0; --axis) {
    const int first = term.axis(term.labels[axis]);
    if (first != axis) {
      require(*term.x->graph, equal(size(term.x, first), size(term.x, axis)),
              "a diagonal's axes differ in size");
      term.x = gather(term.x, positions(term.x, first), axis);
    } else if (!needed.contains(term.labels[axis])) {
      term.x = sum(term.x, {axis});
    } else {
      continue;
    }
    term.x = squeeze(term.x, {axis});
    term.labels.erase(axis, 1);
  }
  return term;
}

Term contract(Term a, Term b, const std::string& needed) {
  a = simplify(a, needed + b.labels);
  b = simplify(b, needed + a.labels);
  const auto is_needed = [&](char label) { return needed.contains(label); };
  const std::string batch =
      labels_where(a.labels, [&](char label) { return b.has(label) && is_needed(label); });
  const std::string inner = labels_where(a.labels, [&](char label) { return !is_needed(label); });
  const std::string rows = labels_where(a.labels, [&](char label) { return !b.has(label); });
  const std::string columns = labels_where(b.labels, [&](char label) { return !a.has(label); });

  const Dims depth = broadcast_shape(*a.x->graph, sizes_of(a, inner), sizes_of(b, inner));
  const auto as_matrices = [&](const Term& term, const std::string& labels, const Dims& high,
                               const Dims& wide) {
    const Dims batches = sizes_of(term, batch);
    return reshape(broadcast(arrange(term, batch + labels), join(batches, join(high, wide))),
                   join(batches, {shape::product(high), shape::product(wide)}));
  };
  const Edge left = as_matrices(a, rows + inner, sizes_of(a, rows), depth);
  const Edge right = as_matrices(b, inner + columns, depth, sizes_of(b, columns));
  const Edge product = inner.empty() ? left * right : matmul(left, right);
  return {reshape_axes(product, product->rank() - 2, product->rank(),
                       join(sizes_of(a, rows), sizes_of(b, columns))),
          batch + rows + columns};
}

std::vector<Term> parse_operands(const std::string& text, const Edges& operands) {
  expect(std::ranges::count(text, ',') + 1 == std::ssize(operands), "the equation does not have {} operands",
         operands.size());
  std::vector<Term> terms;
  std::size_t start = 0;
  for (const Edge x : operands) {
    const std::string term = text.substr(start, text.find(',', start) - start);
    start += term.size() + 1;
    terms.push_back({x, expand_ellipsis(term, x->rank() + 3 - std::ssize(term))});
    expect_rank(x, static_cast<int>(terms.back().labels.size()), fmt::format("operand \"{}\"", term));
  }
  return terms;
}

// `text` is what follows the arrow. Without one, the result has the labels that occur once, in order.
std::string parse_result(const std::optional<std::string>& text, const std::vector<Term>& terms) {
  std::string all;
  for (const Term& term : terms) all += term.labels;
  std::ranges::sort(all);
  const std::string unnamed = labels_where(all, [](char label) { return !is_letter(label); });
  const std::string once =
      labels_where(all, [&](char label) { return is_letter(label) && all.find(label) == all.rfind(label); });
  const std::string result =
      expand_ellipsis(text.value_or("..." + once), unnamed.empty() ? 0 : unnamed.back());
  for (const char label : result) {
    expect(all.contains(label) && result.find(label) == result.rfind(label),
           "the result's label '{}' is repeated, or in no operand", label);
  }
  return result;
}

}  // namespace

Edge einsum(std::string_view equation, const Edges& operands) {
  const std::string text = labels_where(std::string(equation), [](char letter) { return letter != ' '; });
  const std::size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_operands(text.substr(0, arrow), operands);
  const std::string result =
      parse_result(arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), terms);

  Term total = terms.front();
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (const Term& later : terms | std::views::drop(i + 1)) needed += later.labels;
    total = contract(total, terms[i], needed);
  }
  return arrange(simplify(total, result), result);
}

}  // namespace stoker::ops
