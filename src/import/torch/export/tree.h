#pragma once

// Between nested values and the flat lists that a graph takes and gives.

#include "import/torch/export/schema.h"

namespace stoker::torch {

/// Null unless the dict has this int or string as a key.
const Value* find_entry(const Dict& dict, const Value& key);

/// Appends the leaves. A value of another structure is an `invalid_argument` error that names `path`.
void flatten(const schema::Tree& tree, const Value& value, const std::string& path, Values& leaves);
/// There must be as many leaves as the tree has.
Value unflatten(const schema::Tree& tree, const Values& leaves);

}  // namespace stoker::torch
