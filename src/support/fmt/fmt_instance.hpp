#pragma once

#include <fmt/format.h>

// Header-only fmt compiles its whole formatter into every file, which doubles the build's time. The
// precompiled header includes this, so that Debian's and Ubuntu's version is compiled once.
#if FMT_VERSION < 100000
extern template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif
