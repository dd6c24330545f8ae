#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

namespace {

/// A view that owns what it shows.
struct InspectedPlan : private PlanInfo, PlanView {
  explicit InspectedPlan(PlanInfo info)
      : PlanInfo(std::move(info)), PlanView(static_cast<const PlanInfo&>(*this)) {}
};

template <class Source>
stoker_engine* load(Source&& source, const stoker_load_options* options) {
  const stoker_load_options given = read_options(options);
  return new stoker_engine{
      Engine::load(source, {.device = to_optional_device(given.device), .threads = given.threads})};
}

template <class Source>
stoker_plan_info* inspect(Source&& source) {
  return new InspectedPlan(Engine::inspect(source));
}

const Engine& engine_of(const stoker_engine* engine) { return require(engine, "engine")->engine; }

}  // namespace

stoker_status stoker_inspect_file(const char* path, stoker_plan_info** info) {
  return create(info, [&] { return inspect(require(path, "path")); });
}

stoker_status stoker_inspect_memory(const void* data, size_t size, stoker_plan_info** info) {
  return create(info, [&] { return inspect(require_bytes(data, size)); });
}

stoker_status stoker_inspect_reader(const stoker_reader* reader, stoker_plan_info** info) {
  return create(info, [&] { return inspect(CallbackReader(reader)); });
}

void stoker_plan_info_free(stoker_plan_info* info) { delete static_cast<InspectedPlan*>(info); }

const stoker_binding* stoker_find_binding(const stoker_plan_info* info, const char* name) {
  if (!info || !name) return nullptr;
  const std::span bindings(info->bindings, info->input_count + info->output_count);
  const auto found = std::ranges::find(bindings, std::string_view(name), &stoker_binding::name);
  return found == bindings.end() ? nullptr : *found;
}

stoker_status stoker_load_file(const char* path, const stoker_load_options* options, stoker_engine** engine) {
  return create(engine, [&] { return load(require(path, "path"), options); });
}

stoker_status stoker_load_memory(const void* data, size_t size, const stoker_load_options* options,
                                 stoker_engine** engine) {
  return create(engine, [&] { return load(require_bytes(data, size), options); });
}

stoker_status stoker_load_reader(const stoker_reader* reader, const stoker_load_options* options,
                                 stoker_engine** engine) {
  return create(engine, [&] { return load(CallbackReader(reader), options); });
}

void stoker_engine_free(stoker_engine* engine) { delete engine; }

const stoker_plan_info* stoker_engine_info(const stoker_engine* engine) {
  return engine ? &engine->info : nullptr;
}

stoker_status stoker_engine_device(const stoker_engine* engine, stoker_device* device) {
  return guard([&] { *require(device, "device") = to_c(engine_of(engine).device()); });
}

stoker_status stoker_engine_save(const stoker_engine* engine, const char* path) {
  return guard([&] { engine_of(engine).save(require(path, "path")); });
}

size_t stoker_engine_serialized_bytes(const stoker_engine* engine) {
  return engine ? engine->engine.serialized_bytes() : 0;
}

stoker_status stoker_engine_serialize(const stoker_engine* engine, void* to, size_t size) {
  return guard([&] { engine_of(engine).serialize(require_array(static_cast<std::byte*>(to), size, "to")); });
}
