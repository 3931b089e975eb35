#pragma once

#include <filesystem>
#include <stdexcept>
#include <string_view>

#include "linksurvey/model/result.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::store {

/// Says what is wrong with a file, without the file's name. It never leaves this module: the caller that
/// knows the path turns it into an InputError.
class StoreFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A run or a file is larger than one of the limits below. The file need not be damaged.
class OverLimit : public StoreFault {
 public:
  using StoreFault::StoreFault;
};

/// The file was written by another program, so it cannot have held any results.
class ForeignFile : public InputError {
 public:
  using InputError::InputError;
};

struct Limit {
  std::size_t most;
  const char* what;

  /// Throws OverLimit if `count` is greater than `most`.
  void check(std::size_t count) const;
};

// These limits keep a file from exhausting the reader's memory. The writer enforces them too.
inline constexpr Limit table_rows_limit{65'536, "rows of one table for one node"};
inline constexpr Limit measurement_limit{2'000'000, "measurements of one node"};
inline constexpr Limit sample_limit{32'000'000, "samples of one node"};
inline constexpr Limit xml_limit{64 << 20, "bytes of one node's hwloc XML"};
inline constexpr Limit expected_limit{1'000'000, "expected nodes"};

/// Throws InputError with the message "cannot read PATH: CAUSE".
[[noreturn]] void refuse_input(const std::filesystem::path& path, std::string_view cause);

/// Returns the size of a regular file. Throws InputError if the file is missing or empty, or is not a regular
/// file. A pipe, for example, is refused because a read from it might block.
std::uintmax_t input_size(const std::filesystem::path& path);

/// Checks that a run from a file is safe to use. Throws StoreFault unless every enum has a known value, the
/// GPUs are in the order of their positions, and every row is about one of those GPUs.
void validate(const NodeResult& result);

}  // namespace linksurvey::store
