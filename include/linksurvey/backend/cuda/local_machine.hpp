#pragma once

#include <memory>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::cuda {

/// The machine that this process runs on, with its real GPUs. Built without a toolkit, it lists none.
std::unique_ptr<measure::Machine> local_machine();

}  // namespace linksurvey::cuda
