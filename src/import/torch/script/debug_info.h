#pragma once

#include "import/torch/script/pickle.h"

namespace stoker::torch::script {

/// From the pickle that lies beside a file of code: the Python that was printed at an offset in that file, as
/// `model.py:12: y = x.relu()`. A trace has the place alone. A pickle of another form is an error.
std::string original_line(const Pickle& pickle, std::size_t offset);

}  // namespace stoker::torch::script
