#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

namespace {

Context& context_of(stoker_context* context) { return require(context, "context")->context; }

/// C's sizes as C++'s. They borrow the context's storage, so that a run allocates nothing.
class Sizes {
 public:
  Sizes(stoker_context* context, const stoker_sizes* sizes) {
    if (!sizes) return;
    converted_ = sizes->batch;
    if (!sizes->shapes) return;
    // A second thread must leave the storage alone. The context goes on to refuse its call.
    turn_ = std::unique_lock(require(context, "context")->shapes_in_use, std::try_to_lock);
    std::vector<Shape>& shapes = turn_ ? context->shapes : own_;
    shapes.resize(context->info.input_count);
    for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i].assign_range(dims_of(sizes->shapes[i]));
    converted_ = shapes;
  }

  operator InputShapes() const { return converted_; }

 private:
  std::unique_lock<std::mutex> turn_;
  std::vector<Shape> own_;
  InputShapes converted_;
};

template <auto method>
auto run(stoker_context* context, const void* const* inputs, void* const* outputs, stoker_stream stream,
         const stoker_sizes* sizes) {
  const PlanInfo& info = require(context, "context")->info;
  return (context->context.*method)(require_array(inputs, info.inputs().size(), "inputs"),
                                    require_array(outputs, info.outputs().size(), "outputs"), stream,
                                    Sizes(context, sizes));
}

void write_shape(const std::vector<Shape>& shapes, std::size_t output, std::int64_t* dims) {
  if (output >= shapes.size())
    fail(ErrorCode::invalid_argument, "there is no output {}: the plan has {}", output, shapes.size());
  std::ranges::copy(shapes[output], require_array(dims, shapes[output].size(), "dims").begin());
}

}  // namespace

stoker_status stoker_context_create(const stoker_engine* engine, const stoker_context_options* options,
                                    stoker_context** context) {
  return create(context, [&] {
    const stoker_context_options given = read_options(options);
    ContextOptions converted{.scratch = given.scratch, .scratch_bytes = given.scratch_bytes};
    if (given.memory_limit > 0) converted.memory_limit = given.memory_limit;
    return new stoker_context{require(engine, "engine")->engine.create_context(converted),
                              engine->engine.info()};
  });
}

void stoker_context_free(stoker_context* context) { delete context; }

stoker_status stoker_context_infer_async(stoker_context* context, const void* const* inputs,
                                         void* const* outputs, stoker_stream stream,
                                         const stoker_sizes* sizes) {
  return guard([&] { run<&Context::infer_async>(context, inputs, outputs, stream, sizes); });
}

stoker_status stoker_context_infer(stoker_context* context, const void* const* inputs, void* const* outputs,
                                   stoker_stream stream, const stoker_sizes* sizes) {
  return guard([&] { run<&Context::infer>(context, inputs, outputs, stream, sizes); });
}

stoker_status stoker_context_profile(stoker_context* context, const void* const* inputs, void* const* outputs,
                                     stoker_stream stream, const stoker_sizes* sizes, double* microseconds) {
  return guard([&] {
    const std::vector<double> times = run<&Context::profile>(context, inputs, outputs, stream, sizes);
    std::ranges::copy(times, require_array(microseconds, times.size(), "microseconds").begin());
  });
}

stoker_status stoker_context_output_shape(stoker_context* context, const stoker_sizes* sizes, size_t output,
                                          int64_t* dims) {
  return guard([&] { write_shape(context_of(context).output_shapes(Sizes(context, sizes)), output, dims); });
}

stoker_status stoker_context_last_output_shape(stoker_context* context, size_t output, int64_t* dims) {
  return guard([&] { write_shape(context_of(context).last_output_shapes(), output, dims); });
}

stoker_status stoker_context_scratch_bytes(stoker_context* context, const stoker_sizes* sizes,
                                           size_t* bytes) {
  return guard([&] { *require(bytes, "bytes") = context_of(context).scratch_bytes(Sizes(context, sizes)); });
}

stoker_status stoker_context_prepare(stoker_context* context, const stoker_sizes* sizes) {
  return guard([&] { context_of(context).prepare(Sizes(context, sizes)); });
}

stoker_status stoker_context_check(stoker_context* context) {
  return guard([&] { context_of(context).check(); });
}

stoker_status stoker_context_cancel(stoker_context* context) {
  return guard([&] { context_of(context).cancel(); });
}

stoker_status stoker_context_trim(stoker_context* context) {
  return guard([&] { context_of(context).trim(); });
}
