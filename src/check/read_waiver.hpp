#pragma once

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/support/setting.hpp"

namespace linksurvey::check {

/// Reads one [[waiver]] table. Throws InputError.
Waiver read_waiver(const Setting& table);

}  // namespace linksurvey::check
