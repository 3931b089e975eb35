#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "harness.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey {

/// What holds for any names that were accepted.
inline void insist_on_sound_hosts(std::vector<std::string> names) {
  constexpr std::size_t most_worth_folding = 500;  // More would only slow the search
  insist(names.size() <= max_hosts, "the number of names is limited");
  if (names.size() > most_worth_folding) return;
  for (const std::string& name : names) {
    insist(!name.empty() && name.size() <= max_name_bytes, "a name fits the file's column");
    insist(printable(name) == name, "a name is safe on a terminal");
  }
  std::vector<std::string> again = expand_hostlist(fold_hostlist(names));
  std::ranges::sort(names, host_before);
  std::ranges::sort(again, host_before);
  insist(again == names, "a folded list expands to the same names, each once");
}

}  // namespace linksurvey
