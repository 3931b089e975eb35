#pragma once

#include "linksurvey/diagnose/verdict.hpp"

// What a verdict does not cover, so that a pass is not taken for more than it is.

namespace linksurvey::diagnose {

/// Lists what was not tested on one node, or could not be judged. Each is a sentence without its full stop.
std::vector<std::string> omissions_of(const check::NodeTable& table);

/// Returns one sentence for each different omission. It ends with the names of the nodes that have the
/// omission, unless every node that reported has it.
std::vector<std::string> fold_omissions(const std::vector<NodeVerdict>& nodes);

/// Returns a sentence on each waiver that changes nothing, and on each bound of a waiver that has no effect.
std::vector<std::string> notes_on_waivers(const check::Criteria& criteria,
                                          const std::vector<NodeVerdict>& nodes);

}  // namespace linksurvey::diagnose
