#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::output {

/// One named value of an export. Text points into the record that it came from.
struct ExportCell {
  using Value = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string_view>;

  std::string_view name;
  Value value;
};

/// Converts a field of a record into a cell's value. An enum with names becomes its name, and an id its
/// number. NaN and infinity become an empty cell.
template <class Field>
ExportCell::Value export_value(const Field& field) {
  if constexpr (NamedEnum<Field>) {
    return name_of(field);
  } else if constexpr (std::is_same_v<Field, double>) {
    return std::isfinite(field) ? ExportCell::Value(field) : std::monostate();
  } else if constexpr (std::is_same_v<Field, int> || std::is_enum_v<Field>) {
    return std::int64_t{field};
  } else {
    return field;
  }
}

/// Returns a cell for each stored column of the record.
template <StoredRecord Record>
std::vector<ExportCell> record_cells(const Record& record) {
  std::vector<ExportCell> cells;
  Record::columns(record, [&](const Column& column, const auto& field) {
    cells.push_back({column.name, export_value(field)});
  });
  return cells;
}

/// Returns the cells of one exported row: a measurement, and what identifies its node and GPU. Every row has
/// the same columns. `time` is the start of the node's run.
std::vector<ExportCell> measurement_cells(const NodeResult& result, const Measurement& measurement,
                                          std::string_view time);

}  // namespace linksurvey::output
