#include <dlpack/dlpack.h>
#include <stoker/c_api.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "support/c_handles.h"
#include "support/devices.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;

constexpr std::array<std::int64_t, 2> one{1, 3}, two{2, 3}, four{4, 3};
constexpr std::array<float, 6> a_values{1, -5, 3, 4, 5, 6}, b_values{1, 2, 3, -9, 0, 1};
const auto expected_y = ElementsAre(2, 0, 6, 0, 5, 7);

std::vector<std::byte> two_outputs() {
  OnnxWriter model;
  for (const char* input : {"a", "b"}) model.input(input, OnnxWriter::Type::fp32, {"batch", 3});
  return model.node("Add", {"a", "b"}, "sum").node("Relu", {"sum"}, "y").output("sum").output("y").finish();
}

Held<stoker_engine> build_ranged(stoker_device device) {
  const std::vector<std::byte> model = two_outputs();
  const stoker_shape_range range{"a", shape(one), shape(two), shape(four)};
  const stoker_build_options options{.struct_size = sizeof options,
                                     .device = device,
                                     .tune = STOKER_TUNE_OFF,
                                     .shapes = &range,
                                     .shape_count = 1};
  return make(stoker_build_memory, model.data(), model.size(), &options);
}

Held<stoker_context> create_context(const Held<stoker_engine>& engine) {
  return make(stoker_context_create, engine.get(), nullptr);
}

STOKER_DEVICE_SUITE(CInterface);

TEST_P(CInterface, RunsOnPointersByBatchOrByShapes) {
  const stoker_device device = c_device(GetParam());
  const Held<stoker_context> context = create_context(build_ranged(device));
  const auto stream = make(stoker_owned_stream_create, device);
  const auto a = make(stoker_tensor_to, borrow(a_values, two).get(), device, nullptr);
  const auto b = make(stoker_tensor_to, borrow(b_values, two).get(), device, nullptr);
  const std::array<const void*, 2> inputs{stoker_tensor_data(a.get()), stoker_tensor_data(b.get())};

  const std::array shapes{shape(two), shape(two)};
  for (const stoker_sizes sizes : {stoker_sizes{.batch = 2}, stoker_sizes{.shapes = shapes.data()}}) {
    std::array<std::int64_t, 2> dims{};
    EXPECT_OK(stoker_context_output_shape(context.get(), &sizes, 0, dims.data()));
    ASSERT_EQ(dims, two);
    const auto y = make(stoker_tensor_create, STOKER_FP32, shape(dims), device);
    const auto sum = make(stoker_tensor_create, STOKER_FP32, shape(dims), device);
    const std::array outputs{stoker_tensor_data(sum.get()), stoker_tensor_data(y.get())};
    EXPECT_OK(stoker_context_prepare(context.get(), &sizes));
    EXPECT_OK(stoker_context_infer_async(context.get(), inputs.data(), outputs.data(),
                                         stoker_owned_stream_get(stream.get()), &sizes));
    EXPECT_OK(stoker_owned_stream_synchronize(stream.get()));
    EXPECT_OK(stoker_context_check(context.get()));
    EXPECT_THAT(floats_of(y), expected_y);

    const stoker_sizes too_many{.batch = 5};
    EXPECT_STATUS(stoker_context_infer(context.get(), inputs.data(), outputs.data(), nullptr, &too_many),
                  INVALID_ARGUMENT, "1..4");
  }
}

TEST_P(CInterface, BoundTensorsOutliveTheirHandlesAndOutputsOutliveAll) {
  auto io = make(stoker_io_create, create_context(build_ranged(c_device(GetParam()))).get());
  EXPECT_OK(stoker_io_bind_input(io.get(), "a", borrow(a_values, two).get()));
  EXPECT_STATUS(stoker_io_run(io.get(), nullptr), INVALID_ARGUMENT, "\"b\"");
  EXPECT_OK(stoker_io_bind_input(io.get(), "b", borrow(b_values, two).get()));
  EXPECT_OK(stoker_io_allocate_output(io.get(), "y", host));
  EXPECT_OK(stoker_io_run(io.get(), nullptr));

  std::array<stoker_tensor*, 2> outputs{};
  EXPECT_STATUS(stoker_io_outputs(io.get(), outputs.data(), 1), INVALID_ARGUMENT, "2 outputs");
  EXPECT_OK(stoker_io_outputs(io.get(), outputs.data(), 2));
  io.reset();
  const Held<stoker_tensor> sum(outputs[0]), y(outputs[1]);
  EXPECT_EQ(stoker_tensor_device(sum.get()).kind, c_device(GetParam()).kind);
  EXPECT_EQ(stoker_tensor_device(y.get()).kind, STOKER_DEVICE_CPU);
  EXPECT_THAT(floats_of(y), expected_y);
}

TEST(CPlan, DescribesItselfBeforeAndAfterLoading) {
  const TemporaryFolder folder;
  const std::string path = folder / "a.plan";
  EXPECT_OK(stoker_engine_save(build_ranged(host).get(), path.c_str()));
  const auto inspected = make(stoker_inspect_file, path.c_str());
  const auto engine = make(stoker_load_file, path.c_str(), nullptr);

  for (const stoker_plan_info* info :
       std::array<const stoker_plan_info*, 2>{inspected.get(), stoker_engine_info(engine.get())}) {
    EXPECT_STREQ(info->target, "cpu");
    EXPECT_EQ(info->precision, STOKER_PRECISION_FP32);
    EXPECT_EQ(std::tuple(info->input_count, info->output_count, info->max_batch), std::tuple(2, 2, 4));
    const stoker_binding* y = stoker_find_binding(info, "y");
    ASSERT_EQ(y, info->bindings[3]);
    EXPECT_THAT(dims_of(y->dims), ElementsAre(STOKER_DYNAMIC, 3));
    EXPECT_THAT(dims_of(y->max), ElementsAre(4, 3));
    EXPECT_EQ(std::tuple(y->is_input, y->type, y->bytes_per_sample), std::tuple(false, STOKER_FP32, 12));
    EXPECT_EQ(stoker_find_binding(info, "z"), nullptr);
    ASSERT_GT(info->step_count, 0);
    EXPECT_STREQ(info->steps[0]->kind, "map");
  }
}

std::string serialize(const Held<stoker_engine>& engine) {
  std::string bytes(stoker_engine_serialized_bytes(engine.get()), '?');
  EXPECT_STATUS(stoker_engine_serialize(engine.get(), bytes.data(), bytes.size() - 1), INVALID_ARGUMENT,
                "buffer");
  EXPECT_OK(stoker_engine_serialize(engine.get(), bytes.data(), bytes.size()));
  return bytes;
}

std::int64_t read_in_dribbles(void* user, std::uint64_t offset, void* to, std::size_t bytes) {
  const auto& source = *static_cast<const std::string*>(user);
  const std::size_t count = std::min({bytes, source.size() - offset, std::size_t{100}});
  std::memcpy(to, source.data() + offset, count);
  return static_cast<std::int64_t>(count);
}

TEST(CPlan, LoadsThroughCallbacks) {
  std::string bytes = serialize(build_ranged(host));
  for (const stoker_access access : {STOKER_ACCESS_FORWARD, STOKER_ACCESS_CONCURRENT}) {
    const stoker_reader reader{sizeof reader, read_in_dribbles, &bytes, access, access ? bytes.size() : 0};
    EXPECT_EQ(serialize(make(stoker_load_reader, &reader, nullptr)), bytes);
  }
}

TEST(CPlan, ReportsAReaderThatFails) {
  const auto load = [](decltype(stoker_reader::read_at) read_at) {
    const stoker_reader reader{sizeof reader, read_at};
    auto* engine = reinterpret_cast<stoker_engine*>(&read_at);
    const stoker_status status = stoker_load_reader(&reader, nullptr, &engine);
    EXPECT_EQ(engine, nullptr);
    return status;
  };
  using std::int64_t;
  EXPECT_STATUS(load([](auto...) -> int64_t { return -ECONNRESET; }), IO, "reset");
  EXPECT_STATUS(load([](auto...) -> int64_t { return 1 << 30; }), IO, "was asked for");
  EXPECT_STATUS(load([](auto...) -> int64_t { return 0; }), INVALID_PLAN, "");
  EXPECT_STATUS(load([](auto...) -> int64_t { throw 1; }), INTERNAL, "unknown type");
  EXPECT_STATUS(load(nullptr), INVALID_ARGUMENT, "read_at");
}

TEST(COptions, ComeFromOlderAndNewerHeaders) {
  const std::string bytes = serialize(build_ranged(host));
  struct {
    stoker_load_options known;
    std::int64_t added;
  } newer;
  std::memset(&newer, 0, sizeof newer);
  const auto load = [&](std::size_t size) {
    newer.known.struct_size = size;
    stoker_engine* engine = nullptr;
    const stoker_status status = stoker_load_memory(bytes.data(), bytes.size(), &newer.known, &engine);
    stoker_engine_free(engine);
    return status;
  };
  EXPECT_OK(load(sizeof newer));
  EXPECT_STATUS(load(0), INVALID_ARGUMENT, "struct_size");
  newer.added = 1;
  EXPECT_STATUS(load(sizeof newer), UNSUPPORTED, stoker_version());
  newer.known.threads = -1;
  EXPECT_STATUS(load(sizeof newer.known), INVALID_ARGUMENT, "threads");
  EXPECT_OK(load(offsetof(stoker_load_options, threads)));
}

TEST(COptions, AreChecked) {
  const std::vector<std::byte> model = two_outputs();
  const auto build = [&](stoker_build_options options) {
    options.struct_size = sizeof options;
    stoker_engine* engine = nullptr;
    return stoker_build_memory(model.data(), model.size(), &options, &engine);
  };
  const std::array<stoker_io_type, 3> types{{{"a", STOKER_FP16}, {"a", STOKER_BF16}, {"b", 99}}};
  EXPECT_STATUS(build({.device = {7, 0}}), INVALID_ARGUMENT, "7 is no kind of device");
  EXPECT_STATUS(build({.device = {.index = 1}}), INVALID_ARGUMENT, "no kind");
  EXPECT_STATUS(build({.precision = 9}), INVALID_ARGUMENT, "9 is no precision");
  EXPECT_STATUS(build({.shape_count = 1}), INVALID_ARGUMENT, "shapes is null");
  EXPECT_STATUS(build({.io_types = types.data(), .io_type_count = 2}), INVALID_ARGUMENT, "twice");
  EXPECT_STATUS(build({.io_types = &types[2], .io_type_count = 1}), INVALID_ARGUMENT, "99");
}

TEST(CErrors, BelongToTheirThread) {
  stoker_engine* engine = nullptr;
  EXPECT_STATUS(stoker_load_file("absent.plan", nullptr, &engine), IO, "absent.plan");
  std::thread([] {
    EXPECT_STREQ(stoker_last_error(), "");
    EXPECT_STATUS(stoker_context_check(nullptr), INVALID_ARGUMENT, "context is null");
  }).join();
  EXPECT_THAT(stoker_last_error(), testing::HasSubstr("absent.plan"));
}

TEST(CTensors, ReleaseBorrowedMemoryOnceAndOnlyAfterSuccess) {
  int releases = 0;
  constexpr std::array<std::int64_t, 2> transposed{3, 2}, strides{1, 3}, negative{-1, 3};
  const stoker_borrow_options options{sizeof options, strides.data(),
                                      [](void* count) { ++*static_cast<int*>(count); }, &releases};
  stoker_tensor* refused = nullptr;
  EXPECT_STATUS(stoker_tensor_borrow(a_values.data(), STOKER_FP32, shape(negative), host, &options, &refused),
                INVALID_ARGUMENT, "negative");
  EXPECT_STATUS(stoker_tensor_borrow(a_values.data(), STOKER_FP32, shape(two), {}, &options, &refused),
                INVALID_ARGUMENT, "kind of device");

  DLManagedTensor* shared = nullptr;
  EXPECT_OK(stoker_tensor_to_dlpack(
      make(stoker_tensor_borrow, a_values.data(), STOKER_FP32, shape(transposed), host, &options).get(),
      &shared));
  auto back = make(stoker_tensor_from_dlpack, shared);
  EXPECT_FALSE(stoker_tensor_is_contiguous(back.get()));
  EXPECT_THAT(floats_of(back), ElementsAre(1, 4, -5, 5, 3, 6));
  EXPECT_EQ(releases, 0);
  back.reset();
  EXPECT_EQ(releases, 1);
}

TEST(CTypes, HaveSizesAndNames) {
  EXPECT_EQ(stoker_data_type_size(STOKER_BF16), 2);
  EXPECT_STREQ(stoker_data_type_name(STOKER_FP8_E5M2), "fp8_e5m2");
  EXPECT_EQ(stoker_data_type_name(-1), nullptr);
}

TEST(CLog, ReachesTheCallback) {
  std::string text;
  const auto append = [](void* user, stoker_log_level level, const char* message) {
    if (level == STOKER_LOG_PROGRESS) *static_cast<std::string*>(user) += message;
  };
  EXPECT_OK(stoker_set_log_callback(append, &text, STOKER_LOG_PROGRESS));
  build_ranged(host);
  EXPECT_OK(stoker_set_log_callback(nullptr, nullptr, STOKER_LOG_INFO));
  EXPECT_THAT(text, testing::HasSubstr("optimising"));
}

TEST_P(CInterface, ModulesTakeArgumentsByPositionAndByName) {
  const std::vector<std::byte> model = two_outputs();
  const stoker_build_options options{.struct_size = sizeof options, .device = c_device(GetParam())};
  const auto module = make(stoker_module_load_memory, model.data(), model.size(), &options);
  EXPECT_STREQ(stoker_module_input_name(module.get(), 1), "b");
  EXPECT_EQ(stoker_module_input_name(module.get(), 2), nullptr);
  EXPECT_STREQ(stoker_module_method_name(module.get(), 0), "forward");

  const auto a = make(stoker_value_tensor, borrow(a_values, two).get());
  const auto b = make(stoker_value_tensor, borrow(b_values, two).get());
  std::array<stoker_argument, 2> arguments{{{nullptr, a.get()}, {"b", b.get()}}};
  const auto pair = make(stoker_module_call, module.get(), "forward", arguments.data(), 2, nullptr);
  EXPECT_EQ(stoker_value_kind_of(pair.get()), STOKER_VALUE_TUPLE);
  EXPECT_THAT(floats_of(make(stoker_value_as_tensor, make(stoker_value_item, pair.get(), 1).get())),
              expected_y);

  stoker_value* refused = nullptr;
  EXPECT_STATUS(stoker_module_run(module.get(), arguments.data(), 2, nullptr, &refused), INVALID_ARGUMENT,
                "no name");
  arguments[0].name = "a";
  const auto named = make(stoker_module_run, module.get(), arguments.data(), 2, nullptr);
  EXPECT_THAT(floats_of(make(stoker_value_as_tensor, make(stoker_value_find, named.get(), "y").get())),
              expected_y);
}

TEST(CThreads, CallsWorkWhileAThreadEnds) {
  struct Caller {
    stoker_context* context;

    void call() const {
      const std::array fitting{shape(two), shape(two)}, clashing{shape(two), shape(four)};
      const stoker_sizes right{.shapes = fitting.data()}, wrong{.shapes = clashing.data()};
      EXPECT_OK(stoker_context_prepare(context, &right));
      EXPECT_STATUS(stoker_context_prepare(context, &wrong), INVALID_ARGUMENT, "input \"b\"");
    }
    ~Caller() { call(); }
  };
  const Held<stoker_context> context = create_context(build_ranged(c_device(cpu())));
  std::thread([&] {
    // It is made before anything that the call keeps for the thread, and so is destroyed after.
    thread_local const Caller caller{context.get()};
    caller.call();
  }).join();
}

TEST(CValues, NestAndComeApart) {
  const auto key = make(stoker_value_string, "a\0b", 3);
  const auto number = make(stoker_value_int, 7);
  const stoker_argument attribute{"size", number.get()};
  const auto box = make(stoker_value_object, "__torch__.Box", &attribute, 1);
  const std::array<const stoker_value*, 1> keys{key.get()}, items{box.get()};
  const auto dict = make(stoker_value_dict, keys.data(), items.data(), 1);

  const char* text = nullptr;
  std::size_t size = 0;
  const auto first_key = make(stoker_value_key, dict.get(), 0);
  EXPECT_OK(stoker_value_as_string(first_key.get(), &text, &size));
  EXPECT_EQ(std::string_view(text, size), std::string_view("a\0b", 3));
  const auto inner = make(stoker_value_item, dict.get(), 0);
  EXPECT_OK(stoker_value_class_name(inner.get(), &text));
  EXPECT_STREQ(text, "__torch__.Box");
  double real = 0;
  EXPECT_OK(stoker_value_as_double(make(stoker_value_find, inner.get(), "size").get(), &real));
  EXPECT_EQ(real, 7);

  stoker_value* missing = nullptr;
  EXPECT_STATUS(stoker_value_item(dict.get(), 1, &missing), INVALID_ARGUMENT, "the dict has 1");
  EXPECT_STATUS(stoker_value_as_double(dict.get(), &real), INVALID_ARGUMENT, "dict");
}

}  // namespace
}  // namespace stoker::test
