#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/context.hpp"

// The health check is two processes. The examiner does all that can hang: it reads the state folder, runs the
// survey and judges it. Its parent only listens, so that it can answer in time whatever happens.

namespace linksurvey::site {

/// As the user wrote them. The examiner checks them, because an earlier failure stands even if they are
/// wrong.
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

/// The parent. It runs `examiner`, prints one line, drains the node where that is its task, and returns the
/// exit status.
int check_health(const Context& context, const HealthOptions& options,
                 const std::vector<std::string>& examiner);

/// The examiner. It prints what it finds for its parent.
void examine_node(const Context& context, const HealthOptions& options);

}  // namespace linksurvey::site
