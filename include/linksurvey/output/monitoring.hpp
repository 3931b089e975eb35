#pragma once

#include <ostream>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Writes JUnit XML with a test suite for each partition, and a test case for each node. A failed node has a
/// `failure`, and an incomplete one an `error`.
void write_junit(const diagnose::Verdict& verdict, std::ostream& out);

/// Returns the names of all nodes that reported. Pass them to `judge_fleet` as `explained`, because
/// `write_prometheus` also needs the checks that pass.
std::vector<std::string> monitored_nodes(const results::ResultSet& results);

/// Writes Prometheus's text format. It gives each node's status and findings, the rates and links of its
/// latest run, and the limit and margin of each rate.
void write_prometheus(const diagnose::Verdict& verdict, const results::ResultSet& results, std::ostream& out);

}  // namespace linksurvey::output
