#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "linksurvey/model/column.hpp"
#include "linksurvey/model/enums.hpp"
#include "rows.hpp"

// A table is an HDF5 dataset of compound rows. Each row has the columns of a key, followed by those of a
// record. The key ties the row to other tables, for example by the number of its node. See schema.hpp.

namespace linksurvey::store::h5 {

template <StoredRecord Key, StoredRecord Record>
struct Table {
  const char* name;
  const char* title;
  std::string_view left_out = {};  ///< A column of the record that is stored elsewhere
};

struct TypedColumn {
  Column column;
  Handle type;
  bool is_key = false;
};

/// The position of a column in a row. `bytes` is 0 if the table does not have the column.
struct Slot {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

/// Returns a one-byte HDF5 enum whose values 0, 1, 2... have these names. An empty name is stored as "none".
Handle enum_type(std::span<const std::string_view> names);

/// Returns the writer of a new table with all `columns` except the one named `left_out`. The table gets its
/// title and each column's meaning as attributes. This fills `slots`, with one for each of `columns`.
RowWriter create_table(hid_t file, const char* name, const char* title, std::string_view left_out,
                       const std::vector<TypedColumn>& columns, std::vector<Slot>& slots);

/// Returns the reader of a table, for those of `columns` that the file has, except the one named `left_out`.
/// This fills `slots`, with one for each of `columns`. Throws StoreFault if the table or a key column is
/// missing, or if a column has the wrong type.
RowReader open_table(hid_t file, const char* name, std::string_view left_out,
                     const std::vector<TypedColumn>& columns, std::vector<Slot>& slots);

/// Returns as much of the text as fits without splitting a UTF-8 character.
std::string_view cut_to_fit(std::string_view text, std::size_t bytes);

/// Returns the HDF5 type in which a member of the C++ type `Field` is stored.
template <class Field>
Handle field_type(const Column& column) {
  if constexpr (std::is_same_v<Field, std::string>) {
    return text_type(column.text_bytes);
  } else if constexpr (NamedEnum<Field>) {
    static_assert(sizeof(Field) == 1);
    return enum_type(enum_names(Field{}));
  } else if constexpr (std::is_same_v<Field, double>) {
    return Handle(H5Tcopy(H5T_NATIVE_DOUBLE));
  } else if constexpr (std::is_same_v<Field, bool>) {
    return Handle(H5Tcopy(H5T_NATIVE_UINT8));
  } else {  // It is an integer or an id, of 4 or 8 bytes
    static_assert(sizeof(Field) >= 4);
    constexpr bool is_signed = !std::is_unsigned_v<Field>;  // GPU and NUMA ids are signed enums
    const hid_t narrow = is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
    const hid_t wide = is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    return Handle(H5Tcopy(sizeof(Field) == 4 ? narrow : wide));
  }
}

/// Lists the columns of a table with their HDF5 types: first those of the key, and then those of the record.
template <StoredRecord Key, StoredRecord Record>
std::vector<TypedColumn> typed_columns() {
  std::vector<TypedColumn> columns;
  const auto add = [&]<class Field>(const Column& column, const Field& /*field*/) {
    columns.push_back({column, field_type<Field>(column)});
  };
  // `Key::columns` needs an object to visit. Only the types of its fields are used.
  const Key key;
  Key::columns(key, add);
  for (TypedColumn& column : columns) column.is_key = true;
  const Record record;
  Record::columns(record, add);
  return columns;
}

template <StoredRecord Key, StoredRecord Record>
class TableWriter {
 public:
  TableWriter(hid_t file, const Table<Key, Record>& table)
      : rows_(create_table(file, table.name, table.title, table.left_out, typed_columns<Key, Record>(),
                           slots_)) {}

  /// Adds one row, by copying each field of the key and the record to its slot. Text is cut to fit.
  void append(const Key& key, const Record& record) {
    const Slot* next = slots_.data();
    char* row = rows_.add_row();
    const auto pack = [&next, row]<class Field>(const Column& /*column*/, const Field& field) {
      const Slot slot = *next++;
      if (slot.bytes == 0) return;  // The table leaves this column out
      if constexpr (std::is_same_v<Field, std::string>) {
        cut_to_fit(field, slot.bytes).copy(row + slot.offset, slot.bytes);
      } else {
        std::memcpy(row + slot.offset, &field, sizeof field);
      }
    };
    Key::columns(key, pack);
    Record::columns(record, pack);
  }

  void append(const Key& key, const std::vector<Record>& records) {
    for (const Record& record : records) append(key, record);
  }

  std::uint64_t rows() const { return rows_.rows(); }
  void finish() { rows_.finish(); }

 private:
  std::vector<Slot> slots_;
  RowWriter rows_;
};

template <StoredRecord Key, StoredRecord Record>
class TableReader {
 public:
  TableReader(hid_t file, const Table<Key, Record>& table)
      : rows_(open_table(file, table.name, table.left_out, typed_columns<Key, Record>(), slots_)) {}

  /// Returns the key of the next row, without moving past it.
  Key peek() {
    Key key;
    unpack(key, slots_.data());
    return key;
  }

  /// Reads the next row into `record`, and returns its key. A field whose column the file lacks is not
  /// changed.
  Key take(Record& record) {
    Key key;
    const Slot* slots_of_record = unpack(key, slots_.data());
    unpack(record, slots_of_record);
    rows_.advance();
    return key;
  }

  const RowReader& rows() const { return rows_; }
  RowReader& rows() { return rows_; }

 private:
  /// Fills `target`, which is a key or a record, from the row that is to be read next. `next` is the slot of
  /// its first column. Returns the slot after its last column.
  template <StoredRecord Target>
  const Slot* unpack(Target& target, const Slot* next) {
    const char* row = rows_.peek();
    Target::columns(target, [&next, row]<class Field>(const Column& /*column*/, Field& field) {
      const Slot slot = *next++;
      if (slot.bytes == 0) return;  // The file does not have this column
      if constexpr (std::is_same_v<Field, std::string>) {
        field.assign(row + slot.offset, strnlen(row + slot.offset, slot.bytes));
      } else if constexpr (std::is_same_v<Field, bool>) {
        field = row[slot.offset] != 0;
      } else {
        std::memcpy(&field, row + slot.offset, sizeof field);
      }
    });
    return next;
  }

  std::vector<Slot> slots_;
  RowReader rows_;
};

}  // namespace linksurvey::store::h5
