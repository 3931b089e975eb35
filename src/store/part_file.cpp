#include "linksurvey/store/part_file.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cereal/types/optional.hpp>
#include <optional>

#include "journal.hpp"
#include "linksurvey/model/codec.hpp"
#include "validate.hpp"

namespace linksurvey::store {
namespace {

/// One entry of a part file: what has changed in the node's result since the entry before.
struct PartChange {
  double seconds = 0;  ///< Kept outside `node`, so that `node` is not saved in every entry
  std::optional<NodeRecord> node;
  std::optional<std::vector<NumaNode>> numa_nodes;
  std::optional<std::vector<GpuRecord>> gpus;
  std::optional<std::vector<Hop>> hops;
  std::optional<std::vector<Neighbour>> neighbours;
  std::optional<std::vector<SweepFit>> fits;
  std::optional<std::string> hwloc_xml;
  std::uint64_t kept_measurements = 0;
  std::vector<Measurement> measurements;  ///< Appended after the first `kept_measurements`

  template <class Archive>
  void serialize(Archive& archive) {
    archive(seconds, node, numa_nodes, gpus, hops, neighbours, fits, hwloc_xml, kept_measurements,
            measurements);
  }

  /// Calls `visit` for each optional member of this change. Those replace the same member of a NodeResult as
  /// a whole. `visit` also gets that member of each of `results`. So with the results `a` and `b`, one of the
  /// calls is `visit(gpus, a.gpus, b.gpus)`.
  template <class Visit, class... Results>
  void for_each_replaceable_member(const Visit& visit, Results&... results) {
    visit(node, results.node...);
    visit(numa_nodes, results.numa_nodes...);
    visit(gpus, results.gpus...);
    visit(hops, results.hops...);
    visit(neighbours, results.neighbours...);
    visit(fits, results.fits...);
    visit(hwloc_xml, results.hwloc_xml...);
  }
};

/// Whether two values, records or lists are the same in every stored field. Unlike with ==, a NaN equals
/// itself, so that an unknown value does not count as a change.
template <class Value>
bool identical(const Value& first, const Value& second) {
  if constexpr (std::is_same_v<Value, double>) {
    return std::bit_cast<std::uint64_t>(first) == std::bit_cast<std::uint64_t>(second);
  } else if constexpr (StoredRecord<Value>) {
    // `columns` visits one record at a time. So collect the addresses of the first record's fields, and then
    // compare each with the same field of the second.
    std::array<const void*, 256> fields;  // The codec allows at most 255 fields
    std::size_t count = 0;
    Value::columns(first, [&](const Column&, const auto& field) { fields[count++] = &field; });
    bool same = true;
    count = 0;
    Value::columns(second, [&]<class Field>(const Column&, const Field& field) {
      const Field& field_of_first = *static_cast<const Field*>(fields[count++]);
      same = same && identical(field_of_first, field);
    });
    // A measurement's samples are stored too, but are not among its columns.
    if constexpr (std::is_same_v<Value, Measurement>) return same && identical(first.samples, second.samples);
    return same;
  } else if constexpr (std::is_scalar_v<Value> || std::is_same_v<Value, std::string>) {
    return first == second;
  } else {  // It is a list
    return std::ranges::equal(first, second,
                              [](const auto& one, const auto& other) { return identical(one, other); });
  }
}

/// Returns the entry that turns `saved` into `now`. It has each member that differs, and all measurements
/// from the first one that differs.
PartChange change_between(const NodeResult& saved, const NodeResult& now) {
  PartChange change{.seconds = now.node.seconds};
  change.for_each_replaceable_member(
      [](auto& replacement, const auto& before, const auto& after) {
        if (!identical(before, after)) replacement = after;
      },
      saved, now);
  // `in2` points to the first measurement of `now` that `saved` lacks or has with other values.
  const auto first_new =
      std::ranges::mismatch(saved.measurements, now.measurements, identical<Measurement>).in2;
  change.kept_measurements = first_new - now.measurements.begin();
  change.measurements.assign(first_new, now.measurements.end());
  return change;
}

/// Updates `result` with one entry. Throws StoreFault if the entry keeps more measurements than `result` has,
/// which means that an earlier entry is missing.
void apply_change(PartChange change, NodeResult& result) {
  if (change.kept_measurements > result.measurements.size()) throw StoreFault("an entry is missing");
  change.for_each_replaceable_member(
      [](auto& replacement, auto& current) {
        if (replacement) current = std::move(*replacement);
      },
      result);
  result.node.seconds = change.seconds;
  result.measurements.resize(change.kept_measurements);
  std::ranges::move(change.measurements, std::back_inserter(result.measurements));
}

/// Applies all complete entries to `result`, and returns the offset after the last one, or 0 if there is
/// none. Throws InputError if the file is damaged.
std::uint64_t replay_part(const std::filesystem::path& path, NodeResult& result) {
  const auto refuse_damage = [&](const std::exception& error) {
    refuse_input(path, fmt::format("it is damaged ({})", error.what()));
  };
  const std::uint64_t whole_bytes = read_journal(path, [&](std::string_view entry) {
    try {
      apply_change(decode<PartChange>(std::string(entry)), result);
    } catch (const std::exception& error) {
      refuse_damage(error);
    }
  });
  try {
    validate(result);
  } catch (const StoreFault& fault) {
    refuse_damage(fault);
  }
  return whole_bytes;
}

/// Does the same as `replay_part`, but returns 0 for a file that is missing or empty, instead of throwing.
std::uint64_t replay_part_if_any(const std::filesystem::path& path, NodeResult& result) {
  std::error_code absent;
  const std::uintmax_t size = std::filesystem::file_size(path, absent);
  return absent || size == 0 ? 0 : replay_part(path, result);
}

/// Makes text safe for a file name. It is cut to `max_bytes`, and each unsafe character becomes "_". If that
/// changed the text, a hash of the original is appended, so that different texts get different names.
std::string file_name_word(std::string_view text, std::size_t max_bytes) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  std::string word(text.substr(0, max_bytes));
  std::ranges::replace_if(
      word, [&](char letter) { return safe.find(letter) == std::string_view::npos; }, '_');
  // A leading dot would hide the file.
  if (word.starts_with('.')) word.front() = '_';
  return word == text ? word : fmt::format("{}-{:x}", word, std::hash<std::string_view>{}(text));
}

}  // namespace

std::filesystem::path part_path(const std::filesystem::path& output, const NodeRecord& node) {
  constexpr std::size_t max_run_bytes = 64;
  return std::filesystem::path(output.string() + ".parts") /
         fmt::format("{}.{}.part", file_name_word(node.name, max_name_bytes),
                     file_name_word(node.run, max_run_bytes));
}

bool has_run_id_in_name(const std::filesystem::path& path) {
  // This is the form of the ids that `runner::new_run_id` makes.
  return fnmatch("*.????????T??????Z-????????*", path.filename().c_str(), /*flags=*/0) == 0;
}

struct PartWriter::Journal {
  /// Loads the entries of an earlier writer, if any, into `saved`, and opens the file to append after them.
  explicit Journal(const std::filesystem::path& path) : file(path, replay_part_if_any(path, saved)) {}

  NodeResult saved;  ///< The run as the file has it so far. It must be declared before `file`
  JournalAppender file;
};

PartWriter::PartWriter(const std::filesystem::path& path) : journal_(std::make_unique<Journal>(path)) {}

PartWriter::~PartWriter() = default;

void PartWriter::save(const NodeResult& so_far) {
  // The time is made equal before the comparison, so that the elapsed time alone does not make the node's
  // record count as changed. It is still saved, in `PartChange::seconds`.
  journal_->saved.node.seconds = so_far.node.seconds;
  PartChange change = change_between(journal_->saved, so_far);
  journal_->file.append(encode(change));
  apply_change(std::move(change), journal_->saved);
}

NodeResult read_part(const std::filesystem::path& path) {
  NodeResult result;
  const std::uint64_t whole_bytes = replay_part(path, result);
  if (whole_bytes == 0) refuse_input(path, "it ends before its first complete entry");
  return result;
}

}  // namespace linksurvey::store
