#include "compile/specializations.h"

#include <stoker/device.h>

#include <algorithm>
#include <ranges>

#include "compile/compile.h"
#include "runtime/messages.h"
#include "runtime/shapes.h"

namespace stoker::compile {
namespace {

// Programs that run nothing are counted apart, so that they never push out an engine.
constexpr std::ptrdiff_t most_of_each_sort = 16;

bool varies(const Leaf& leaf) { return leaf.varies || !leaf.varying_axes.empty(); }

// From the most general to the most exact, since some operators need fixed numbers or sizes.
std::vector<std::vector<Leaf>> attempts_at(std::vector<Leaf> leaves) {
  std::vector<std::vector<Leaf>> attempts{leaves};
  for (const Value::Kind kind : {Value::Kind::real, Value::Kind::integer, Value::Kind::tensor}) {
    bool is_new = false;
    for (Leaf& leaf : leaves) {
      if (leaf.value.kind() != kind || !varies(leaf)) continue;
      leaf.varies = false;
      leaf.varying_axes.clear();
      is_new = true;
    }
    if (is_new) attempts.push_back(leaves);
  }
  return attempts;
}

// The options name parts of `forward`, which the graph of another method or of a question may lack.
BuildOptions narrowed(BuildOptions options, const ir::Graph& graph) {
  const auto has_port = [](const std::vector<ir::Port>& ports, const std::string& name) {
    return std::ranges::contains(ports, name, &ir::Port::name);
  };
  std::erase_if(options.io_types, [&](const auto& entry) {
    return !has_port(graph.inputs(), entry.first) && !has_port(graph.outputs(), entry.first);
  });
  std::erase_if(options.keep_fp32, [&](const std::string& name) { return !has_node(graph, name); });
  return options;
}

}  // namespace

std::shared_ptr<const Specializations::List> Specializations::present() {
  const std::lock_guard lock(list_mutex_);
  return list_;
}

std::optional<Specializations::Outcome> Specializations::run(const Call& call, bool may_change_state,
                                                             Stream stream) {
  const FlatCall flat = flatten(call);
  const auto use = [&](const std::shared_ptr<Specialization>& chosen) -> std::optional<Outcome> {
    if (!may_change_state && !chosen->program().changes.empty()) return std::nullopt;
    chosen->last_use = ++clock_;
    try {
      return Outcome{chosen, chosen->run(flat, stream)};
    } catch (const Error& error) {
      if (error.code() == ErrorCode::run_failed && chosen->program().has_guesses) throw WrongGuess();
      throw;
    }
  };
  while (true) {
    const std::shared_ptr<const List> tried = present();
    for (const std::shared_ptr<Specialization>& candidate : *tried) {
      if (!candidate->is_of_kind(flat, stream) || !candidate->fits(flat)) continue;
      try {
        return use(candidate);
      } catch (const runtime::WrongShape&) {
        // Its graph was made under a condition on the shapes that these do not meet.
        continue;
      }
    }

    // One build at a time: a thread that has waited here often finds its engine made.
    std::unique_lock building(build_mutex_);
    if (present() != tried) continue;
    const auto built = runtime::reporting_memory([&] { return build(*tried, call, flat, stream); });
    add(*tried, built);
    building.unlock();
    return use(built);
  }
}

std::shared_ptr<Specialization> Specializations::build(const List& list, const Call& call,
                                                       const FlatCall& flat, Stream stream) {
  std::vector<Leaf> leaves = named_leaves(call);
  for (Leaf& leaf : leaves) {
    if (leaf.value.is_tensor()) synchronize(leaf.value.as_tensor().device(), stream);
    leaf.is_converted = options_.io_types.contains(leaf.name);
  }
  bool was_refused = false;
  for (const std::shared_ptr<Specialization>& earlier : list) {
    if (!earlier->is_of_kind(flat, stream)) continue;
    earlier->mark_varying(leaves);
    was_refused |= earlier->fits(flat);
  }
  const std::vector<std::vector<Leaf>> attempts = attempts_at(std::move(leaves));
  // Shapes that the model itself cannot take fail here, and not after a build.
  if (was_refused) model_.specialize(call, attempts.back());
  for (auto attempt = attempts.begin();; ++attempt) {
    try {
      Program program = model_.specialize(call, *attempt);
      const bool is_whole = call.method == "forward" && call.class_name.empty() && !program.is_question;
      const BuildOptions options = is_whole ? options_ : narrowed(options_, *program.graph);
      return std::make_shared<Specialization>(std::move(program), flat.form, *attempt, options, weights_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported || attempt + 1 == attempts.end()) throw;
    }
  }
}

void Specializations::add(List list, const std::shared_ptr<Specialization>& added) {
  auto rivals =
      list | std::views::filter([&](const auto& each) { return each->has_engine() == added->has_engine(); });
  if (std::ranges::distance(rivals) == most_of_each_sort)
    list.erase(
        std::ranges::min_element(rivals, {}, [](const auto& each) { return each->last_use.load(); }).base());
  added->last_use = ++clock_;
  list.push_back(added);
  if (added->has_engine()) ++build_count_;
  const std::lock_guard lock(list_mutex_);
  list_ = std::make_shared<List>(std::move(list));
}

}  // namespace stoker::compile
