#pragma once

#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// How a node's GPUs are built in. It decides what anyone on site can move, reseat or replace.
enum class Mounting : std::uint8_t {
  card,    ///< A PCIe card in a slot
  module,  ///< An SXM module, screwed to a board
  grace,   ///< Soldered to one board with its Grace processor and that processor's memory
};

/// One piece of advice, worded for each mounting.
struct Advice {
  std::string_view for_card;
  std::string_view for_module;
  std::string_view for_grace;

  /// Returns the text for that mounting. An empty `for_grace` falls back to `for_module`, and that to
  /// `for_card`.
  std::string text_for(Mounting mounting) const;
};

/// The title of a finding code, and the advice that its findings get unless their cause knows better.
struct CatalogEntry {
  FindingCode code;
  std::string_view title;
  Evidence evidence;
  Advice suspected;
  Advice next_step;
};

const CatalogEntry& catalog_entry(FindingCode code);

}  // namespace linksurvey::diagnose
