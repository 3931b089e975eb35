#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::store {

/// A finished node with something in every table, and seeded noise in its samples.
NodeResult example_result(const std::string& name, int gpus = 2, int measurements_per_gpu = 3);

/// Every field as bytes, so that a NaN equals itself.
std::string bytes_of(const std::vector<NodeResult>& results);
inline std::string bytes_of(const NodeResult& result) { return bytes_of(std::vector{result}); }

void write_results(const std::filesystem::path& path, const std::vector<NodeResult>& results,
                   const std::vector<ExpectedNode>& expected = {});
void write_part(const std::filesystem::path& path, const NodeResult& result);
std::vector<NodeResult> read_results(const std::filesystem::path& path, Detail detail = Detail::everything);

std::string file_content(const std::filesystem::path& path);
std::vector<std::string> files_in(const std::filesystem::path& folder);

inline auto refused_with(const std::string& text) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(text));
}

/// While it lives, a write past `bytes` fails as one on a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(std::size_t bytes);
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit();

 private:
  std::size_t earlier_bytes_;
};

}  // namespace linksurvey::store
