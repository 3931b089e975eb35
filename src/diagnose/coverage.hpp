#pragma once

#include "linksurvey/diagnose/verdict.hpp"

// What a verdict does not cover, so that a pass is not taken for more than it is.

namespace linksurvey::diagnose {

/// What was not tested on one node, or could not be judged. Each is a sentence without its full stop.
std::vector<std::string> omissions_of(const check::NodeTable& table);

/// Each omission once, with the nodes that have it unless all do.
std::vector<std::string> fold_omissions(const std::vector<NodeVerdict>& nodes);

/// A sentence on each waiver that changes nothing, or that has a bound with no effect.
std::vector<std::string> notes_on_waivers(const check::Criteria& criteria,
                                          const std::vector<NodeVerdict>& nodes);

}  // namespace linksurvey::diagnose
