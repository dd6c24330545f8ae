#pragma once

#include <stoker/build_options.h>
#include <stoker/c_api.h>

namespace stoker::c_api {

BuildOptions to_build_options(const stoker_build_options* options);

}  // namespace stoker::c_api
