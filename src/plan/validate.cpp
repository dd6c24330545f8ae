#include "plan/validate.h"

#include <stoker/types.h>

#include <algorithm>
#include <optional>

#include "base/data_type.h"
#include "base/error.h"
#include "plan/access.h"
#include "plan/image.h"
#include "plan/shape_program.h"
#include "shape/operation.h"

namespace stoker::plan {
namespace {

using Indices = flatbuffers::Vector<std::uint32_t>;
using shape::Operation;

/// Each level of If or While nests two tables.
constexpr unsigned max_table_depth = 256;

void require(bool holds, std::string_view what) {
  if (!holds) fail(ErrorCode::invalid_plan, "the plan is malformed: {}", what);
}

template <class Table>
const Table& present(const Table* table) {
  require(table != nullptr, "a table is missing");
  return *table;
}

class Validator {
 public:
  Validator(const Plan& plan, std::size_t code_bytes) : plan_(plan), code_bytes_(code_bytes) {}

  void run() {
    require(plan_.precision() <= static_cast<int>(Precision::bf16), "unknown precision");
    require(plan_.threads() <= std::numeric_limits<int>::max(), "too many threads");
    check_shape_program();
    for (const Binding* input : items(plan_.inputs())) check_expressions(input->dims());
    program_.emplace(plan_);

    check_known(plan_.scratch_bytes(), Known::from_shapes);
    for (const Buffer* buffer : items(plan_.buffers())) check_buffer(*buffer);
    check_bindings();
    for (const Kernel* kernel : items(plan_.kernels())) check_kernel(*kernel);
    for (const Stretch* stretch : items(plan_.stretches())) check_stretch(*stretch);
    check_actions(plan_.actions());
  }

 private:
  // ---- References

  void check_expression(std::uint32_t index) const {
    require(index < items(plan_.expressions()).size(), "no such expression");
  }

  void check_expressions(const Indices* indices) const {
    for (const std::uint32_t index : items(indices)) check_expression(index);
  }

  void check_known(std::uint32_t expression, Known latest) const {
    check_expression(expression);
    require(program_->known(expression) <= latest, "a value is needed before it is known");
  }

  Storage storage_of(std::uint32_t buffer) const {
    require(buffer < items(plan_.buffers()).size(), "no such buffer");
    return plan_.buffers()->Get(buffer)->storage();
  }

  void check_run_symbols(const Indices* symbols) const {
    require(items(symbols).size() <= items(plan_.symbols()).size(), "an action sets too many symbols");
    for (const std::uint32_t symbol : items(symbols)) {
      require(symbol < plan_.symbols()->size(), "no such symbol");
      require(program_->is_run_symbol(symbol), "an action sets an input's symbol");
    }
  }

  void check_address(const Address* address) const {
    storage_of(present(address).buffer());
    check_expression(address->offset());
  }

  // ---- Shapes and memory

  void check_shape_program() const {
    for (const Symbol* symbol : items(plan_.symbols())) {
      require(symbol->min() <= symbol->max(), "a symbol's range is empty");
    }
    require(is_aligned(plan_.expressions()), "the shape program is not aligned");
    std::uint32_t index = 0;
    for (const Expression* expression : items(plan_.expressions())) {
      const auto operation = static_cast<Operation>(expression->operation());
      require(operation <= Operation::equal, "unknown operation");
      if (operation == Operation::symbol) {
        require(static_cast<std::uint64_t>(expression->value()) < items(plan_.symbols()).size(),
                "no such symbol");
      } else if (operation != Operation::constant) {
        require(expression->left() < index && expression->right() < index, "an operand follows its user");
      }
      ++index;
    }
  }

  void check_buffer(const Buffer& buffer) const {
    switch (buffer.storage()) {
      case Storage::binding: return check_known(buffer.bytes(), Known::from_shapes);
      case Storage::pooled: return check_expression(buffer.bytes());
      case Storage::scratch:
        check_known(buffer.offset(), Known::from_shapes);
        return check_known(buffer.bytes(), Known::from_shapes);
      case Storage::weight: return check_weight(buffer);
      case Storage::state:
        check_known(buffer.bytes(), Known::always);
        return require(program_->optimum_values()[buffer.bytes()] >= 0, "a state's size is negative");
    }
    require(false, "unknown storage");
  }

  void check_weight(const Buffer& buffer) const {
    check_known(buffer.offset(), Known::always);
    check_known(buffer.bytes(), Known::always);
    // As unsigned numbers, negative ones are out of range too.
    const std::uint64_t offset = program_->optimum_values()[buffer.offset()];
    const std::uint64_t bytes = program_->optimum_values()[buffer.bytes()];
    require(offset <= plan_.weight_bytes() && bytes <= plan_.weight_bytes() - offset,
            "a weight lies outside the weights");
    require(offset % buffer_alignment == 0, "a weight is not aligned");
  }

  void check_bindings() const {
    const std::size_t input_count = items(plan_.inputs()).size();
    std::vector<int> owners(items(plan_.buffers()).size());
    for (std::size_t index = 0; index < input_count + items(plan_.outputs()).size(); ++index) {
      const Binding& binding = binding_at(plan_, index);
      const Storage storage = storage_of(binding.buffer());
      require(storage == Storage::binding || (storage == Storage::pooled && index >= input_count),
              "a binding has the wrong storage");
      check_binding(binding, storage == Storage::binding ? Known::from_shapes : Known::during_run);
      if (const Count* count = binding.count()) {
        require(index >= input_count && storage == Storage::binding &&
                    count->axis() < items(binding.dims()).size() &&
                    storage_of(count->buffer()) == Storage::scratch,
                "a count is misplaced");
      }
      ++owners[binding.buffer()];
    }
    for (std::uint32_t buffer = 0; buffer < owners.size(); ++buffer) {
      require(storage_of(buffer) != Storage::binding || owners[buffer] == 1, "a buffer needs one binding");
    }
  }

  void check_binding(const Binding& binding, Known latest) const {
    require(binding.type() <= static_cast<int>(last_data_type), "unknown element type");
    const auto& dims = items(binding.dims());
    require(
        items(binding.min_dims()).size() == dims.size() && items(binding.max_dims()).size() == dims.size(),
        "a binding's range has another rank");
    require(is_aligned(binding.min_dims()) && is_aligned(binding.max_dims()), "a range is not aligned");
    for (std::uint32_t axis = 0; axis < dims.size(); ++axis) {
      check_known(dims[axis], latest);
      require(std::max<std::int64_t>(binding.min_dims()->Get(axis), 0) <= binding.max_dims()->Get(axis),
              "a binding's range is empty");
    }
  }

  // ---- Steps

  void check_kernel(const Kernel& kernel) const {
    require(kernel.bytes() > 0 && kernel.offset() <= code_bytes_ &&
                kernel.bytes() <= code_bytes_ - kernel.offset(),
            "a kernel lies outside the code");
    require(!text(kernel.entry()).empty(), "a kernel has no entry point");
  }

  void check_stretch(const Stretch& stretch) const {
    std::uint32_t index = 0;
    for (const Step* step : items(stretch.steps())) {
      for (const std::uint32_t predecessor : items(step->predecessors())) {
        require(predecessor < index, "a step waits for a later one");
      }
      if (plan_.architecture() == 0) {
        present(step->work_as_CpuStep());
      } else {
        for (const Launch* launch : items(present(step->work_as_CudaStep()).launches()))
          check_launch(*launch);
      }
      ++index;
    }
  }

  void check_launch(const Launch& launch) const {
    check_expression(launch.condition());
    require(launch.kernel() < items(plan_.kernels()).size(), "no such kernel");
    require(items(launch.grid()).size() == 3, "a grid needs three sizes");
    check_expressions(launch.grid());
    require(launch.threads() > 0, "a block is empty");
    for (const Argument* argument : items(launch.arguments())) check_argument(*argument);
    if (const LibraryProduct* product = launch.product()) {
      for (const Address* address : {product->a(), product->b(), product->result()}) check_address(address);
    }
  }

  void check_argument(const Argument& argument) const {
    if (const auto* pointer = argument.recipe_as_PointerArgument()) {
      check_address(pointer->address());
    } else if (const auto* integer = argument.recipe_as_IntegerArgument()) {
      check_expression(integer->value());
      require(integer->bytes() == 4 || integer->bytes() == 8, "an integer needs 4 or 8 bytes");
    } else if (const auto* map = argument.recipe_as_TensorMapArgument()) {
      check_tensor_map(*map);
    } else {
      require(argument.recipe_type() == Recipe::StatusArgument, "unknown argument");
    }
  }

  void check_tensor_map(const TensorMapArgument& map) const {
    check_address(map.address());
    check_expressions(map.sizes());
    check_expressions(map.strides());
    const std::size_t rank = items(map.sizes()).size();
    const Im2col* im2col = map.im2col();
    require(rank <= max_tensor_map_rank && items(map.strides()).size() + 1 == rank &&
                items(map.steps()).size() == rank && items(map.box()).size() == (im2col ? 2 : rank),
            "a tensor map's ranks differ");
    require(!im2col || (items(im2col->lower_corner()).size() + 2 == rank &&
                        items(im2col->upper_corner()).size() + 2 == rank),
            "a tensor map's corners have the wrong rank");
    const int swizzle = map.swizzle();
    require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128, "unknown swizzle");
  }

  // ---- The host's actions

  void check_actions(const Actions* actions) const {
    for (const Action* action : items(actions)) check_action(*action);
  }

  void check_action(const Action& action) const {
    if (const auto* run = action.command_as_Run()) {
      require(run->stretch() < items(plan_.stretches()).size(), "no such stretch");
    } else if (const auto* check = action.command_as_Check()) {
      check_expression(check->condition());
      require(check->message() < items(plan_.messages()).size(), "no such message");
    } else if (const auto* read = action.command_as_ReadSymbols()) {
      check_run_symbols(read->symbols());
      storage_of(read->buffer());
    } else if (const auto* set = action.command_as_SetSymbols()) {
      check_run_symbols(set->symbols());
      check_expressions(set->values());
      require(items(set->symbols()).size() == items(set->values()).size(), "a symbol has no value");
    } else if (const auto* allocate = action.command_as_Allocate()) {
      for (const std::uint32_t buffer : items(allocate->buffers())) {
        require(storage_of(buffer) == Storage::pooled, "an allocated buffer is not pooled");
      }
    } else if (const auto* copy = action.command_as_Copy()) {
      storage_of(copy->source());
      require(storage_of(copy->target()) != Storage::weight, "a copy writes a weight");
    } else if (const auto* append = action.command_as_Append()) {
      storage_of(append->source());
      require(storage_of(append->target()) == Storage::pooled, "a growing buffer is not pooled");
      check_expression(append->offset());
    } else if (const auto* branch = action.command_as_If()) {
      check_expression(branch->condition());
      check_actions(branch->then_actions());
      check_actions(branch->else_actions());
    } else {
      const While* loop = action.command_as_While();
      require(loop != nullptr, "unknown action");
      check_expression(loop->condition());
      check_actions(loop->body());
    }
  }

  const Plan& plan_;
  std::size_t code_bytes_;
  std::optional<ShapeProgram> program_;
};

}  // namespace

const Plan& validate(std::span<const std::byte> description, std::size_t code_bytes) {
  require(description.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "its description is too large");
  // A table takes 4 bytes or more. Tables that are shared to multiply the work soon pass this count.
  const auto max_tables = static_cast<unsigned>(description.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(description.data()),
                                 description.size(), max_table_depth, max_tables);
  require(VerifyPlanBuffer(verifier), "its description is not a valid FlatBuffer");
  const Plan& plan = *GetPlan(description.data());
  Validator(plan, code_bytes).run();
  return plan;
}

}  // namespace stoker::plan
