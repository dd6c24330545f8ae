#include "runtime/cuda/launch.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/hash.h"
#include "plan/access.h"
#include "plan/describe.h"
#include "plan/validate.h"

namespace stoker::runtime {
namespace {

using gpu::check;
using gpu::driver;

template <class T>
using PerAxis = std::array<T, plan::max_tensor_map_rank>;

CUtensorMapSwizzle swizzle_of(int row_bytes) {
  switch (row_bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
  }
}

template <class T, class List, class Convert = std::identity>
PerAxis<T> per_axis(const List* list, Convert convert = {}) {
  PerAxis<T> values{};
  for (unsigned axis = 0; axis < plan::items(list).size(); ++axis) values.at(axis) = convert(list->Get(axis));
  return values;
}

void encode(const plan::TensorMapArgument& recipe, const Frame& frame, CUtensorMap& map) {
  const auto value_of = [&](std::uint32_t expression) { return frame.values[expression]; };
  const auto sizes = per_axis<cuuint64_t>(recipe.sizes(), value_of);
  // Bulk copies, and the kernels that use them, count rows in 32 bits.
  double rows = 1;
  for (unsigned axis = 1; axis < recipe.sizes()->size(); ++axis) rows *= static_cast<double>(sizes.at(axis));
  if (rows > std::numeric_limits<int>::max())
    fail(ErrorCode::unsupported, "a product has {} rows: for 2^31 or more, build with portable kernels",
         rows);
  const auto strides = per_axis<cuuint64_t>(recipe.strides(), value_of);
  const auto box = per_axis<cuuint32_t>(recipe.box());
  const auto steps = per_axis<cuuint32_t>(recipe.steps());
  const auto type = static_cast<CUtensorMapDataType>(recipe.element_type());
  // While a graph is only prepared the caller's buffers are unknown, and any aligned address will do.
  void* address =
      frame.buffers[recipe.address()->buffer()] ? frame.resolve(*recipe.address()) : static_cast<void*>(&map);

  if (const plan::Im2col* im2col = recipe.im2col()) {
    check(driver().cuTensorMapEncodeIm2col(
              &map, type, recipe.sizes()->size(), address, sizes.data(), strides.data(),
              per_axis<int>(im2col->lower_corner()).data(), per_axis<int>(im2col->upper_corner()).data(),
              box[0], box[1], steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(recipe.swizzle()),
              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "describing a convolution's input");
    return;
  }
  check(driver().cuTensorMapEncodeTiled(
            &map, type, recipe.sizes()->size(), address, sizes.data(), strides.data(), box.data(),
            steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(recipe.swizzle()),
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describing a matrix");
}

unsigned grid_size(const plan::Launch& launch, int axis, const Frame& frame) {
  const std::int64_t size = frame.values[launch.grid()->Get(axis)];
  if (size > std::numeric_limits<int>::max())
    fail(ErrorCode::unsupported, "a step needs {} blocks of threads", size);
  return static_cast<unsigned>(size);
}

}  // namespace

Kernels::Kernels(const plan::Plan& plan, std::span<const std::byte> code) {
  if (plan::needs_blas(plan)) blas_.emplace();
  for (const plan::Kernel* kernel : plan::items(plan.kernels())) {
    CUmodule module = nullptr;
    check(driver().cuModuleLoadData(&module, &code[kernel->offset()]), "loading a kernel");
    modules_.emplace_back(module);
    check(driver().cuModuleGetFunction(&functions_.emplace_back(), module, kernel->entry()->c_str()),
          "finding a kernel");
    check(driver().cuFuncSetAttribute(functions_.back(), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      static_cast<int>(kernel->shared_bytes())),
          "reserving a kernel's shared memory");
    // Kernels that divide L1 and shared memory differently cannot share a multiprocessor, and so cannot
    // overlap.
    check(driver().cuFuncSetAttribute(functions_.back(), CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                      CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
          "dividing a kernel's cache");
  }
}

void BoundLaunch::bind(const plan::Launch& launch, const LaunchSources& sources) {
  const Frame& frame = sources.frame;
  const auto& recipes = plan::items(launch.arguments());
  words_.assign(recipes.size(), 0);
  arguments_.resize(recipes.size());
  tensor_maps_.resize(std::count_if(recipes.begin(), recipes.end(), [](const plan::Argument* argument) {
    return argument->recipe_type() == plan::Recipe::TensorMapArgument;
  }));

  auto next_map = tensor_maps_.begin();
  for (unsigned i = 0; i < recipes.size(); ++i) {
    // A narrower integer is the first bytes of its word: CUDA's hosts are little-endian.
    arguments_[i] = &words_[i];
    if (const auto* pointer = recipes[i]->recipe_as_PointerArgument()) {
      words_[i] = reinterpret_cast<std::uintptr_t>(frame.resolve(*pointer->address()));
    } else if (const auto* integer = recipes[i]->recipe_as_IntegerArgument()) {
      words_[i] = frame.values[integer->value()];
    } else if (const auto* map = recipes[i]->recipe_as_TensorMapArgument()) {
      encode(*map, frame, *next_map);
      arguments_[i] = &*next_map++;
    } else {
      words_[i] = reinterpret_cast<std::uintptr_t>(sources.status);
    }
  }
  starts_early_ = launch.starts_early();
  kernels_ = &sources.kernels;
  product_.reset();
  if (const plan::LibraryProduct* p = launch.product()) {
    product_ = {frame.resolve(*p->a()),
                frame.resolve(*p->b()),
                frame.resolve(*p->result()),
                p->rows(),
                p->columns(),
                p->depth(),
                p->a_pitch(),
                static_cast<DataType>(p->type()),
                p->rounds_to_tf32()};
  }
  parameters_ = {.func = sources.kernels[launch.kernel()],
                 .gridDimX = grid_size(launch, 0, frame),
                 .gridDimY = grid_size(launch, 1, frame),
                 .gridDimZ = grid_size(launch, 2, frame),
                 .blockDimX = launch.threads(),
                 .blockDimY = 1,
                 .blockDimZ = 1,
                 .sharedMemBytes = launch.shared_bytes(),
                 .kernelParams = arguments_.data()};
}

std::uint64_t BoundLaunch::hash() const {
  const std::array grid{parameters_.gridDimX, parameters_.gridDimY, parameters_.gridDimZ};
  return hash_bytes(std::as_bytes(std::span(words_)), hash_bytes(std::as_bytes(std::span(tensor_maps_)),
                                                                 hash_bytes(std::as_bytes(std::span(grid)))));
}

gpu::UniqueGraph BoundLaunch::capture_product() const {
  const gpu::UniqueStream stream = gpu::create_stream();
  check(driver().cuStreamBeginCapture(stream.get(), CU_STREAM_CAPTURE_MODE_RELAXED), "capturing a product");
  kernels_->blas().multiply(*product_, stream.get());
  CUgraph graph = nullptr;
  check(driver().cuStreamEndCapture(stream.get(), &graph), "capturing a product");
  return gpu::UniqueGraph(graph);
}

void BoundLaunch::enqueue(Stream stream, bool may_start_early) const {
  if (product_) kernels_->blas().multiply(*product_, stream);
  CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUDA_KERNEL_NODE_PARAMS& p = parameters_;
  const CUlaunchConfig config{
      p.gridDimX,  p.gridDimY,       p.gridDimZ, p.blockDimX, p.blockDimY,
      p.blockDimZ, p.sharedMemBytes, stream,     &early,      starts_early_ && may_start_early};
  check(driver().cuLaunchKernelEx(&config, p.func, p.kernelParams, nullptr), "launching a kernel");
}

bool is_empty(const plan::Launch& launch, const Frame& frame) {
  return std::any_of(launch.grid()->begin(), launch.grid()->end(),
                     [&](std::uint32_t size) { return frame.values[size] <= 0; });
}

const plan::Launch* choose_launch(const plan::Step& step, const Frame& frame) {
  for (const plan::Launch* launch : plan::items(step.work_as_CudaStep()->launches())) {
    if (frame.values[launch->condition()] != 0) return is_empty(*launch, frame) ? nullptr : launch;
  }
  return nullptr;
}

}  // namespace stoker::runtime
