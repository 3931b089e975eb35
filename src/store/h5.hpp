#pragma once

#include <hdf5.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace linksurvey::store::h5 {

/// Throws a StoreFault with the innermost message on HDF5's error stack. For a failed system call, the
/// message is only the text of its errno, such as "No space left on device".
[[noreturn]] void fail();

/// Returns the result of an HDF5 call. Throws StoreFault if it is negative, which is how HDF5 reports errors.
template <class Result>
Result checked(Result result) {
  if (result < 0) fail();
  return result;
}

/// Owns an HDF5 id of any kind.
class Handle {
 public:
  Handle() = default;
  /// Throws StoreFault if the call that gave `id` failed.
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (valid()) H5Idec_ref(id_);
  }

  bool valid() const { return id_ >= 0; }
  hid_t get() const { return id_; }
  /// Returns the id without closing it, and leaves this handle invalid.
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_ = -1;
};

// Call one of these two before any other HDF5 function, because they initialise the library.
Handle create_file(const std::filesystem::path& path);
Handle open_file(const std::filesystem::path& path);

/// Flushes and closes a file that was written, once its datasets are closed.
void close_file(Handle file);

/// The type of a UTF-8 string of fixed width, padded with zeros.
Handle text_type(std::size_t bytes);

void write_attribute(hid_t object, const char* name, std::string_view text);
void write_attribute(hid_t object, const char* name, int number);

/// These return nothing if the attribute is missing or has another type.
std::optional<std::string> text_attribute(hid_t object, const char* name);
std::optional<int> number_attribute(hid_t object, const char* name);

}  // namespace linksurvey::store::h5
