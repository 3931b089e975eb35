#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace linksurvey::inline support {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;
inline constexpr double gigabyte = 1e9;

/// Reads a size, and returns it in bytes. "64M" and "64MiB" are 64 x 2^20, "64 MB" is 64 x 10^6, and a bare
/// number is bytes. Throws InputError.
std::uint64_t parse_size(std::string_view text);

/// Reads a time such as "5ms", "250 us", "1.5s", "10min" or "2h", and returns it in seconds. A bare number is
/// seconds. Throws InputError.
double parse_seconds(std::string_view text);

/// For example "64 MiB" or "1.25 GiB".
std::string size_text(std::uint64_t bytes);

/// Formats a rate in GB/s or a latency in ns that is compared with a limit, such as "45.83" or "1985".
/// Findings and `check --explain` both use it, so that a reader does not take one limit for two.
std::string checked_number_text(double number);

/// For example "4.85 ms" or "2.10 s".
std::string seconds_text(double seconds);

}  // namespace linksurvey::inline support
