#pragma once

#include <gmock/gmock.h>

#include <string>

#include "linksurvey/support/error.hpp"

namespace linksurvey {

/// The message of the InputError that the call throws, or "accepted".
template <class Function, class... Arguments>
std::string refusal(const Function& function, const Arguments&... arguments) {
  try {
    function(arguments...);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace linksurvey
