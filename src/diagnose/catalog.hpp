#pragma once

#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// What is said of every finding of one code, unless the finding has something more particular to say.
struct CatalogEntry {
  FindingCode code;
  std::string_view title;
  Evidence evidence = Evidence::none;
  std::string_view suspected;
  std::string_view next_step;
  /// For a GPU that is screwed or soldered to a board, where the usual step would move or reseat a card.
  std::string_view next_step_for_module;
};

const CatalogEntry& catalog_entry(FindingCode code);

}  // namespace linksurvey::diagnose
