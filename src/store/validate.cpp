#include "validate.hpp"

#include <fmt/format.h>

#include "linksurvey/support/error.hpp"

namespace linksurvey::store {
namespace {

/// Throws StoreFault if one of the record's enum fields holds a number that the enum does not have.
template <StoredRecord Record>
void validate_enums(const Record& record) {
  Record::columns(record, []<class Field>(const Column& column, const Field& field) {
    if constexpr (NamedEnum<Field>) {
      constexpr std::size_t choices = enum_names(Field{}).size();
      if (static_cast<std::size_t>(field) >= choices) {
        throw StoreFault(fmt::format("'{}' has the unknown value {}", column.name, static_cast<int>(field)));
      }
    }
  });
}

void validate_position(GpuPosition gpu, const NodeResult& result) {
  if (gpu < 0 || gpu >= std::ssize(result.gpus)) {
    throw StoreFault(
        fmt::format("{} has {} GPUs, but a row is about GPU {}", result.node.name, result.gpus.size(), gpu));
  }
}

/// Throws StoreFault unless each record has valid enums and is about a GPU that the node has.
template <StoredRecord Record>
void validate_rows_of_gpus(const std::vector<Record>& records, const NodeResult& result) {
  for (const Record& record : records) {
    validate_enums(record);
    validate_position(record.gpu, result);
  }
}

}  // namespace

void Limit::check(std::size_t count) const {
  if (count > most) throw OverLimit(fmt::format("it is over the limit of {} {}", most, what));
}

void refuse_input(const std::filesystem::path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot read {}: {}", path.string(), cause));
}

std::uintmax_t input_size(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) refuse_input(path, error.message());
  if (is_directory(status))
    refuse_input(path, "it is a folder: use 'linksurvey merge' to combine its results into one file");
  if (!is_regular_file(status)) refuse_input(path, "it is not a regular file");
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse_input(path, error.message());
  if (size == 0) refuse_input(path, "it is empty");
  return size;
}

void validate(const NodeResult& result) {
  validate_enums(result.node);
  validate_rows_of_gpus(result.gpus, result);
  validate_rows_of_gpus(result.hops, result);
  validate_rows_of_gpus(result.measurements, result);
  validate_rows_of_gpus(result.fits, result);
  for (int position = 0; position < std::ssize(result.gpus); ++position) {
    if (result.gpus[position].gpu != position)
      throw StoreFault(fmt::format("the GPUs of {} are out of order", result.node.name));
  }
  for (const Measurement& measurement : result.measurements) {
    if (measurement.partner != no_gpu) validate_position(measurement.partner, result);
  }
}

}  // namespace linksurvey::store
