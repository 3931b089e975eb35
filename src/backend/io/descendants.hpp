#pragma once

#include <string>

namespace linksurvey::io {

/// How long a process has between SIGTERM and SIGKILL.
inline constexpr double grace_seconds = 2;

/// Makes this process the parent of any of its descendants whose own parent ends, so that none can escape.
void adopt_orphans();

/// Sends SIGTERM to all descendants of this process, and SIGKILL to those that are left after
/// `grace_seconds`. That includes descendants which have started a session of their own. It waits until all
/// have gone, but gives up 30 s after the first SIGKILL.
void stop_descendants();

/// Turns a status from waitpid into "exited with status 1" or "was killed by signal 9 (Killed)".
std::string ending_text(int status);

}  // namespace linksurvey::io
