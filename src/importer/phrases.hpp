// The phrases by which nvbandwidth's output, and a failure to start it, are known.
#pragma once

#include <string>
#include <string_view>

namespace linksurvey::importer {

inline constexpr std::string_view version_phrase = "nvbandwidth Version:";
inline constexpr std::string_view closing_note = "NOTE: The reported results";

/// Where `"nvbandwidth" :`, the key of the JSON output, starts in the line, or npos.
std::size_t find_json_key(std::string_view line);

/// The test of a line such as "Running host_to_device_memcpy_ce.", or empty.
std::string_view started_test(std::string_view line);

/// Where one of nvbandwidth's own error messages starts in the line, or npos.
std::size_t find_error(std::string_view line);

/// Whether the error says that a copy delivered wrong data.
bool is_wrong_data(std::string_view error);

/// Whether the error comes from starting CUDA or NVML, and so cannot belong to a call that ran a test.
bool is_initialisation_error(std::string_view error);

/// The error without the C++ function, file and line that raised it.
std::string error_summary(std::string_view error);

/// The name in brackets with which a CUDA or NVML error starts: "[CUDA_ERROR_NO_DEVICE] ..." gives
/// "CUDA_ERROR_NO_DEVICE", and "NVML_ERROR: [Not Found]" gives "Not Found". It is empty for any other error.
std::string error_name(std::string_view error);

/// Whether the line says that a shell, the loader or ssh could not start nvbandwidth, or that nvbandwidth
/// refused its options.
bool is_launch_error(std::string_view line);

/// Whether the line has a word such as "error" or "killed". Such a line is quoted to explain a call that has
/// failed, but it never makes a call count as failed.
bool sounds_like_trouble(std::string_view line);

}  // namespace linksurvey::importer
