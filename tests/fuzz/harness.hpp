#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "linksurvey/support/error.hpp"

namespace linksurvey {

inline std::string_view fuzzed_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Makes a broken promise a crash, for libFuzzer to keep the input.
inline void insist(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

/// Bad input may be refused with an InputError whose message starts with `place`. Any other exception
/// escapes, and is a finding.
template <class Read>
bool accepts(Read&& read, std::string_view place = "") {
  try {
    read();
    return true;
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    insist(!message.empty() && message.starts_with(place), "a refusal says where and why");
    return false;
  }
}

}  // namespace linksurvey
