#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <string>
#include <vector>

#include "h5.hpp"

// Reads and writes one-dimensional datasets row by row, with only a small buffer in memory.

namespace linksurvey::store::h5 {

struct Attribute {
  const char* name;
  std::string text;
};

/// Appends rows to a new dataset. It collects them in a buffer, and writes one chunk at a time. A chunk is
/// the block of rows that HDF5 compresses together.
class RowWriter {
 public:
  RowWriter(hid_t file, const char* name, Handle type, std::vector<Attribute> attributes);

  /// Returns space for one more row, filled with zeros. The pointer is valid until the next call.
  char* add_row() {
    if (buffer_.size() == chunk_bytes_) write_buffer();
    buffer_.resize(buffer_.size() + row_bytes_);
    ++rows_;
    return buffer_.data() + buffer_.size() - row_bytes_;
  }

  /// Appends rows that are already packed. `bytes` must hold a whole number of them.
  void add_rows(std::span<const char> bytes);

  std::uint64_t rows() const { return rows_; }

  /// Writes the rest and closes the dataset.
  void finish();

 private:
  /// Creates the dataset, empty and able to grow, with compression, checksums and its attributes.
  void create_dataset(hsize_t chunk_rows);
  /// Appends the buffered rows to the dataset, and empties the buffer.
  void write_buffer();

  hid_t file_;
  const char* name_;
  Handle type_;
  std::vector<Attribute> attributes_;
  std::size_t row_bytes_;
  std::size_t chunk_bytes_;
  Handle dataset_;
  std::vector<char> buffer_;
  std::uint64_t rows_ = 0;  ///< All rows so far, including those that are still in the buffer
};

/// Throws StoreFault unless the file has a dataset of that name.
Handle open_dataset(hid_t file, const char* name);

/// Reads the rows of a dataset from first to last.
class RowReader {
 public:
  /// Prepares to read `dataset`. HDF5 converts the stored rows to `type`, matching members by name. Throws
  /// StoreFault if the dataset is not a list of rows, or claims more rows than the file can hold.
  RowReader(const char* name, Handle dataset, Handle type);

  /// The next row, without moving past it. Throws StoreFault if there is none.
  const char* peek() {
    if (offset_ == buffer_.size()) read_buffer();
    return buffer_.data() + offset_;
  }

  /// Moves past the row that `peek` returned.
  void advance() {
    offset_ += row_bytes_;
    ++position_;
  }

  /// Turns read-ahead on: from now on, another thread decompresses the next rows in advance. HDF5 is not
  /// thread-safe, so until `finish_reading` the program may call HDF5 only through RowReaders, which share a
  /// lock.
  void enable_read_ahead() { reads_ahead_ = true; }
  /// Waits for the thread that reads ahead, if one is running, and drops its rows.
  void finish_reading() { ahead_ = {}; }

  /// Returns the bytes of the next `count` rows, and moves past them. Throws StoreFault if there are fewer.
  std::string take_rows(std::uint64_t count);

  std::uint64_t position() const { return position_; }
  std::uint64_t rows() const { return rows_; }
  bool done() const { return position_ == rows_; }

  /// Throws a StoreFault that names the dataset.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  void read_buffer();
  std::vector<char> read_chunks(std::uint64_t first_row, std::vector<char> buffer) const;

  const char* name_;
  Handle dataset_;
  Handle type_;
  std::size_t row_bytes_;
  hsize_t rows_ = 0;
  std::uint64_t position_ = 0;  ///< The number of the next row in the dataset
  std::vector<char> buffer_;
  std::size_t offset_ = 0;  ///< Where that row starts in `buffer_`, in bytes
  bool reads_ahead_ = false;
  std::future<std::vector<char>> ahead_;
};

}  // namespace linksurvey::store::h5
