#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

/// One record of `scontrol show`. A key that it lacks, or whose value is "(null)" or "N/A", reads as empty.
class Record {
 public:
  void add(std::string_view key, std::string_view value);
  std::string operator[](const std::string& key) const;

 private:
  std::map<std::string, std::string> values_;
};

/// Reads the form with several lines to a record, each record starting with `first_key`. Only there can
/// free text, such as a node's reason, be told from the fields that follow it.
std::vector<Record> parse_records(std::string_view text, std::string_view first_key);

/// Reads `scontrol show config`.
Record parse_config(std::string_view text);

/// Exactly `count` fields of a line with '|' between them. The last takes the rest of the line.
std::vector<std::string> split_fields(std::string_view line, std::size_t count);

/// `otherwise` for anything but a whole number, such as "UNLIMITED".
std::int64_t number_or(std::string_view text, std::int64_t otherwise);

/// The minutes of "[DAYS-]HH:MM:SS" or "MM:SS", rounded down.
std::int64_t minutes_or(std::string_view text, std::int64_t otherwise);

/// A count of a list such as "cpu=64,mem=2T,gres/gpu=8". Memory is in MiB.
std::int64_t tres_or(std::string_view list, std::string_view name, std::int64_t otherwise);

/// The GPUs in a GRES list such as "gpu:a100:4(IDX:0-1,3-4),gpu:t4:1,nic:2".
int count_gpus(std::string_view gres);

}  // namespace linksurvey::site
