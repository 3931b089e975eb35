#pragma once

#include <dlfcn.h>
#include <nvml.h>

namespace linksurvey::hardware {

/// Functions are found by name and typed by their arguments, so a driver or an nvml.h may lack the newer
/// ones.
template <class... Arguments>
nvmlReturn_t call_in(void* library, const char* name, Arguments... arguments) {
  if (library == nullptr) return NVML_ERROR_LIBRARY_NOT_FOUND;
  const auto function = reinterpret_cast<nvmlReturn_t (*)(Arguments...)>(dlsym(library, name));
  return function == nullptr ? NVML_ERROR_FUNCTION_NOT_FOUND : function(arguments...);
}

/// Null where NVML cannot start. It is never shut down: that takes time, and hangs where the driver does.
inline void* started_nvml() {
  static void* const started = [] {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    return call_in(library, "nvmlInit_v2") == NVML_SUCCESS ? library : nullptr;
  }();
  return started;
}

template <class... Arguments>
nvmlReturn_t call_nvml(const char* name, Arguments... arguments) {
  return call_in(started_nvml(), name, arguments...);
}

}  // namespace linksurvey::hardware
