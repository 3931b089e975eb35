#include "linksurvey/store/export.hpp"

#include <array>
#include <iostream>

#include "commands.hpp"
#include "linksurvey/model/enums.hpp"

namespace linksurvey::cli {

int export_surveys(const ExportOptions& options) {
  constexpr auto formats = std::to_array<std::string_view>({"csv", "json"});
  const bool csv = formats.at(choose_name(options.format, formats, "format")) == "csv";
  (csv ? store::export_csv : store::export_json)({options.files.begin(), options.files.end()}, std::cout);
  return 0;
}

}  // namespace linksurvey::cli
