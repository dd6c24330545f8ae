// The numbers in each `switch` are those of the message's fields in onnx.proto.

#include "import/onnx/proto.h"

#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "import/onnx/external_data.h"

namespace stoker::onnx::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as the file holds them");

using Message = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

Message open(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// protozero only asserts that a field is read as what it is.
Message& as(Message& field, Wire wire) {
  if (field.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
  return field;
}

std::int64_t integer(Message& field) { return as(field, Wire::varint).get_int64(); }

std::string_view text(Message& field) {
  const protozero::data_view view = as(field, Wire::length_delimited).get_view();
  return {view.data(), view.size()};
}

Message nested(Message& field) { return as(field, Wire::length_delimited).get_message(); }

// A repeated field may come packed or one value at a time.
void append_integers(Message& field, std::vector<std::int64_t>& list) {
  if (field.wire_type() != Wire::length_delimited) return list.push_back(integer(field));
  for (const std::int64_t value : field.get_packed_int64()) list.push_back(value);
}

void append_floats(Message& field, std::vector<double>& list) {
  if (field.wire_type() != Wire::length_delimited)
    return list.push_back(as(field, Wire::fixed32).get_float());
  for (const float value : field.get_packed_float()) list.push_back(value);
}

std::string_view domain(Message& field) {
  const std::string_view name = text(field);
  return name == "ai.onnx" ? "" : name;
}

void read_entry(Message entry, std::map<std::string_view, std::string_view>& entries) {
  std::string_view key, value;
  while (entry.next()) {
    switch (entry.tag()) {
      case 1: key = text(entry); break;
      case 2: value = text(entry); break;
      default: entry.skip();
    }
  }
  entries[key] = value;
}

void read_opset(Message opset, Opsets& opsets) {
  std::string_view name;
  std::int64_t version = 0;
  while (opset.next()) {
    switch (opset.tag()) {
      case 1: name = domain(opset); break;
      case 2: version = integer(opset); break;
      default: opset.skip();
    }
  }
  opsets[name] = std::max(opsets[name], version);
}

Dimension read_dimension(Message message) {
  Dimension dimension;
  while (message.next()) {
    switch (message.tag()) {
      case 1: dimension.size = std::max(integer(message), dynamic); break;
      case 2: dimension.name = text(message); break;
      default: message.skip();
    }
  }
  return dimension;
}

void read_tensor_type(Message message, ValueInfo& value) {
  while (message.next()) {
    if (message.tag() == 1) {
      value.type = static_cast<int>(integer(message));
    } else if (message.tag() == 2) {
      value.shape.emplace();
      for (Message shape = nested(message); shape.next(1);)
        value.shape->push_back(read_dimension(nested(shape)));
    } else {
      message.skip();
    }
  }
}

void read_type(Message message, ValueInfo& value) {
  const auto read_contents = [&](bool& is_this_container) {
    value.is_exotic |= value.is_sequence || std::exchange(is_this_container, true);
    for (Message container = nested(message); !value.is_exotic && container.next(1);)
      read_type(nested(container), value);
  };
  while (message.next()) {
    switch (message.tag()) {
      case 1: read_tensor_type(nested(message), value); break;
      case 4: read_contents(value.is_sequence); break;
      case 9: read_contents(value.is_optional); break;
      case 5:
      case 8: value.is_exotic = true; [[fallthrough]];
      default: message.skip();
    }
  }
}

ValueInfo read_value_info(Message message) {
  ValueInfo value;
  while (message.next()) {
    switch (message.tag()) {
      case 1: value.name = text(message); break;
      case 2: read_type(nested(message), value); break;
      default: message.skip();
    }
  }
  return value;
}

void append_free_names(const Graph& graph, Names& names) {
  std::unordered_set<std::string_view> seen;
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const Tensor& initializer : graph.initializers) seen.insert(initializer.name);
  for (const Node& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.uses, use);
  std::ranges::for_each(names_of(graph.outputs), use);
}

class Parser {
 public:
  Parser(const Bytes& bytes, ExternalData& external) : bytes_(bytes), external_(external) {}

  Model read_model() {
    Model model;
    for (Message message = open(bytes_.view()); message.next();) {
      switch (message.tag()) {
        case 2: model.producer = text(message); break;
        case 7: model.graph = read_graph(nested(message)); break;
        case 8: read_opset(nested(message), model.opsets); break;
        case 14: read_entry(nested(message), model.metadata); break;
        case 25: read_function(nested(message), model); break;
        default: message.skip();
      }
    }
    return model;
  }

 private:
  Bytes share(std::string_view view) const {
    return bytes_.part(reinterpret_cast<const std::byte*>(view.data()) - bytes_.data(), view.size());
  }

  // Packed floats are as good as raw data. Any that come in pieces are joined.
  static void append_elements(Message& field, Wire single, Names& pieces) {
    if (field.wire_type() == Wire::length_delimited) return pieces.push_back(text(field));
    const char* start = as(field, single).data().data();
    field.skip();
    pieces.emplace_back(start, field.data().data());
  }

  Bytes join(const Names& pieces) const {
    if (pieces.size() == 1) return share(pieces.front());
    std::string joined;
    for (const std::string_view piece : pieces) joined += piece;
    return Bytes::copy_of(std::as_bytes(std::span(joined)));
  }

  Tensor read_tensor(Message message) {
    Tensor tensor;
    Names pieces;
    std::map<std::string_view, std::string_view> place;
    bool is_external = false;
    while (message.next()) {
      switch (message.tag()) {
        case 1: append_integers(message, tensor.shape); break;
        case 2: tensor.type = static_cast<int>(integer(message)); break;
        case 4: append_elements(message, Wire::fixed32, pieces); break;
        case 10: append_elements(message, Wire::fixed64, pieces); break;
        case 5:
        case 7:
        case 11: append_integers(message, tensor.integers); break;
        case 8: tensor.name = text(message); break;
        case 9: pieces = {text(message)}; break;
        case 13: read_entry(nested(message), place); break;
        case 14: is_external = integer(message) == 1; break;
        default: message.skip();
      }
    }
    if (is_external) {
      tensor.raw =
          with_context([&] { return fmt::format("tensor \"{}\"", tensor.name); },
                       [&] { return external_.find(place["location"], place["offset"], place["length"]); });
    } else if (!pieces.empty()) {
      tensor.raw = join(pieces);
    }
    return tensor;
  }

  Tensor read_sparse_tensor(Message message) {
    Tensor values, indices;
    Shape shape;
    while (message.next()) {
      switch (message.tag()) {
        case 1: values = read_tensor(nested(message)); break;
        case 2: indices = read_tensor(nested(message)); break;
        case 3: append_integers(message, shape); break;
        default: message.skip();
      }
    }
    return {.name = values.name,
            .type = values.type,
            .shape = shape,
            .sparse_values = std::make_shared<Tensor>(std::move(values)),
            .sparse_indices = std::make_shared<Tensor>(std::move(indices))};
  }

  Attribute read_attribute(Message message) {
    Attribute attribute;
    std::int64_t type = 0;
    while (message.next()) {
      switch (message.tag()) {
        case 1: attribute.name = text(message); break;
        case 2:
        case 7: append_floats(message, attribute.reals); break;
        case 3:
        case 8: append_integers(message, attribute.integers); break;
        case 4:
        case 9: attribute.texts.push_back(text(message)); break;
        case 5: attribute.tensor = std::make_shared<Tensor>(read_tensor(nested(message))); break;
        case 6: attribute.graph = std::make_shared<Graph>(read_graph(nested(message))); break;
        case 20: type = integer(message); break;
        case 21: attribute.reference = text(message); break;
        case 22: attribute.tensor = std::make_shared<Tensor>(read_sparse_tensor(nested(message))); break;
        default: message.skip();
      }
    }
    // Writers that use proto3 leave out a single value that is 0 or empty.
    if (type == 1) attribute.reals.resize(1);
    if (type == 2) attribute.integers.resize(1);
    if (type == 3) attribute.texts.resize(1);
    return attribute;
  }

  Node read_node(Message message) {
    Node node;
    while (message.next()) {
      switch (message.tag()) {
        case 1: node.inputs.push_back(text(message)); break;
        case 2: node.outputs.push_back(text(message)); break;
        case 3: node.name = text(message); break;
        case 4: node.op_type = text(message); break;
        case 5: node.attributes.push_back(read_attribute(nested(message))); break;
        case 7: node.domain = domain(message); break;
        case 8: node.overload = text(message); break;
        default: message.skip();
      }
    }
    node.uses = node.inputs;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) append_free_names(*attribute.graph, node.uses);
    }
    return node;
  }

  Graph read_graph(Message message) {
    if (++depth_ > deepest_nesting) fail(ErrorCode::unsupported, "graphs nest over {} deep", deepest_nesting);
    Graph graph;
    while (message.next()) {
      switch (message.tag()) {
        case 1: graph.nodes.push_back(read_node(nested(message))); break;
        case 5: graph.initializers.push_back(read_tensor(nested(message))); break;
        case 11: graph.inputs.push_back(read_value_info(nested(message))); break;
        case 12: graph.outputs.push_back(read_value_info(nested(message))); break;
        case 13: graph.value_infos.push_back(read_value_info(nested(message))); break;
        case 15: graph.initializers.push_back(read_sparse_tensor(nested(message))); break;
        default: message.skip();
      }
    }
    --depth_;
    return graph;
  }

  void read_function(Message message, Model& model) {
    Function function;
    std::string_view name, domain_name, overload;
    while (message.next()) {
      switch (message.tag()) {
        case 1: name = text(message); break;
        case 4: function.body.inputs.push_back({text(message)}); break;
        case 5: function.body.outputs.push_back({text(message)}); break;
        case 7: function.body.nodes.push_back(read_node(nested(message))); break;
        case 9: read_opset(nested(message), function.opsets); break;
        case 10: domain_name = domain(message); break;
        case 11: function.defaults.push_back(read_attribute(nested(message))); break;
        case 13: overload = text(message); break;
        default: message.skip();
      }
    }
    model.functions[{domain_name, name, overload}] = std::move(function);
  }

  const Bytes& bytes_;
  ExternalData& external_;
  int depth_ = 0;
};

}  // namespace

const Function* Model::function_of(const Node& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

// Every writer starts with ir_version, and goes on with further fields of a model. The graph's own contents
// are not read, so that a file that is cut short is still known for what it was.
bool starts_as_model(std::span<const std::byte> bytes) {
  try {
    Message message = open(bytes);
    if (!message.next() || message.tag() != 1 || integer(message) < 1 || !message.next()) return false;
    return message.tag() == 5 ? message.wire_type() == Wire::varint
                              : message.tag() <= 26 && message.wire_type() == Wire::length_delimited;
  } catch (const protozero::exception&) {
    return false;
  }
}

Model parse_model(const Bytes& bytes, ExternalData& external) {
  try {
    Model model = Parser(bytes, external).read_model();
    if (model.graph.outputs.empty())
      fail(ErrorCode::invalid_model, "this is no ONNX model: it has no graph with outputs");
    if (model.opsets.empty()) fail(ErrorCode::invalid_model, "the model names no opset; it may be cut short");
    return model;
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::invalid_model, "the ONNX model is cut short or damaged");
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_model, "this is no ONNX model, or a damaged one");
  }
}

Names names_of(const std::vector<ValueInfo>& values) {
  Names names;
  for (const ValueInfo& value : values) names.push_back(value.name);
  return names;
}

}  // namespace stoker::onnx::proto
