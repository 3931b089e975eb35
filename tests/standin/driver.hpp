#pragma once

#include <vector>

#include "node.hpp"

// What the processes of a node share through its driver. It is kept as locks on the file STANDIN_STATE,
// which end with their process as a context does. Without that file, a process has the node to itself.

namespace linksurvey::standin {

/// Takes the time of a cold start where no other process has the driver open.
void open_driver();

/// False where the GPU is in exclusive-process mode and another process has it.
bool claim_context(const Gpu& gpu);

std::vector<unsigned> context_owners(const Gpu& gpu);

}  // namespace linksurvey::standin
