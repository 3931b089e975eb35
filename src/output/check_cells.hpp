#pragma once

#include <string>

#include "linksurvey/check/check.hpp"

// The cells of the table that `check --explain` prints.

namespace linksurvey::output {

/// Returns a number of the check as text, in the unit in which it is printed. NaN gives an empty string.
std::string number_cell(const check::Check& check, double number);

/// Returns the check's value, such as "45.83", "gen5x8" or "ready".
std::string value_cell(const check::Check& check);

/// Returns the limit that the value has to meet, with its arithmetic and its source. An example is ">= 49.50
/// (90% of 55.00, peers)". For a waived check it is the waiver's limit. It is empty if the check has no limit
/// at which it fails.
std::string must_be_cell(const check::Check& check);

/// Returns the limit for a warning in the same form. A waived check has one only if it can never fail, and
/// that is the waiver's limit. It is also empty if no value could warn without failing.
std::string should_be_cell(const check::Check& check);

}  // namespace linksurvey::output
