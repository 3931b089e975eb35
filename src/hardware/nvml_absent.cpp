// Built in place of nvml_library.cpp where there is no nvml.h: all that NVML would tell stays unknown.

#include "linksurvey/hardware/evidence.hpp"
#include "nvml.hpp"

namespace linksurvey::hardware {

void preload_nvml() {}

NvmlLookup look_up_in_nvml(const std::string& /*pci*/) { return {}; }

}  // namespace linksurvey::hardware
