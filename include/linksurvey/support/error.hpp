#pragma once

#include <stdexcept>

namespace linksurvey::inline support {

/// Wrong usage, or an input or output that cannot be used. The message is one line that names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace linksurvey::inline support
