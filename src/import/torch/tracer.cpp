#include "import/torch/tracer.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/torch/complex.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/narrow.h"

namespace stoker::torch {
namespace {

Edge write_through(const View& view, Edge source, Edge elements) {
  if (view.write) return view.write(source, elements);
  const Edge positions = view.read(reshape(iota(*source->graph, source->elements()), source->shape));
  return reshape(scatter(ops::flatten(source), ops::flatten(positions), ops::flatten(elements), 0),
                 source->shape);
}

bool follows_from_inputs(const Dim& dim, const Graph& graph) {
  return !any_symbol(dim, [&](const shape::Symbol& symbol) {
    const auto has_symbol = [&](const Dim& size) {
      return any_symbol(size, [&](const shape::Symbol& other) { return other.id == symbol.id; });
    };
    return std::ranges::none_of(graph.inputs(), [&](const ir::Port& input) {
      return std::ranges::any_of(input.edge->shape, has_symbol);
    });
  });
}

}  // namespace

std::size_t Tracer::depth_of(Edge edge) const {
  for (std::size_t depth = frames_.size(); depth > 0; --depth) {
    if (&frames_[depth - 1].region->graph() == edge->graph) return depth;
  }
  if (edge->graph != &root_)
    fail(ErrorCode::unsupported, "a value is used outside the branch or loop that made it");
  return 0;
}

Edge Tracer::local(Edge edge) {
  for (std::size_t depth = depth_of(edge); depth < frames_.size(); ++depth)
    edge = frames_[depth].region->capture(edge);
  return edge;
}

// ---- Tensors

Edge Tracer::read(const Tensor& tensor) { return read(tensor.layout()); }

Edge Tracer::read(const Tensor::Layout& layout) {
  const Edge contents = local(layout.storage->contents);
  if (!layout.source) return contents;
  if (layout.read_from != contents) {
    layout.reading = layout.view.read(read(*layout.source));
    layout.read_from = contents;
  }
  return layout.reading;
}

void Tracer::write(const Tensor& tensor, Edge elements) {
  elements = ops::convert(local(elements), tensor.type());
  if (const int extra = elements->rank() - tensor.rank(); extra > 0)
    elements = ops::squeeze(elements, ops::axis_range(0, extra));
  elements = broadcast(elements, tensor.shape());
  for (const Tensor::Layout* layout = &tensor.layout(); layout->source; layout = layout->source.get())
    elements = write_through(layout->view, read(*layout->source), elements);
  write(tensor.storage(), elements);
}

void Tracer::write(const StoragePtr& storage, Edge contents) {
  contents = require_shape(local(contents), storage->contents->shape, "a write changes a tensor's shape");
  if (!frames_.empty() && storage->contents->graph != &graph())
    frames_.back().undo.emplace_back(storage, storage->contents);
  storage->contents = contents;
}

// ---- Numbers

Edge Tracer::edge_of(const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return read(*tensor);
  if (const auto* scalar = value.as<Scalar>()) return local(scalar->edge);
  if (const auto* dim = value.as<Dim>()) return dim_value(graph(), *dim);
  if (const auto* real = value.as<double>()) return ir::number(graph(), DataType::fp64, *real);
  if (const auto* flag = value.as<bool>()) return ir::number(graph(), DataType::boolean, *flag ? 1 : 0);
  value.refuse_special_tensor();
  support_only(!is_complex(value), "a complex number here");
  fail(ErrorCode::invalid_model, "a tensor or a number is needed, not {}", value.type_name());
}

Value Tracer::number(Edge x) {
  x = reshape(ops::decode(x), {});
  if (is_float(x->type)) {
    const auto known = ops::known_reals(x);
    return known ? Value(known->front()) : Value(Scalar{cast(x, DataType::fp64)});
  }
  const std::optional<Dims> known = ops::known_sizes(x);
  if (x->type != DataType::boolean)
    return known ? Value(known->front()) : Value(Scalar{cast(x, DataType::int64)});
  return known && known->front().is_constant() ? Value(known->front() != 0) : Value(Scalar{x});
}

Dim Tracer::dim_of(const Value& value) {
  if (const auto* dim = value.as<Dim>()) return *dim;
  const Edge x = reshape(edge_of(value), {});
  if (const std::optional<Dims> known = ops::known_sizes(x)) return known->front();
  // One wait serves every use.
  const auto known = std::ranges::find(readings_, x, &std::pair<Edge, Dim>::first);
  if (known != readings_.end()) return known->second;
  return readings_.emplace_back(x, ops::size_from(x)).second;
}

std::int64_t Tracer::known_integer(const Value& value, std::string_view what) {
  const Value settled = value.is<Tensor, Scalar>() ? number(edge_of(value)) : value;
  if (const auto* flag = settled.as<bool>()) return *flag ? 1 : 0;
  std::optional<Dims> dims;
  if (const auto* dim = settled.as<Dim>()) dims = {*dim};
  if (const auto* scalar = settled.as<Scalar>()) dims = known_dims(scalar->edge);
  if (!dims && !settled.is<Scalar>())
    fail(ErrorCode::invalid_model, "{} must be an int, not {}", what, value.type_name());
  if (dims && dims->front().is_constant()) return dims->front().value();
  if (!dims || !follows_from_inputs(dims->front(), root_)) fail_unknown(value, what);
  assume(equal(dims->front(), dims->front().hint()));
  return dims->front().hint();
}

double Tracer::known_real(const Value& value, std::string_view what) {
  const Value settled = value.is<Tensor, Scalar>() ? number(edge_of(value)) : value;
  if (const auto* real = settled.as<double>()) return *real;
  if (!settled.is_number())
    fail(ErrorCode::invalid_model, "{} must be a number, not {}", what, value.type_name());
  if (type_of_number(settled) == DataType::fp64) fail_unknown(value, what);
  return static_cast<double>(known_integer(settled, what));
}

std::vector<std::string> Tracer::inputs_behind(Edge edge) const {
  Edges inputs = ops::inputs_used_by({edge});
  for (std::size_t depth = depth_of(edge); depth > 0; --depth) {
    const ops::Region& region = *frames_[depth - 1].region;
    const auto carried = std::ssize(region.graph().inputs()) - std::ssize(region.arguments());
    for (Edge& input : inputs) {
      if (input->as<ir::Input>()->index < carried) return {};
      input = region.arguments()[input->as<ir::Input>()->index - carried];
    }
    inputs = ops::inputs_used_by(inputs);
  }
  std::vector<std::string> names;
  for (const Edge input : inputs) {
    if (input->elements().hint() > ops::largest_structural_input) return {};
    names.push_back(root_.inputs()[input->as<ir::Input>()->index].name);
  }
  return names;
}

void Tracer::fail_unknown(const Value& value, std::string_view what) {
  const Edge x = edge_of(value);
  std::vector<std::string> names = inputs_behind(x);
  for (const auto& [edge, read] : readings_) {
    const auto is_read = [&, read = read](const shape::Symbol& symbol) { return Dim(symbol) == read; };
    const auto uses_it = [&](const Dim& dim) { return any_symbol(dim, is_read); };
    if (std::ranges::any_of(known_dims(x).value_or(Dims()), uses_it))
      std::ranges::copy(inputs_behind(edge), std::back_inserter(names));
  }
  const std::string problem =
      fmt::format("{} decides the graph's structure, so it must be known at build time", what);
  if (names.empty())
    fail(ErrorCode::unsupported, "{}, but it depends on data or on a dynamic dimension", problem);
  fail(ErrorCode::unsupported, "{}, but it depends on input \"{}\"; use a Module", problem,
       fmt::join(names, "\", \""));
}

bool Tracer::assume(const Dim& condition) {
  return condition.is_constant() ? condition != 0 : ops::assume(graph(), condition);
}

// ---- Regions

Tracer::Inside::Inside(Tracer& tracer, ops::Region& region)
    : tracer_(tracer), is_nested_(region.own_graph() != nullptr), depth_(tracer.frames_.size()) {
  if (!is_nested_) return;
  tracer.graphs_.push_back(region.own_graph());
  tracer.frames_.push_back({&region});
}

Tracer::Inside::~Inside() {
  if (!is_nested_) return;
  for (const auto& [storage, before] : tracer_.frames_.back().undo) storage->contents = before;
  tracer_.frames_.pop_back();
}

}  // namespace stoker::torch
