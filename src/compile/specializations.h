#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "compile/specialization.h"

namespace stoker::compile {

/// Thrown where a program that has guesses has failed, perhaps only because of them.
struct WrongGuess {};

/// A module's bounded cache, which builds what it lacks. Thread-safe.
class Specializations {
 public:
  struct Outcome {
    std::shared_ptr<const Specialization> source;
    NamedTensors outputs;
  };

  /// Both must outlast it.
  Specializations(const Model& model, const BuildOptions& options) : model_(model), options_(options) {}

  /// Takes a bound call. Gives nothing, and runs nothing, if it would change state and may not.
  std::optional<Outcome> run(const Call& call, bool may_change_state, Stream stream);
  int build_count() const { return build_count_; }

 private:
  /// Oldest first, and so those with fixed shapes, which run fastest, before the symbolic ones of their kind.
  using List = std::vector<std::shared_ptr<Specialization>>;

  std::shared_ptr<const List> present();
  std::shared_ptr<Specialization> build(const List& list, const Call& call, const FlatCall& flat,
                                        Stream stream);
  void add(List list, const std::shared_ptr<Specialization>& added);

  const Model& model_;
  const BuildOptions& options_;
  std::mutex list_mutex_, build_mutex_;
  runtime::WeightStore weights_;
  std::shared_ptr<const List> list_ = std::make_shared<List>();
  std::atomic<std::uint64_t> clock_ = 0;
  std::atomic<int> build_count_ = 0;
};

}  // namespace stoker::compile
