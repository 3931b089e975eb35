#pragma once

#include "linksurvey/check/check.hpp"

namespace linksurvey::output {

/// A text, or else a number in the row's unit. It is empty where the text is and the number is NaN.
struct Cell {
  double number = unknown_quantity;
  std::string text;
};

/// A check as `--explain` gives it, in text and in JSON.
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
};

CheckRow row_of(const check::Check& check);

}  // namespace linksurvey::output
