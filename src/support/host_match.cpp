#include "linksurvey/support/host_match.hpp"

#include <set>
#include <unordered_map>

#include "linksurvey/support/text.hpp"

namespace linksurvey::inline support {
namespace {

/// Turns "GPU01.example.org" into "gpu01".
std::string short_name(std::string_view name) { return lower_case(name.substr(0, name.find('.'))); }

/// Compares two names without regard to case. The domains count only if both names have one, so n1 matches
/// n1.east, but n1.east does not match n1.west.
bool is_same_host(const std::string& first, const std::string& second) {
  if (first.find('.') != std::string::npos && second.find('.') != std::string::npos)
    return lower_case(first) == lower_case(second);
  return short_name(first) == short_name(second);
}

}  // namespace

std::vector<std::string> match_hosts(std::vector<std::string> listed, const std::vector<std::string>& known) {
  std::unordered_map<std::string, std::set<std::string>> known_by_short_name;
  for (const std::string& name : known) known_by_short_name[short_name(name)].insert(name);
  // n1.east and n1.west are different nodes. If both are listed, a result for n1 must match neither.
  std::unordered_map<std::string, std::set<std::string>> listed_in_full;
  for (const std::string& name : listed) {
    if (name.find('.') != std::string::npos) listed_in_full[short_name(name)].insert(lower_case(name));
  }
  for (std::string& name : listed) {
    const std::set<std::string>& namesakes = known_by_short_name[short_name(name)];
    const bool is_listed_in_several_domains = listed_in_full[short_name(name)].size() > 1;
    if (namesakes.size() != 1 || is_listed_in_several_domains) continue;
    if (is_same_host(name, *namesakes.begin())) name = *namesakes.begin();
  }
  return listed;
}

}  // namespace linksurvey::inline support
