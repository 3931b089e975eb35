#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/diagnose/verdict.hpp"

// Merges the findings that are alike, so that a text need not repeat nearly the same words.

namespace linksurvey::output {

/// Precedes the numbers of a merged finding, which are not those of all its GPUs.
constexpr std::string_view on_the_worst_words = "on the worst of them, ";

/// One or more findings of one node that have the same cause, and are alike enough to be printed as one.
struct MergedFinding {
  const diagnose::NodeVerdict* node;
  diagnose::Finding worst;  ///< The worst of them, with the GPUs of all
  std::size_t count = 1;
};

/// Whether the first finding's rate is a smaller share of what was expected. It is false if either has no
/// rate.
bool is_further_short(const diagnose::Finding& first, const diagnose::Finding& second);

/// Returns a key that is equal for findings which differ only in their numbers and addresses, and so can
/// share a line. They must have the same suspects, the same links, the same kind of hop (a GPU's own or an
/// uplink) and the same test. Findings on a whole class may differ in their test. The key is never printed.
std::string likeness_of(const diagnose::Finding& finding);

/// Whether findings that are like this one differ in their numbers, so that its own are only an example. That
/// is so if it is about a hop or a rate, except for `class-slow`, which is about the whole class.
bool do_alike_findings_differ_in_numbers(const diagnose::Finding& finding);

/// Returns the word that stands before a finding's code: "FAIL", "INCOMPLETE", "WARN", "INFO" or "WAIVED".
std::string_view severity_label(const diagnose::Finding& finding);

/// Returns the node's findings in their order. Each is merged into the one before it, if the two have the
/// same cause and are alike.
std::vector<MergedFinding> merged_findings(const diagnose::NodeVerdict& node);

/// Returns each of the node's findings by itself.
std::vector<MergedFinding> separate_findings(const diagnose::NodeVerdict& node);

/// Returns the words that go before what the worst of the merged findings saw. They are "on the worst of
/// them, " if the others have different numbers, and otherwise empty.
std::string_view example_prefix(const MergedFinding& merged);

/// Returns the words of `diagnose::finding_message`, with a remark if its numbers are those of the worst GPU
/// only.
std::string merged_message(const MergedFinding& merged);

}  // namespace linksurvey::output
