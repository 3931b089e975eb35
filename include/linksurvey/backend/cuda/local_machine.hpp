#pragma once

#include <memory>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::cuda {

/// The machine that this process runs on, with its real GPUs. A build without CUDA lists no GPUs.
std::unique_ptr<measure::Machine> local_machine();

/// Asks CUDA for this many work queues instead of its default of eight, because each one adds about 18 ms to
/// making and ending a context. It sets CUDA_DEVICE_MAX_CONNECTIONS, unless the user has set that. Call it
/// before there are other threads, because changing the environment is not thread-safe.
void limit_work_queues(int count);

}  // namespace linksurvey::cuda
