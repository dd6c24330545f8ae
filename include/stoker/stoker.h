#pragma once

// All of Stoker's C++ interface. `build`, `check`, `Network`, `Module` and `Value` are in libstoker. The rest
// is in libstoker_runtime too.

#include <stoker/build.h>
#include <stoker/build_options.h>
#include <stoker/cancel_scope.h>
#include <stoker/check.h>
#include <stoker/context.h>
#include <stoker/device.h>
#include <stoker/engine.h>
#include <stoker/error.h>
#include <stoker/io_binding.h>
#include <stoker/log.h>
#include <stoker/module.h>
#include <stoker/network.h>
#include <stoker/plan_info.h>
#include <stoker/reader.h>
#include <stoker/tensor.h>
#include <stoker/types.h>
#include <stoker/value.h>
