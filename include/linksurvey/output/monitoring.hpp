#pragma once

#include <ostream>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// A test suite for each partition, and a case for each node: a failed one has a `failure`, and an incomplete
/// one an `error`.
void write_junit(const diagnose::Verdict& verdict, std::ostream& out);

/// Prometheus's text format: each node's status and findings, and the rates of its latest run.
void write_prometheus(const diagnose::Verdict& verdict, const results::ResultSet& results, std::ostream& out);

}  // namespace linksurvey::output
