#pragma once

#include "linksurvey/check/check.hpp"

namespace linksurvey::output {

/// Holds either a text or a number in the row's unit. An empty cell has no text, and NaN as its number.
struct Cell {
  double number = unknown_quantity;
  std::string text;
};

/// A check in the names and units that users see.
struct CheckRow {
  std::string part;
  std::string quantity;
  std::string_view unit;
  Cell value;
  Cell reference;
  Cell limit;  ///< The one that decided
  Cell warning_limit;
  check::Source limit_from = check::Source::none;
  double margin_percent = unknown_quantity;
  std::vector<Cell> attempts;
  std::string job;
  std::string note;  ///< What else went into its status
  std::string run;
  Cell normal;                ///< What a healthy part gives, where that is known
  std::string_view limit_is;  ///< "minimum", "maximum" or "exact". Empty where there is no limit
  std::string link;           ///< For a link's state, the value as a name such as "gen5x8"
  std::string limit_link;     ///< The limit in the same form
};

/// Converts a check's value or limit into the unit in which it is printed. A check holds a rate in bytes a
/// second, which is printed in GB/s, and a latency as the rate of its reads, which is printed in ns.
double in_printed_unit(const check::Check& check, double number);

/// Whether the printed value has to stay under its limit, as a latency and a count of errors do.
bool is_limit_a_maximum(const check::Check& check);

/// Converts a check into the names and units that are printed.
CheckRow row_of(const check::Check& check);

}  // namespace linksurvey::output
