#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "linksurvey/check/verdict.hpp"

namespace linksurvey::output {

/// One node a line, so that a large fleet is never held as one document. `criteria` may be null. The files of
/// `checksummed` are listed under "inputs", unless there are none.
void write_verdict_json(const check::Verdict& verdict, const check::Criteria* criteria,
                        const std::vector<std::string>& checksummed, std::ostream& out);

}  // namespace linksurvey::output
