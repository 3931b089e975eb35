#include "table.hpp"

#include <fmt/format.h>

#include <array>

#include "validate.hpp"

namespace linksurvey::store::h5 {
namespace {

/// Returns the column's description, with its unit if it has one. The unit follows from the end of the name:
/// "size_bytes" gets " [bytes]".
std::string meaning_with_unit(const Column& column) {
  constexpr auto units = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"bytes_per_second", "bytes/s"},
      {"bytes", "bytes"},
      {"seconds", "s"},
      {"mhz", "MHz"},
      {"width", "lanes"},
      {"spread", "ratio"},
      {"share", "ratio"},
      {"efficiency", "ratio"},
  });
  for (const auto& [ending, unit] : units) {
    if (std::string_view(column.name).ends_with(ending)) return fmt::format("{} [{}]", column.meaning, unit);
  }
  return column.meaning;
}

/// Builds the HDF5 type of a row, without padding, from the columns for which `present` returns true. It adds
/// a slot to `slots` for every column. The slot of a column that is not present has 0 bytes.
template <class Present>
Handle row_type(const std::vector<TypedColumn>& columns, std::vector<Slot>& slots, const Present& present) {
  std::size_t row_bytes = 0;
  for (const TypedColumn& column : columns) {
    slots.push_back({row_bytes, present(column) ? H5Tget_size(column.type.get()) : 0});
    row_bytes += slots.back().bytes;
  }
  Handle type(H5Tcreate(H5T_COMPOUND, row_bytes));
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (slots[index].bytes == 0) continue;
    checked(
        H5Tinsert(type.get(), columns[index].column.name, slots[index].offset, columns[index].type.get()));
  }
  return type;
}

}  // namespace

Handle enum_type(std::span<const std::string_view> names) {
  Handle type(H5Tenum_create(H5T_NATIVE_UINT8));
  for (std::uint8_t value = 0; const std::string_view name : names) {
    // HDF5 allows no empty name.
    checked(H5Tenum_insert(type.get(), name.empty() ? "none" : std::string(name).c_str(), &value));
    ++value;
  }
  return type;
}

RowWriter create_table(hid_t file, const char* name, const char* title, std::string_view left_out,
                       const std::vector<TypedColumn>& columns, std::vector<Slot>& slots) {
  const auto present = [&](const TypedColumn& typed) { return typed.column.name != left_out; };
  std::vector<Attribute> attributes{{"TITLE", title}};
  for (const TypedColumn& typed : columns) {
    if (present(typed)) attributes.push_back({typed.column.name, meaning_with_unit(typed.column)});
  }
  return {file, name, row_type(columns, slots, present), std::move(attributes)};
}

RowReader open_table(hid_t file, const char* name, std::string_view left_out,
                     const std::vector<TypedColumn>& columns, std::vector<Slot>& slots) {
  Handle dataset = open_dataset(file, name);
  const Handle stored(H5Dget_type(dataset.get()));
  if (H5Tget_class(stored.get()) != H5T_COMPOUND) throw StoreFault(fmt::format("/{} is not a table", name));
  // `present` says whether the file has a column, and also throws if that column is unusable. A file from an
  // older release may lack a column, which is then not read. Only the key columns are required.
  const auto present = [&](const TypedColumn& typed) {
    const char* column = typed.column.name;
    const int member = column == left_out ? -1 : H5Tget_member_index(stored.get(), column);
    const bool is_stored = member >= 0;
    if (!is_stored && typed.is_key) throw StoreFault(fmt::format("/{} has no column '{}'", name, column));
    if (is_stored && H5Tget_member_class(stored.get(), member) != H5Tget_class(typed.type.get())) {
      throw StoreFault(fmt::format("/{}: column '{}' has the wrong type", name, column));
    }
    return is_stored;
  };
  Handle type = row_type(columns, slots, present);
  return {name, std::move(dataset), std::move(type)};
}

std::string_view cut_to_fit(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  // In UTF-8, every byte of a character except the first has the form 10xxxxxx.
  const auto continues_a_character = [&](std::size_t at) { return (text[at] & 0xc0) == 0x80; };
  // If the cut falls inside a character, it moves back to that character's first byte. That is at most three
  // steps, because a character has at most four bytes.
  std::size_t end = bytes;
  while (end > 0 && bytes - end < 3 && continues_a_character(end)) --end;
  return text.substr(0, end);
}

}  // namespace linksurvey::store::h5
