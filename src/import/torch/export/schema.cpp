#include "import/torch/export/schema.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "import/torch/complex.h"
#include "import/torch/types.h"

namespace stoker::torch::schema {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int newest_schema = 8;
constexpr int deepest_json = 512;

Json parse(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    expect(depth < deepest_json, "its JSON is nested over {} deep", deepest_json);
    return true;
  });
}

/// A union is an object with one member.
std::pair<std::string_view, const Json&> member_of(const Json& choice) {
  expect(choice.is_object() && choice.size() == 1, "a union does not have one member");
  return {choice.begin().key(), choice.front()};
}

const Json& field_or_empty(const Json& object, std::string_view key) {
  static const Json empty;
  return object.contains(key) ? object.at(key) : empty;
}

// ---- Enumerations, which the file numbers in a way of its own

std::int64_t scalar_type_of(const Json& code) {
  static const std::map<std::int64_t, std::int64_t> moved{{13, 15}, {28, 27}, {29, 24},
                                                          {30, 23}, {31, 26}, {32, 25}};
  const auto given = code.get<std::int64_t>();
  expect(given > 0 && (given < 13 || moved.contains(given)), "dtype {} is not known", given);
  return given < 13 ? given - 1 : moved.at(given);
}

int memory_format_of(const Json& code) { return code == 4 ? 1 : code == 2 ? 2 : code == 3 ? 3 : 0; }

// ---- Graphs

Graph read_graph(const Json& json);

// Infinities and NaN are written as strings.
double real_of(const Json& json) {
  return json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr) : json.get<double>();
}

std::optional<Value> read_constant(std::string_view tag, const Json& json) {
  if (tag == "as_none") return None{};
  if (tag == "as_int") return json.get<std::int64_t>();
  if (tag == "as_float") return real_of(json);
  if (tag == "as_complex") return complex_number(real_of(json.at("real")), real_of(json.at("imag")));
  if (tag == "as_bool") return json.get<bool>();
  if (tag == "as_string" || tag == "as_operator") return json.get<std::string>();
  if (tag == "as_scalar_type") return scalar_type_of(json);
  if (tag == "as_memory_format") return memory_format_of(json);
  if (tag == "as_layout") return 0;
  if (tag == "as_device") return AnyDevice{};
  return std::nullopt;
}

Argument read_argument(const Json& choice, Kind named = Kind::tensor);

Argument read_tagged(std::string_view tag, const Json& json, Kind named) {
  if (std::optional<Value> constant = read_constant(tag, json)) return {.constant = *std::move(constant)};
  if (tag == "as_name") return {.kind = named, .name = json};
  if (tag == "as_tensor") return {.kind = Kind::tensor, .name = json.at("name")};
  if (tag == "as_optional_tensor") return read_argument(json);
  if (tag == "as_sym_int") return read_argument(json, Kind::integer);
  if (tag == "as_sym_float") return read_argument(json, Kind::real);
  if (tag == "as_sym_bool") return read_argument(json, Kind::boolean);
  if (tag == "as_graph")
    return {.kind = Kind::graph, .graph = std::make_shared<Graph>(read_graph(json.at("graph")))};
  if (!tag.ends_with('s') || !json.is_array())
    fail(ErrorCode::unsupported, "an argument \"{}\" is not supported", tag);

  Argument list{.kind = Kind::list};
  const std::string_view item_tag = tag == "as_nested_tensors" ? "as_tensors"
                                    : tag == "as_int_lists"    ? "as_ints"
                                                               : tag.substr(0, tag.size() - 1);
  for (const Json& item : json) list.items.push_back(read_tagged(item_tag, item, named));
  return list;
}

Argument read_argument(const Json& choice, Kind named) {
  const auto [tag, json] = member_of(choice);
  return read_tagged(tag, json, named);
}

std::vector<Argument> read_arguments(const Json& list) {
  std::vector<Argument> arguments;
  for (const Json& item : list) arguments.push_back(read_argument(item));
  return arguments;
}

// "aten::add" from "torch.ops.aten.add.Tensor", and from Python's own "_operator.add".
std::string operator_name(std::string_view target) {
  constexpr std::string_view registered = "torch.ops.";
  if (target.starts_with(registered)) {
    target.remove_prefix(registered.size());
    const std::string_view rest = target.substr(target.find('.') + 1);
    return fmt::format("{}::{}", target.substr(0, target.find('.')), rest.substr(0, rest.find('.')));
  }
  static const std::map<std::string_view, std::string_view> renamed{
      {"_sym_sqrt", "sqrt"}, {"and_", "__and__"},    {"lshift", "__lshift__"}, {"mod", "remainder"},
      {"or_", "__or__"},     {"pos", "item"},        {"rshift", "__rshift__"}, {"sym_max", "max"},
      {"sym_min", "min"},    {"sym_not", "__not__"}, {"sym_sqrt", "sqrt"},     {"truediv", "div"},
      {"trunc", "Int"}};
  const std::string_view name = target.substr(target.rfind('.') + 1);
  return fmt::format("aten::{}", renamed.contains(name) ? renamed.at(name) : name);
}

// The innermost frame's first line.
std::string source_of(const Json& node) {
  const Json& trace = field_or_empty(field_or_empty(node, "metadata"), "stack_trace");
  const std::string_view text = trace.is_string() ? trace.get_ref<const std::string&>() : std::string_view();
  const std::string_view frame = text.substr(std::min(text.rfind("File \""), text.size()));
  return std::string(frame.substr(0, frame.find('\n')));
}

// Tokens only keep operators in order, as they are run anyway. This one wraps another, between two tokens.
void unwrap_effects(Node& node) {
  const std::string* wrapped =
      node.positional.size() > 1 ? node.positional[1].constant.as<std::string>() : nullptr;
  expect(wrapped != nullptr && !node.outputs.empty(), "with_effects names no operator");
  node.target = operator_name(*wrapped);
  node.positional.erase(node.positional.begin(), node.positional.begin() + 2);
  node.outputs.erase(node.outputs.begin());
}

Node read_node(const Json& json, const Json& tensors) {
  Node node{.target = operator_name(json.at("target").get_ref<const std::string&>()),
            .source = source_of(json),
            .outputs = read_arguments(json.at("outputs"))};
  for (const Json& input : json.at("inputs")) {
    constexpr int by_keyword = 2;
    if (field_or_empty(input, "kind") == by_keyword) {
      node.keywords.emplace_back(input.at("name"), read_argument(input.at("arg")));
    } else {
      node.positional.push_back(read_argument(input.at("arg")));
    }
  }
  if (node.target == "higher_order::with_effects") unwrap_effects(node);
  const std::string first = node.outputs.empty() ? "" : node.outputs.front().name;
  node.name = field_or_empty(json, "name").is_string() ? json.at("name").get<std::string>() : first;
  if (tensors.contains(first)) node.type = find_scalar_type(scalar_type_of(tensors.at(first).at("dtype")));
  return node;
}

Graph read_graph(const Json& json) {
  Graph graph{read_arguments(json.at("inputs")), read_arguments(json.at("outputs"))};
  for (const Json& node : json.at("nodes")) graph.nodes.push_back(read_node(node, json.at("tensor_values")));
  return graph;
}

// ---- Nested arguments and results

// What a node's context says its children are called: the keys of a dict, of a model's output class or of a
// dataclass, or the fields of a named tuple.
Values keys_of(const Json& context, const Json& named_tuples) {
  if (!context.is_string()) return {};
  const auto& text = context.get_ref<const std::string&>();
  const bool is_list = text.starts_with('[') && Json::accept(text);
  Json names = is_list ? parse(text) : field_or_empty(field_or_empty(named_tuples, text), "field_names");
  if (!names.empty() && names.front().is_array()) names = Json(names.front());
  Values keys;
  for (const Json& name : names) {
    if (name.is_string()) keys.emplace_back(name.get<std::string>());
    if (name.is_number_integer()) keys.emplace_back(name.get<std::int64_t>());
  }
  return keys;
}

Tree read_tree(const Json& json, const Json& named_tuples) {
  if (json.at("type").is_null()) return {};
  const auto& type = json.at("type").get_ref<const std::string&>();
  Tree tree{Tree::Kind::tuple, keys_of(json.at("context"), named_tuples)};
  for (const Json& child : json.at("children_spec")) tree.children.push_back(read_tree(child, named_tuples));
  if (tree.keys.size() != tree.children.size()) tree.keys.clear();
  if (type.ends_with("list")) tree.kind = Tree::Kind::list;
  if (tree.keys.size() == tree.children.size() && !type.ends_with("tuple") && !type.ends_with("list"))
    tree.kind = Tree::Kind::dict;
  return tree;
}

void read_call_signature(const Json& module, Program& program) {
  const Json& signature = module.at("module_call_graph").at(0).at("signature");
  const auto tree = [&](std::string_view key) {
    return read_tree(parse(signature.at(key).get_ref<const std::string&>()).at(1),
                     field_or_empty(module, "treespec_namedtuple_fields"));
  };
  program.arguments = tree("in_spec");
  program.result = tree("out_spec");
  const std::vector<Tree>& parts = program.arguments.children;
  expect(program.arguments.kind == Tree::Kind::tuple && parts.size() == 2 &&
             parts[0].kind == Tree::Kind::tuple && parts[1].kind == Tree::Kind::dict,
         "its arguments are not a tuple and a dict");
  const Json& names = field_or_empty(signature, "forward_arg_names");
  for (std::size_t i = 0; i < parts[0].children.size(); ++i)
    program.parameter_names.push_back(i < names.size() ? names.at(i).get<std::string>()
                                                       : fmt::format("arg{}", i));
  for (const Value& key : parts[1].keys) {
    expect(key.is<std::string>(), "a keyword is not a string");
    program.parameter_names.push_back(*key.as<std::string>());
  }
}

// ---- Inputs and outputs

Size read_size(const Json& json) {
  if (json.contains("as_int")) return {"", json.at("as_int")};
  const Json& hint = field_or_empty(json.at("as_expr"), "hint");
  return {json.at("as_expr").at("expr_str"), hint.is_null() ? 1 : hint.at("as_int").get<std::int64_t>()};
}

void read_stored_tensors(const Archive& archive, std::string_view model, std::string_view folder,
                         std::map<std::string, StoredTensor>& tensors) {
  const std::string path = fmt::format("data/{0}/{1}_{0}_config.json", folder, model);
  if (!archive.contains(path))
    fail(ErrorCode::unsupported, "its weights are pickled. Save it with PyTorch 2.9 or later");
  const Json config = parse(as_text(archive.read(path)));
  for (const auto& [name, entry] : config.at("config").items()) {
    if (entry.at("use_pickle") == true)
      fail(ErrorCode::unsupported, "\"{}\" is a pickled object, not a plain tensor", name);
    const Json& meta = entry.at("tensor_meta");
    const std::int64_t code = scalar_type_of(meta.at("dtype"));
    const std::optional<DataType> part_type = find_part_type(code);
    StoredTensor tensor{
        archive.read(fmt::format("data/{}/{}", folder, entry.at("path_name").get<std::string>())),
        part_type ? *part_type : from_scalar_type(code), read_size(meta.at("storage_offset")).example};
    for (const Json& size : meta.at("sizes")) tensor.sizes.push_back(read_size(size).example);
    for (const Json& stride : meta.at("strides")) tensor.strides.push_back(read_size(stride).example);
    if (part_type) tensor = as_pairs(std::move(tensor));
    with_context([&, &name = name] { return name; }, [&] { validate(tensor); });
    tensors.emplace(name, std::move(tensor));
  }
}

Input read_input(const Argument& argument, const Json& spec, const Json& graph,
                 const std::map<std::string, StoredTensor>& stored) {
  Input input{argument};
  const auto [role, details] = member_of(spec);
  if (role != "user_input" && role != "constant_input") {
    const std::string key = fmt::format("{}_name", role);
    input.stored_name = details.contains(key) ? details.at(key).get<std::string>() : "";
    if (input.stored_name.empty() || !stored.contains(input.stored_name))
      fail(ErrorCode::unsupported, "its {} \"{}\" is not a tensor in the file", role, input.stored_name);
    input.stored = stored.at(input.stored_name);
  } else if (argument.kind == Kind::tensor) {
    const Json& meta = graph.at("tensor_values").at(argument.name);
    input.type = from_scalar_type(scalar_type_of(meta.at("dtype")));
    for (const Json& size : meta.at("sizes")) input.sizes.push_back(read_size(size));
  } else if (argument.kind == Kind::integer) {
    input.sizes = {read_size(graph.at("sym_int_values").at(argument.name))};
  } else if (argument.kind != Kind::constant) {
    fail(ErrorCode::unsupported, "input \"{}\" is neither a tensor, an int nor a constant", argument.name);
  }
  return input;
}

std::optional<std::string> read_destination(const Json& spec, const std::vector<Input>& inputs) {
  const auto [role, details] = member_of(spec);
  if (role == "user_output") return std::nullopt;
  if (role == "user_input_mutation") return details.at("user_input_name").get<std::string>();
  if (role != "buffer_mutation" && role != "parameter_mutation")
    fail(ErrorCode::unsupported, "an output \"{}\" is not supported", role);
  const std::string name = details.at(role == "buffer_mutation" ? "buffer_name" : "parameter_name");
  const auto input = std::ranges::find(inputs, name, &Input::stored_name);
  expect(input != inputs.end(), "there is no buffer \"{}\"", name);
  return input->argument.name;
}

void read_constraints(const Json& json, Program& program) {
  for (const auto& [name, range] : json.at("range_constraints").items()) {
    const auto bound = [&, &range = range](std::string_view key, std::int64_t none) {
      return range.at(key).is_number_integer()
                 ? std::clamp(range.at(key).get<std::int64_t>(), -shape::infinity, shape::infinity)
                 : none;
    };
    program.ranges[name] = {bound("min_val", -shape::infinity), bound("max_val", shape::infinity)};
  }
  for (const Json& guard : field_or_empty(json, "guards_code")) program.guards.push_back(guard);
}

std::string model_name(const Archive& archive) {
  constexpr std::string_view prefix = "models/", suffix = ".json";
  if (archive.contains("models/model.json")) return "model";
  for (const std::string& name : archive.names()) {
    if (name.starts_with(prefix) && name.ends_with(suffix))
      return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
  }
  if (archive.contains("serialized_exported_program.json"))
    fail(ErrorCode::unsupported, "it was saved in an old form. Save it with PyTorch 2.9 or later");
  fail(ErrorCode::unsupported,
       "it holds compiled code but no graph. Save the program with torch.export.save");
}

Program read_model(const Archive& archive, const std::string& name) {
  const Json json = parse(as_text(archive.read(fmt::format("models/{}.json", name))));
  if (const int major = json.at("schema_version").at("major"); major != newest_schema)
    fail(ErrorCode::unsupported, "its schema has version {}, but only {} is known", major, newest_schema);
  std::map<std::string, StoredTensor> stored;
  for (const std::string_view folder : {"weights", "constants"})
    read_stored_tensors(archive, name, folder, stored);

  const Json& module = json.at("graph_module");
  Program program{read_graph(module.at("graph"))};
  const Json& signature = module.at("signature");
  for (const auto& [i, input] : std::views::enumerate(std::exchange(program.graph.inputs, {}))) {
    const Json& spec = signature.at("input_specs").at(i);
    if (spec.contains("token")) continue;
    program.graph.inputs.push_back(input);
    program.inputs.push_back(read_input(input, spec, module.at("graph"), stored));
  }
  for (const auto& [i, output] : std::views::enumerate(std::exchange(program.graph.outputs, {}))) {
    const Json& spec = signature.at("output_specs").at(i);
    if (spec.contains("token")) continue;
    program.graph.outputs.push_back(output);
    program.destinations.push_back(read_destination(spec, program.inputs));
  }
  read_call_signature(module, program);
  read_constraints(json, program);
  return program;
}

}  // namespace

Program read_program(const Archive& archive) {
  try {
    return read_model(archive, model_name(archive));
  } catch (const Json::exception& error) {
    fail(ErrorCode::invalid_model, "its description is malformed: {}", error.what());
  }
}

}  // namespace stoker::torch::schema
