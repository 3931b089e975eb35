#pragma once

namespace linksurvey::standin {

/// Gives the stand-in NVML the node's GPUs, and has it ask after their state at each call.
void describe_to_nvml();

}  // namespace linksurvey::standin
