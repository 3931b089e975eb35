#pragma once

#include <string>

namespace linksurvey::importer {

/// Undoes what happened to the text on its way into the file: colours, carriage returns, no-break spaces, and
/// lines that mpirun broke in two. Throws InputError if the text is over a limit.
std::string cleaned(std::string text);

}  // namespace linksurvey::importer
