#include "import/torch/script/file.h"

#include <algorithm>
#include <charconv>

#include "import/torch/script/debug_info.h"

namespace stoker::torch::script {
namespace {

std::string advice_on_pickle(std::string_view pickle) {
  // Every `nn.Module` has this attribute, and it comes before most weights.
  constexpr std::size_t searched = 1 << 22;
  const bool has_module = pickle.substr(0, searched).contains("_forward_hooks");
  return fmt::format(
      "{}, and export it with `torch.export.save(torch.export.export(model.eval(), inputs), \"model.pt2\")` "
      "or "
      "`torch.jit.trace(model.eval(), inputs).save(\"model.pt\")`",
      has_module
          ? "it is a pickled Python model, which names its code but does not hold it. Load it in Python"
          : "it is a state_dict or another checkpoint, which holds weights but no model. Build the model in "
            "Python, call `load_state_dict`");
}

int version_of(const Archive& archive) {
  const Bytes bytes = archive.read(archive.contains(".data/version") ? ".data/version" : "version");
  const std::string_view text = as_text(bytes);
  int version = 0;
  std::from_chars(text.begin(), text.end(), version);
  return version;
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

template <class Definitions>
const typename Definitions::mapped_type* find_in(const Definitions& definitions, std::string_view name) {
  const auto found = definitions.find(last_part(name));
  return found == definitions.end() ? nullptr : &found->second;
}

}  // namespace

bool is_script(const Archive& archive) {
  return archive.contains("data.pkl") && archive.contains("constants.pkl");
}

std::optional<std::string> advice_on_checkpoint(const Archive& archive) {
  if (archive.contains("model.json"))
    return "it is TorchScript from before PyTorch 1.3. Load it in a PyTorch up to 2.0, and save it again";
  return archive.contains("data.pkl") ? std::optional(advice_on_pickle(as_text(archive.read("data.pkl"))))
                                      : std::nullopt;
}

std::optional<std::string> advice_on_checkpoint(std::string_view bytes) {
  const bool is_pickle = bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
  return is_pickle ? std::optional(advice_on_pickle(bytes)) : std::nullopt;
}

File::File(Archive archive)
    : archive_(std::move(archive)),
      version_(version_of(archive_)),
      data_(read("data")),
      constants_(read("constants")) {
  expect(data_.as<Pickle::Instance>(data_.root) != nullptr, "data.pkl holds no module");
  expect(constants_.as<Pickle::Tuple>(constants_.root) != nullptr, "constants.pkl holds no tuple");
  expect(find_class(class_name()) != nullptr, "the code has no class {}", class_name());
}

Pickle File::read(std::string_view name) const {
  const std::string path = fmt::format("{}.pkl", name);
  const auto storage = [&](std::string_view key) { return archive_.read(fmt::format("{}/{}", name, key)); };
  return with_context([&] { return path; },
                      [&] { return read_pickle(as_text(archive_.read(path)), storage); });
}

const std::string& File::class_name() const { return data_.as<Pickle::Instance>(data_.root)->class_name; }

DataType File::float_type() const {
  for (const Pickle* pickle : {&data_, &constants_}) {
    for (const Pickle::Node& node : pickle->nodes) {
      // A trace has its Python floats as fp64 scalars.
      const auto* tensor = std::get_if<Pickle::Tensor>(&node);
      if (tensor != nullptr && is_float((*tensor)->type) && !(*tensor)->sizes.empty()) return (*tensor)->type;
    }
  }
  return DataType::fp32;
}

std::vector<Pickle::Tensor> File::traced_inputs() const {
  if (!archive_.contains("traced_inputs.pkl")) return {};
  const Pickle pickle = read("traced_inputs");
  const auto* by_method = pickle.as<Pickle::Dict>(pickle.root);
  std::vector<Pickle::Tensor> inputs;
  for (std::size_t i = 0; by_method != nullptr && i < by_method->items.size(); i += 2) {
    const auto* method = pickle.as<std::string>(by_method->items[i]);
    const auto* list = pickle.as<Pickle::List>(by_method->items[i + 1]);
    if (method == nullptr || *method != "forward" || list == nullptr) continue;
    for (const Pickle::Id id : list->items)
      inputs.push_back(pickle.as<Pickle::Tensor>(id) != nullptr ? *pickle.as<Pickle::Tensor>(id) : nullptr);
    break;
  }
  return inputs;
}

const Source* File::source_of(std::string_view name) const {
  const std::string_view module = name.substr(0, name.rfind('.'));
  const std::lock_guard lock(mutex_);
  if (const auto found = sources_.find(module); found != sources_.end()) return found->second.get();
  std::string path = fmt::format("code/{}", module);
  std::ranges::replace(path, '.', '/');
  path += ".py";
  if (!archive_.contains(path)) return nullptr;
  return sources_.emplace(module, std::make_unique<Source>(path, archive_.read(path))).first->second.get();
}

std::string File::describe(const Source& source, std::size_t offset) const {
  try {
    const auto no_storage = [](std::string_view) { return Bytes(); };
    return original_line(read_pickle(as_text(archive_.read(source.path + ".debug_pkl")), no_storage), offset);
  } catch (const Error&) {
    // The debug information is optional, and old files have it in other forms.
    const std::string_view rest = as_text(source.text).substr(offset);
    return fmt::format("{}: {:.200}", source.location(offset), rest.substr(0, rest.find('\n')));
  }
}

const Class* File::find_class(std::string_view name) const {
  const Source* source = source_of(name);
  return source == nullptr ? nullptr : find_in(source->classes, name);
}

const Function* File::find_function(std::string_view name) const {
  const Source* source = source_of(name);
  return source == nullptr ? nullptr : find_in(source->functions, name);
}

}  // namespace stoker::torch::script
