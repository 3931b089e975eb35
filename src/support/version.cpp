#include "linksurvey/support/version.hpp"

#include "build_version.hpp"

namespace linksurvey::inline support {

std::string_view program_version() { return LINKSURVEY_VERSION; }

}  // namespace linksurvey::inline support
