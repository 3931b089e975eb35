#pragma once

#include <memory>

#include "linksurvey/measure/device.hpp"

namespace linksurvey {

/// The machine that this process runs on, with its real GPUs. Built without a toolkit, it lists none.
std::unique_ptr<Machine> local_machine();

}  // namespace linksurvey
