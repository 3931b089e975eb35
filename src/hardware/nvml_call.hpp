#pragma once

#include <dlfcn.h>
#include <nvml.h>

namespace linksurvey::hardware {

/// Calls a function of NVML by its name, because an older driver or nvml.h may lack it. The function's type
/// is made from the arguments, so each must have exactly the type that NVML declares.
template <class... Arguments>
nvmlReturn_t call_in(void* library, const char* name, Arguments... arguments) {
  if (library == nullptr) return NVML_ERROR_LIBRARY_NOT_FOUND;
  const auto function = reinterpret_cast<nvmlReturn_t (*)(Arguments...)>(dlsym(library, name));
  return function == nullptr ? NVML_ERROR_FUNCTION_NOT_FOUND : function(arguments...);
}

/// Loads and starts NVML on the first call, and returns the library. It is null where NVML cannot start. NVML
/// is never shut down, because that takes time, and hangs if the driver does.
inline void* started_nvml() {
  static void* const started = [] {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    return call_in(library, "nvmlInit_v2") == NVML_SUCCESS ? library : nullptr;
  }();
  return started;
}

/// Calls a function of NVML as `call_in` does, and starts NVML first if that has not been tried yet.
template <class... Arguments>
nvmlReturn_t call_nvml(const char* name, Arguments... arguments) {
  return call_in(started_nvml(), name, arguments...);
}

}  // namespace linksurvey::hardware
