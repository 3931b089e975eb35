#include "file_names.hpp"

#include <filesystem>
#include <vector>

#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// Leaves room for a suffix within the limit on a node's name.
constexpr std::size_t max_made_up_name_bytes = 100;

/// The names that a file can go by, the best first.
std::vector<std::string> candidates_of(const std::filesystem::path& file) {
  const std::string name(without_log_extension(file.filename().string()));
  const std::string folder = file.parent_path().filename().string();
  // The end of "10.1.1.7" is not an extension.
  const std::string stem = is_ip_address(name) ? name : file.stem().string();
  return {stem, name, folder, folder + "-" + name, log_identity(file.string())};
}

}  // namespace

std::string log_identity(const std::string& file) {
  return std::string(without_log_extension(std::filesystem::path(file).lexically_normal().string()));
}

std::map<std::string, std::string> names_of_files(const std::set<std::string>& files) {
  std::map<std::string, std::set<std::string>> identities_by_candidate;
  for (const std::string& file : files) {
    for (const std::string& candidate : candidates_of(file))
      identities_by_candidate[candidate].insert(log_identity(file));
  }
  std::map<std::string, std::string> names;
  for (const std::string& file : files) {
    const std::vector<std::string> candidates = candidates_of(file);
    const auto unique = std::ranges::find_if(candidates, [&](const std::string& candidate) {
      return !candidate.empty() && identities_by_candidate[candidate].size() == 1;
    });
    names.try_emplace(log_identity(file), unique == candidates.end() ? candidates.back() : *unique);
  }
  return names;
}

std::string as_node_name(std::string_view text) {
  std::string name(text.substr(0, max_made_up_name_bytes));
  const bool is_printable = printable(name) == name;
  const auto is_unusable = [&](char letter) {
    if (std::string_view(",[] /:").find(letter) != std::string_view::npos) return true;
    return !is_printable && !is_letter(letter) && !is_digit(letter) && letter != '.';
  };
  std::ranges::replace_if(name, is_unusable, '-');
  name.erase(0, name.find_first_not_of('-'));
  return name.empty() ? "unnamed" : name;
}

}  // namespace linksurvey::importer
