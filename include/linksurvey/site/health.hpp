#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/context.hpp"

// The health check runs as two processes. The child, called the examiner, does everything that can hang: it
// reads the state folder, runs the survey and judges it. The parent only reads the examiner's output, so it
// can always answer before the deadline.

namespace linksurvey::site {

/// The options as the user typed them. They are not validated here, because a node that failed earlier must
/// still be reported as failed when an option is wrong.
struct HealthOptions {
  std::string criteria;
  std::string scenario;
  std::string state;
  std::string metrics;
  std::string timeout;
  std::string deadline;
  std::string mistake;    ///< What is wrong with the command line, if anything
  int seconds_spent = 0;  ///< How much of the deadline the calling script has used
};

/// The parent process. It runs the command `examiner`, prints one line and returns the exit status: 1 if the
/// node fails now or has not passed since it last failed, 2 if the check could not run, and otherwise 0. As
/// an epilog, it also drains a failed node, and returns 0 in place of 2. Every result except a pass or a
/// skipped check also goes to syslog.
int check_health(const Context& context, const HealthOptions& options,
                 const std::vector<std::string>& examiner);

/// The examiner process. It tests this node, and prints the result for the parent to read. It also records a
/// failure in the state folder, removes that record after a pass, and writes the Prometheus file.
void examine_node(const Context& context, const HealthOptions& options);

}  // namespace linksurvey::site
