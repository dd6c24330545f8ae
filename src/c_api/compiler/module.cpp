#include <stoker/module.h>

#include "c_api/compiler/build.h"
#include "c_api/compiler/value.h"
#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

struct stoker_module {
  Module module;
  std::vector<std::string> method_names = module.method_names();
};

namespace {

template <class Source>
stoker_module* load(Source&& source, const stoker_build_options* options) {
  return new stoker_module{Module::load(source, to_build_options(options))};
}

const Module& module_of(const stoker_module* module) { return require(module, "module")->module; }

const char* name_at(const std::vector<std::string>& names, std::size_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

std::pair<Values, NamedValues> split_arguments(const stoker_argument* first, std::size_t count) {
  std::span rest = require_array(first, count, "arguments");
  Values positional;
  for (; !rest.empty() && !rest.front().name; rest = rest.subspan(1))
    positional.push_back(require(rest.front().value, "a value")->value);
  return {std::move(positional), to_named_values(rest)};
}

}  // namespace

stoker_status stoker_module_load_file(const char* path, const stoker_build_options* options,
                                      stoker_module** module) {
  return create(module, [&] { return load(require(path, "path"), options); });
}

stoker_status stoker_module_load_memory(const void* data, size_t size, const stoker_build_options* options,
                                        stoker_module** module) {
  return create(module, [&] { return load(require_bytes(data, size), options); });
}

stoker_status stoker_module_load_reader(const stoker_reader* reader, const stoker_build_options* options,
                                        stoker_module** module) {
  return create(module, [&] { return load(CallbackReader(reader), options); });
}

void stoker_module_free(stoker_module* module) { delete module; }

stoker_device stoker_module_device(const stoker_module* module) {
  return module ? to_c(module->module.device()) : stoker_device{};
}

const char* stoker_module_method_name(const stoker_module* module, size_t index) {
  return module ? name_at(module->method_names, index) : nullptr;
}

const char* stoker_module_input_name(const stoker_module* module, size_t index) {
  return module ? name_at(module->module.input_names(), index) : nullptr;
}

stoker_status stoker_module_call(const stoker_module* module, const char* method,
                                 const stoker_argument* arguments, size_t count, stoker_stream stream,
                                 stoker_value** result) {
  return create(result, [&] {
    auto [positional, keywords] = split_arguments(arguments, count);
    return new stoker_value{
        module_of(module).call(require(method, "method"), positional, std::move(keywords), stream)};
  });
}

stoker_status stoker_module_call_on(const stoker_module* module, stoker_value* object, const char* method,
                                    const stoker_argument* arguments, size_t count, stoker_stream stream,
                                    stoker_value** result) {
  return create(result, [&] {
    auto [positional, keywords] = split_arguments(arguments, count);
    return new stoker_value{module_of(module).call_on(require(object, "object")->value,
                                                      require(method, "method"), positional,
                                                      std::move(keywords), stream)};
  });
}

stoker_status stoker_module_run(const stoker_module* module, const stoker_argument* inputs, size_t count,
                                stoker_stream stream, stoker_value** outputs) {
  return create(outputs, [&] {
    const NamedTensors results =
        module_of(module).run_values(to_named_values(require_array(inputs, count, "inputs")), stream);
    return new stoker_value{Value::dict({results.begin(), results.end()})};
  });
}
