#include "linksurvey/store/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "linksurvey/store/input_summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/file_lock.hpp"
#include "linksurvey/support/host_match.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "merge_inputs.hpp"
#include "silence.hpp"
#include "validate.hpp"

// Every input is read twice: once to check all of it and choose among copies, and once to copy it. So a
// damaged file leaves nothing in the output, and only one node is in memory at a time.

namespace linksurvey::store {
namespace {

/// Greater for a later state of the same run.
using Completeness = std::tuple<bool, std::size_t, bool, std::ptrdiff_t, double>;

Completeness completeness_of(const NodeResult& result) {
  const auto lost_gpus =
      std::ranges::count_if(result.gpus, [](const GpuRecord& gpu) { return gpu.state != GpuState::ready; });
  return {result.node.ending == Ending::finished, result.measurements.size(),
          result.node.ending != Ending::cut_off, lost_gpus, result.node.seconds};
}

/// One copy of one run of one node.
struct RunCopy : KnownRun {
  bool finished = false;
  Completeness completeness;
  std::size_t input = 0;
  std::size_t row = 0;  ///< Among the nodes of that input
};

struct ScannedInput {
  std::vector<RunCopy> copies;
  std::vector<ExpectedNode> expected;
  bool simulated = false;
};

ScannedInput scan_input(const std::filesystem::path& path, std::size_t input) {
  ScannedInput scanned;
  scanned.expected = read_survey(path, Detail::everything, [&](NodeResult&& result) {
    const NodeRecord& node = result.node;
    scanned.simulated = node.simulated;
    // No order can be built on a NaN.
    const double started = std::max(0.0, node.started_unix_seconds);
    scanned.copies.push_back({{node.name, node.run, started},
                              node.ending == Ending::finished,
                              completeness_of(result),
                              input,
                              scanned.copies.size()});
  });
  return scanned;
}

/// The most complete copy of each run, by node and then by time.
std::vector<RunCopy> best_copies(std::vector<RunCopy> copies) {
  const auto identity = [](const RunCopy& copy) { return std::tie(copy.name, copy.run); };
  std::ranges::stable_sort(copies, {}, identity);
  std::vector<RunCopy> best;
  for (RunCopy& copy : copies) {
    if (best.empty() || identity(best.back()) != identity(copy)) {
      best.push_back(std::move(copy));
    } else if (copy.completeness > best.back().completeness) {
      best.back() = std::move(copy);
    }
  }
  std::ranges::stable_sort(best, [](const RunCopy& first, const RunCopy& second) {
    if (first.name != second.name) return host_before(first.name, second.name);
    return first.started_unix_seconds < second.started_unix_seconds;
  });
  return best;
}

/// `wanted` is sorted by row.
void copy_rows(const std::filesystem::path& path, const std::vector<const RunCopy*>& wanted,
               SurveyWriter& writer) {
  auto next = wanted.begin();
  std::size_t row = 0;
  read_survey(path, Detail::everything, [&](NodeResult&& result) {
    const std::size_t this_row = row++;
    if (next == wanted.end() || (*next)->row != this_row) return;
    if ((*next)->name != result.node.name || (*next)->run != result.node.run) return;
    writer.append(result);
    ++next;
  });
  if (next != wanted.end()) refuse_input(path, "it changed during the merge: merge again");
}

/// An input can only be streamed in its own order, so it takes the place of its first run.
void copy_runs(const std::vector<RunCopy>& runs, const std::vector<MergeInput>& inputs,
               SurveyWriter& writer) {
  std::vector<std::vector<const RunCopy*>> wanted(inputs.size());
  for (const RunCopy& run : runs) wanted[run.input].push_back(&run);
  for (const RunCopy& run : runs) {
    std::vector<const RunCopy*> rows = std::exchange(wanted[run.input], {});
    std::ranges::sort(rows, {}, &RunCopy::row);
    if (!rows.empty()) copy_rows(inputs[run.input].path, rows, writer);
  }
}

/// `nodes`, under the names that their runs have.
std::vector<ExpectedNode> spelled_as(std::vector<ExpectedNode> nodes, const std::vector<KnownRun>& runs) {
  std::vector<std::string> listed(nodes.size());
  std::vector<std::string> known(runs.size());
  std::ranges::transform(nodes, listed.begin(), &ExpectedNode::name);
  std::ranges::transform(runs, known.begin(), &KnownRun::name);
  const std::vector<std::string> names = match_hosts(std::move(listed), known);
  for (std::size_t index = 0; index < nodes.size(); ++index) nodes[index].name = names[index];
  return nodes;
}

/// Adds the nodes that an earlier merge expected and that no other input names any more. For the rest the
/// other inputs decide, so that a part which was unreadable while it was being written does not count for
/// ever.
void add_forgotten_nodes(const std::vector<ExpectedNode>& earlier, std::vector<ExpectedNode>& expected) {
  std::unordered_set<std::string> named;
  for (const ExpectedNode& node : expected) named.insert(node.name);
  for (const ExpectedNode& node : earlier) {
    if (!named.contains(node.name)) expected.push_back(node);
  }
}

void count_nodes(const std::vector<RunCopy>& runs, const std::vector<ExpectedNode>& expected,
                 MergeAccount& account) {
  std::unordered_map<std::string, bool> finished;
  for (const RunCopy& run : runs) finished[run.name] |= run.finished;
  account.runs = runs.size();
  account.nodes = finished.size();
  for (const auto& [name, has_finished] : finished) {
    if (!has_finished) account.unfinished.push_back(name);
  }
  std::ranges::sort(account.unfinished, host_before);
  for (const ExpectedNode& node : expected) {
    if (!finished.contains(node.name)) account.unreported.push_back(node.name);
  }
}

}  // namespace

MergeAccount merge_surveys(const MergeRequest& request, const std::function<void(std::string_view)>& warn) {
  check_output_path(request.output, request.replace);
  // Merges into one file take turns, since each may be adding to it. The file itself cannot be locked,
  // because every merge replaces it.
  const FileLock lock(path_identity(request.output) += ".merge-lock");
  MergeAccount account;
  const auto skip = [&](std::string_view cause) {
    ++account.skipped;
    warn(fmt::format("skipped: {}", cause));
  };
  const std::vector<MergeInput> inputs = find_merge_inputs(request, skip);

  InputSummary summary;
  std::vector<RunCopy> copies;
  std::vector<ExpectedNode> stored;
  std::vector<ExpectedNode> stored_in_output;
  std::vector<std::filesystem::path> damaged;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    ScannedInput scanned;
    try {
      scanned = scan_input(inputs[index].path, index);
    } catch (const InputError& error) {
      if (!inputs[index].may_skip) throw;
      skip(error.what());
      const bool is_foreign = dynamic_cast<const ForeignFile*>(&error) != nullptr;
      if (!is_foreign && !inputs[index].is_earlier_output) damaged.push_back(inputs[index].path);
      continue;
    }
    ++account.files;
    if (!scanned.copies.empty()) summary.note_origin(scanned.simulated, inputs[index].path);
    std::ranges::move(scanned.expected,
                      std::back_inserter(inputs[index].is_earlier_output ? stored_in_output : stored));
    std::ranges::move(scanned.copies, std::back_inserter(copies));
  }
  add_forgotten_nodes(stored_in_output, stored);
  if (copies.empty() && stored.empty() && request.expected.empty()) {
    throw InputError("nothing to merge: found no usable survey or part, and no --expect names the nodes");
  }

  const std::size_t copies_met = copies.size();
  const std::vector<RunCopy> runs = best_copies(std::move(copies));
  account.duplicates = copies_met - runs.size();
  const std::vector<KnownRun> known(runs.begin(), runs.end());
  summary.expect(spelled_as(std::move(stored), known));
  for (const std::filesystem::path& file : damaged) summary.expect(silenced_by_damage(file, known));
  const std::vector<ExpectedNode> requested = spelled_as(request.expected, known);
  summary.expect(with_silent_nodes(requested, known));
  summary.expect(requested);  // Its reasons stand, whatever the times
  const std::vector<ExpectedNode> expected = summary.expected();
  count_nodes(runs, expected, account);

  SurveyWriter writer(request.output, request.replace);
  copy_runs(runs, inputs, writer);
  for (const ExpectedNode& node : expected) writer.expect(node);
  writer.commit();
  return account;
}

}  // namespace linksurvey::store
