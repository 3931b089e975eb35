#pragma once

#include <filesystem>
#include <stdexcept>
#include <string_view>

#include "linksurvey/model/result.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::store {

/// What is wrong with a file, without its name. It never leaves this module: whoever knows the path
/// turns it into an InputError.
class StoreFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A sound file that is larger than this program reads or writes.
class OverLimit : public StoreFault {
 public:
  using StoreFault::StoreFault;
};

/// An HDF5 file of another program's, which holds no node's results.
class ForeignFile : public InputError {
 public:
  using InputError::InputError;
};

struct Limit {
  std::size_t most;
  const char* what;

  /// Throws OverLimit.
  void check(std::size_t count) const;
};

// So that no file can exhaust a reader's memory. The writer keeps to them too.
inline constexpr Limit inventory_limit{65'536, "rows of one table for one node"};
inline constexpr Limit measurement_limit{2'000'000, "measurements of one node"};
inline constexpr Limit sample_limit{32'000'000, "samples of one node"};
inline constexpr Limit xml_limit{64 << 20, "bytes of one node's hwloc export"};
inline constexpr Limit expected_limit{1'000'000, "expected nodes"};

[[noreturn]] void refuse_input(const std::filesystem::path& path, std::string_view cause);

/// The size of a regular file. Throws InputError for anything else, on which a read might block.
std::uintmax_t input_size(const std::filesystem::path& path);

/// Throws StoreFault unless every enum has a name and every GPU position can index `result.gpus`.
void validate(const NodeResult& result);

}  // namespace linksurvey::store
