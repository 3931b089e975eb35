#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace linksurvey::hardware {

/// One sentence for each part of the kernel's interface that a container hides, which says what a survey then
/// misses. It is empty on a bare machine.
std::vector<std::string> hidden_by_container(const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
