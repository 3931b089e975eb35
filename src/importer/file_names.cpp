#include "file_names.hpp"

#include <filesystem>
#include <vector>

#include "counterparts.hpp"
#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// Leaves room for a suffix within the limit on a node's name.
constexpr std::size_t max_made_up_name_bytes = 100;

constexpr std::string_view separators = "-_.";

/// Erases the first `word` and one separator beside it, unless it is only part of a longer word. Erasing
/// "h2d" turns both "n1_h2d" and "h2d-n1" into "n1".
void erase_word(std::string& name, std::string_view word) {
  const std::size_t start = name.find(word);
  if (start == name.npos) return;
  const std::size_t end = start + word.size();
  const bool starts_word = start == 0 || contains(separators, name.substr(start - 1, 1));
  const bool ends_word = end == name.size() || contains(separators, name.substr(end, 1));
  if (!starts_word || !ends_word) return;
  // The separator before the word goes with it. At the start of the name, the separator after it goes.
  const std::size_t first_erased = start == 0 ? 0 : start - 1;
  name.erase(first_erased, word.size() + 1);
}

/// Takes the names of tests and streams out of a file's or folder's name. "n1_h2d" gives "n1", and "stderr"
/// gives an empty name.
std::string without_test_or_stream(std::string name) {
  if (is_one_of(name, {"out", "err", "outdir", "errdir", "stdout", "stderr"})) return "";
  for (const Counterpart& test : counterparts) erase_word(name, test.name);
  erase_word(name, "h2d");
  erase_word(name, "d2h");
  return name;
}

/// The names that a node could get from this file, the best first. For "logs/n1/bw.dat" they are "bw",
/// "bw.dat", "n1", "n1-bw.dat" and "logs/n1/bw.dat". Some of them may be empty.
std::vector<std::string> candidate_names_of(const std::filesystem::path& file) {
  const std::filesystem::path identity = log_identity(file.string());
  const std::string name = identity.filename().string();
  const std::string folder = identity.parent_path().filename().string();
  // The end of "10.1.1.7" is not an extension.
  const std::string stem = is_ip_address(name) ? name : without_test_or_stream(file.stem().string());
  // A path such as "stderr.txt" has an empty identity, so only the file's own name is left.
  if (name.empty()) return {file.stem().string()};
  return {stem, name, folder, folder + "-" + name, identity.string()};
}

}  // namespace

std::string log_identity(const std::string& file) {
  const std::string path = std::filesystem::path(file).lexically_normal().string();
  std::filesystem::path identity;
  for (const std::filesystem::path& part : std::filesystem::path(without_log_extension(path))) {
    const std::string name = without_test_or_stream(part.string());
    if (!name.empty()) identity /= name;
  }
  return identity.string();
}

std::map<std::string, std::string> names_of_files(const std::set<std::string>& files) {
  std::map<std::string, std::set<std::string>> identities_by_candidate;
  for (const std::string& file : files) {
    for (const std::string& candidate : candidate_names_of(file))
      identities_by_candidate[candidate].insert(log_identity(file));
  }
  // Each identity takes its best candidate that no other identity has. If there is none, it takes the last,
  // which is the longest.
  std::map<std::string, std::string> names;
  for (const std::string& file : files) {
    const std::vector<std::string> candidates = candidate_names_of(file);
    const auto unique = std::ranges::find_if(candidates, [&](const std::string& candidate) {
      return !candidate.empty() && identities_by_candidate[candidate].size() == 1;
    });
    names.try_emplace(log_identity(file), unique == candidates.end() ? candidates.back() : *unique);
  }
  return names;
}

std::string as_node_name(std::string_view text) {
  std::string name(text.substr(0, max_made_up_name_bytes));
  // A name with control characters or broken UTF-8 keeps only its ASCII letters, digits and dots.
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
