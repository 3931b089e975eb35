#include "rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "linksurvey/support/units.hpp"
#include "validate.hpp"

namespace linksurvey::store::h5 {
namespace {

constexpr std::size_t target_chunk_bytes = 256 * kib;  // Small enough for a core's cache
constexpr unsigned deflate_level = 1;
/// Deflate cannot compress any data by more than this factor.
constexpr std::uint64_t best_deflate_ratio = 1032;

std::size_t rows_in_a_chunk(std::size_t row_bytes) { return target_chunk_bytes / row_bytes; }

/// The memory and file dataspaces for a transfer of `count` consecutive rows.
struct RowSelection {
  RowSelection(hid_t dataset, hsize_t first, hsize_t count)
      : memory(H5Screate_simple(1, &count, nullptr)), file(H5Dget_space(dataset)) {
    checked(H5Sselect_hyperslab(file.get(), H5S_SELECT_SET, &first, nullptr, &count, nullptr));
  }

  Handle memory;
  Handle file;
};

}  // namespace

RowWriter::RowWriter(hid_t file, const char* name, Handle type, std::vector<Attribute> attributes)
    : file_(file),
      name_(name),
      type_(std::move(type)),
      attributes_(std::move(attributes)),
      row_bytes_(H5Tget_size(type_.get())),
      chunk_bytes_(rows_in_a_chunk(row_bytes_) * row_bytes_) {}

void RowWriter::add_rows(std::span<const char> bytes) {
  while (!bytes.empty()) {
    if (buffer_.size() == chunk_bytes_) write_buffer();
    const std::span<const char> fitting = bytes.first(std::min(bytes.size(), chunk_bytes_ - buffer_.size()));
    buffer_.insert(buffer_.end(), fitting.begin(), fitting.end());
    rows_ += fitting.size() / row_bytes_;
    bytes = bytes.subspan(fitting.size());
  }
}

void RowWriter::finish() {
  write_buffer();
  checked(H5Dclose(dataset_.release()));
}

void RowWriter::create_dataset(hsize_t chunk_rows) {
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_chunk(creation.get(), /*ndims=*/1, &chunk_rows));
  // Shuffle groups the same byte of all rows, so that deflate compresses better. Fletcher-32 is a checksum.
  checked(H5Pset_shuffle(creation.get()));
  checked(H5Pset_deflate(creation.get(), deflate_level));
  checked(H5Pset_fletcher32(creation.get()));
  // Store no timestamps, so that the same results always give the same bytes.
  checked(H5Pset_obj_track_times(creation.get(), false));
  // Keeps the attributes in the dataset's header, which is smaller and quicker than a heap of their own.
  checked(H5Pset_attr_phase_change(creation.get(), /*max_compact=*/attributes_.size(), /*min_dense=*/0));
  const hsize_t empty = 0;
  const hsize_t unlimited = H5S_UNLIMITED;
  const Handle space(H5Screate_simple(1, &empty, &unlimited));
  dataset_ =
      Handle(H5Dcreate2(file_, name_, type_.get(), space.get(), H5P_DEFAULT, creation.get(), H5P_DEFAULT));
  for (const Attribute& attribute : attributes_)
    write_attribute(dataset_.get(), attribute.name, attribute.text);
}

void RowWriter::write_buffer() {
  const hsize_t count = buffer_.size() / row_bytes_;
  // The dataset is created at the first write, so that a short table gets a short chunk with no padding to
  // compress.
  if (!dataset_.valid()) create_dataset(std::max<hsize_t>(count, 1));
  if (count == 0) return;
  const hsize_t extent = rows_;
  checked(H5Dset_extent(dataset_.get(), &extent));
  const hsize_t first_buffered_row = rows_ - count;  // `rows_` already includes the buffered rows.
  const RowSelection rows(dataset_.get(), first_buffered_row, count);
  checked(
      H5Dwrite(dataset_.get(), type_.get(), rows.memory.get(), rows.file.get(), H5P_DEFAULT, buffer_.data()));
  buffer_.clear();
}

Handle open_dataset(hid_t file, const char* name) {
  if (checked(H5Lexists(file, name, H5P_DEFAULT)) == 0) throw StoreFault(fmt::format("/{} is missing", name));
  return Handle(H5Dopen2(file, name, H5P_DEFAULT));
}

RowReader::RowReader(const char* name, Handle dataset, Handle type)
    : name_(name),
      dataset_(std::move(dataset)),
      type_(std::move(type)),
      row_bytes_(H5Tget_size(type_.get())) {
  const Handle space(H5Dget_space(dataset_.get()));
  if (H5Sget_simple_extent_ndims(space.get()) != 1) refuse("it is not a list of rows");
  checked(H5Sget_simple_extent_dims(space.get(), &rows_, nullptr));
  // A damaged header may claim any number of rows, and HDF5 would return zeros for those that do not exist.
  const Handle stored_type(H5Dget_type(dataset_.get()));
  const Handle file(H5Iget_file_id(dataset_.get()));
  hsize_t file_bytes = 0;
  checked(H5Fget_filesize(file.get(), &file_bytes));
  const std::uint64_t most_uncompressed_bytes = file_bytes * best_deflate_ratio;
  const std::uint64_t most_rows = most_uncompressed_bytes / H5Tget_size(stored_type.get());
  if (rows_ > most_rows) refuse("it claims more rows than the file can hold");
}

std::string RowReader::take_rows(std::uint64_t count) {
  std::string bytes;
  while (count > 0) {
    const char* first = peek();  // This refills the buffer if it is used up
    const std::uint64_t buffered_rows = (buffer_.size() - offset_) / row_bytes_;
    const std::uint64_t taken = std::min(count, buffered_rows);
    bytes.append(first, taken * row_bytes_);
    offset_ += taken * row_bytes_;
    position_ += taken;
    count -= taken;
  }
  return bytes;
}

void RowReader::refuse(std::string_view cause) const {
  throw StoreFault(fmt::format("/{}: {}", name_, cause));
}

/// Reads several chunks of rows, from `first_row` on. `buffer` is passed in only so that its memory is
/// reused. This may run in the read-ahead thread, so it holds a lock while it calls HDF5.
std::vector<char> RowReader::read_chunks(std::uint64_t first_row, std::vector<char> buffer) const {
  // A reader without read-ahead takes more chunks at a time, so that it waits less often for the lock, which
  // the read-ahead of another table may hold.
  const hsize_t chunks = reads_ahead_ ? 4 : 12;
  const hsize_t count = std::min<hsize_t>(chunks * rows_in_a_chunk(row_bytes_), rows_ - first_row);
  buffer.resize(count * row_bytes_);
  static std::mutex library;
  const std::lock_guard lock(library);
  // HDF5's error printing must be turned off in each thread.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const RowSelection rows(dataset_.get(), first_row, count);
  try {
    checked(
        H5Dread(dataset_.get(), type_.get(), rows.memory.get(), rows.file.get(), H5P_DEFAULT, buffer.data()));
  } catch (const StoreFault& fault) {
    refuse(fault.what());
  }
  return buffer;
}

/// Refills the buffer with the next rows. They come from the read-ahead if one was started, and otherwise
/// straight from the file. If read-ahead is on and rows remain, the next one is started. Throws StoreFault if
/// all rows have been read.
void RowReader::read_buffer() {
  if (done()) refuse("it ends too early");
  // The used buffer is handed to the next read, which saves an allocation.
  std::vector<char> spare = std::exchange(buffer_, {});
  if (ahead_.valid()) {
    buffer_ = ahead_.get();
  } else {
    buffer_ = read_chunks(position_, std::exchange(spare, {}));
  }
  offset_ = 0;
  const std::uint64_t next = position_ + buffer_.size() / row_bytes_;
  if (reads_ahead_ && next < rows_)
    ahead_ = std::async(std::launch::async, &RowReader::read_chunks, this, next, std::move(spare));
}

}  // namespace linksurvey::store::h5
