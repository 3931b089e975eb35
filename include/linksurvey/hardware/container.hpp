#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace linksurvey::hardware {

/// Returns a sentence for each part of /sys or /proc that a container hides from this process. The sentence
/// says what a survey cannot see as a result. Outside a container, the list is normally empty.
std::vector<std::string> hidden_by_container(const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
