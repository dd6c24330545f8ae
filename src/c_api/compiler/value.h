#pragma once

#include <stoker/c_api.h>
#include <stoker/value.h>

struct stoker_value {
  stoker::Value value;
};

namespace stoker::c_api {

/// Each must have a name.
NamedValues to_named_values(std::span<const stoker_argument> arguments);

}  // namespace stoker::c_api
