#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "import/torch/stored_tensor.h"

namespace stoker::torch::script {

/// What a pickle that TorchScript wrote describes. Nodes refer to each other by position, perhaps in a cycle.
struct Pickle {
  using Id = std::uint32_t;
  using Ids = std::vector<Id>;

  struct Tuple {
    Ids items;
  };
  struct List {
    Ids items;
  };
  struct Dict {
    /// A key, its value, and so on.
    Ids items;
  };
  struct Device {};
  struct Instance {
    std::string class_name;
    std::optional<Id> state;
  };
  struct Enumerator {
    std::string class_name;
    Id value;
  };
  /// These two are only the makings of other nodes.
  struct Global {
    std::string name;
  };
  struct Storage {
    Bytes bytes;
    DataType type;
    bool is_complex;
  };
  /// It is not validated: that of a trace's input has no elements.
  using Tensor = std::shared_ptr<const StoredTensor>;

  using Node = std::variant<std::monostate, bool, std::int64_t, double, std::string, Tuple, List, Dict,
                            Device, Tensor, Instance, Enumerator, Global, Storage>;

  /// Null for a node of another kind.
  template <class Kind>
  const Kind* as(Id id) const {
    return std::get_if<Kind>(&nodes[id]);
  }

  std::vector<Node> nodes;
  Id root = 0;
};

/// Gives the bytes of the storage that has this key.
using StorageSource = std::function<Bytes(std::string_view key)>;

/// Runs nothing: a name that is not on a fixed list, nor one of the archive's own classes, is an error.
Pickle read_pickle(std::string_view bytes, const StorageSource& storages);

}  // namespace stoker::torch::script
