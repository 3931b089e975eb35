#pragma once

#include <memory>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::cuda {

/// The machine that this process runs on, with its real GPUs. Built without a toolkit, it lists none.
std::unique_ptr<measure::Machine> local_machine();

/// For a run that uses two streams at most: a context with two work queues instead of CUDA's eight is made
/// and ended 75 ms sooner. It sets a variable, so it must be called before there are other threads.
void use_two_work_queues();

}  // namespace linksurvey::cuda
