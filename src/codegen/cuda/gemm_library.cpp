#include <limits>

#include "base/data_type.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/gemm.h"
#include "cuda/blas.h"

namespace stoker::codegen::cuda {
namespace {

// Below this, the second kernel and the lost overlap cost more than a better product could gain.
constexpr std::int64_t least_operations = 1'000'000'000;
constexpr int threads = 256;

Kernel write_gemm(const Gemm& gemm, const Place& sums) {
  const Site& site = gemm.site;
  const int lanes = widest_vector(gemm.columns, gemm.type);
  const Dim items = gemm.node.elements() / lanes;
  KernelSource source(site.plan, "map.cuh");
  source.size("items", items);
  // The step writes the sums before its kernel reads them.
  source.write(sums);

  DeviceFunction input(source, lanes);
  Guard none;
  input.define_vector("float", "sums",
                      input.load(sums, Reading::plain, input.lanes_along(gemm.node.elements(), none), none));
  DeviceFunction epilogue(source, lanes);
  Evaluator(site, epilogue)
      .define_epilogue(unflatten(epilogue.lanes_along(gemm.node.elements(), none), gemm.node.shape));
  source.add_member("  DEVICE void apply(Index i) const { finish(i, fetch(i), sums(i)); }\n");

  auto product = std::make_unique<plan::LibraryProductT>();
  for (const auto& [operand, address] : {std::pair(0, &product->a), {1, &product->b}}) {
    const Strided& view = site.fusion.view(&gemm.node, operand);
    const Place place = site.memory.place(view.base);
    source.read(place);
    *address = site.plan.address(place.buffer, view.offset * static_cast<std::int64_t>(size_of(gemm.type)));
  }
  product->result = site.plan.address(sums.buffer);
  product->rows = gemm.rows.value();
  product->columns = gemm.columns.value();
  product->depth = gemm.depth.value();
  product->a_pitch = site.fusion.view(&gemm.node, 0).strides[0].value();
  product->type = static_cast<std::uint8_t>(gemm.type);
  product->rounds_to_tf32 = gemm.type == DataType::fp32 && gemm.uses_tensor_cores;

  Kernel kernel = source.finish({ceil_div(items, Dim(threads)), threads});
  kernel.launch.product = std::move(product);
  return kernel;
}

}  // namespace

std::optional<Candidate> library_gemm(const Gemm& gemm) {
  const Site& site = gemm.site;
  const Dim operations = 2 * gemm.node.elements() * gemm.depth;
  const bool is_plain =
      gemm.node.is<ir::Conv>() && gemm.windows.empty() && !gemm.skips_zeros &&
      gemm.group_columns == gemm.columns && gemm.node.operands[1]->is<ir::Constant>() &&
      shape::is_multiple(gemm.columns, 8) &&
      (gemm.type == DataType::fp32 || (is_half(gemm.type) && site.fusion.is_approximate(&gemm.node)));
  if (!site.hardware.allows_library || !is_plain || !operations.is_constant() ||
      operations.value() < least_operations)
    return std::nullopt;
  // The library's nodes in a graph cannot cheaply follow the caller's pointers.
  const Strided& a = site.fusion.view(&gemm.node, 0);
  const bool stays = site.plan.is_scratch(site.memory.place(a.base).buffer) && a.offset.is_constant() &&
                     a.strides[0].is_constant();
  if (!stays || a.strides[0].value() < gemm.depth.value() || !gpu::has_blas()) return std::nullopt;

  const Place sums{site.plan.temporary(gemm.node.elements() * static_cast<std::int64_t>(size_of(gemm.type))),
                   gemm.type};
  return Candidate{"cuBLASLt", std::numeric_limits<double>::infinity(),
                   [=] { return write_gemm(gemm, sums); }, true};
}

}  // namespace stoker::codegen::cuda
