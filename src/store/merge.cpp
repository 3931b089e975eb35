#include "linksurvey/store/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "linksurvey/store/completeness.hpp"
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

// A merge reads every input twice. The first pass validates it and chooses the best copy of each run, and the
// second pass copies those runs. So a damaged file adds nothing to the output, and only one node is in memory
// at a time.

namespace linksurvey::store {
namespace {

/// Says where one input holds a run of one node, and how complete the run is there.
struct RunCopy : KnownRun {
  Completeness completeness;
  std::size_t input = 0;  ///< The index of its file among the inputs
  std::size_t row = 0;    ///< Its position among the runs of that input
};

struct ScannedInput {
  std::vector<RunCopy> copies;
  std::vector<ExpectedNode> expected;
  bool simulated = false;
};

/// Reads and validates the whole file, and lists its runs without keeping their results. `input` is the
/// file's index among the inputs.
ScannedInput scan_input(const std::filesystem::path& path, std::size_t input) {
  ScannedInput scanned;
  scanned.expected = read_survey(path, Detail::everything, [&](NodeResult&& result) {
    const NodeRecord& node = result.node;
    scanned.simulated = node.simulated;
    // The maximum turns an unknown time, which is NaN, into 0, because NaN cannot be sorted.
    const double started = std::max(0.0, node.started_unix_seconds);
    const KnownRun run{.name = node.name, .run = node.run, .started_unix_seconds = started};
    const std::size_t row = scanned.copies.size();
    scanned.copies.push_back({run, completeness_of(result), input, row});
  });
  return scanned;
}

/// What the first pass found in all inputs together.
struct Scan {
  std::vector<RunCopy> copies;
  std::vector<ExpectedNode> expected;
  std::vector<ExpectedNode> expected_by_earlier_output;  ///< From the file that this merge replaces
  std::vector<std::filesystem::path> damaged;
  std::size_t readable_files = 0;
};

/// Makes the first pass over the inputs. If an input is unreadable and may be skipped, its error message goes
/// to `skip`. Throws InputError for any other unreadable input, and if simulated and real results are mixed.
Scan scan_inputs(const std::vector<MergeInput>& inputs, const std::function<void(std::string_view)>& skip) {
  Scan scan;
  InputSummary origins;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const MergeInput& input = inputs[index];
    ScannedInput scanned;
    try {
      scanned = scan_input(input.path, index);
    } catch (const InputError& error) {
      if (!input.may_skip) throw;
      skip(error.what());
      // A damaged file is remembered, because it may have held the latest results of some nodes. Two kinds
      // are not: another program's file held no results, and the earlier output is made again from the other
      // inputs.
      const bool is_foreign = dynamic_cast<const ForeignFile*>(&error) != nullptr;
      if (!is_foreign && !input.is_earlier_output) scan.damaged.push_back(input.path);
      continue;
    }
    ++scan.readable_files;
    if (!scanned.copies.empty()) origins.note_origin(scanned.simulated, input.path);
    auto& expected = input.is_earlier_output ? scan.expected_by_earlier_output : scan.expected;
    std::ranges::move(scanned.expected, std::back_inserter(expected));
    std::ranges::move(scanned.copies, std::back_inserter(scan.copies));
  }
  return scan;
}

/// Returns the most complete copy of each run, sorted by node and then by time.
std::vector<RunCopy> best_copies(std::vector<RunCopy> copies) {
  const auto identity = [](const RunCopy& copy) { return std::tie(copy.name, copy.run); };
  std::ranges::stable_sort(copies, {}, identity);
  std::vector<RunCopy> best;
  for (RunCopy& copy : copies) {
    const bool is_new_run = best.empty() || identity(best.back()) != identity(copy);
    if (is_new_run) {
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

/// Appends the `wanted` runs of one input to the output. They must be sorted by row. Throws InputError if
/// one of them is no longer where the first pass found it.
void copy_rows(const std::filesystem::path& path, const std::vector<const RunCopy*>& wanted,
               SurveyWriter& writer) {
  auto next = wanted.begin();
  std::size_t row = 0;
  read_survey(path, Detail::everything, [&](NodeResult&& result) {
    const std::size_t this_row = row++;
    if (next == wanted.end() || (*next)->row != this_row) return;
    const bool is_same_run = (*next)->name == result.node.name && (*next)->run == result.node.run;
    if (!is_same_run) return;  // `next` stays here, so the error below is thrown
    writer.append(result);
    ++next;
  });
  if (next != wanted.end()) refuse_input(path, "it changed during the merge: merge again");
}

/// Makes the second pass, which appends `runs` to the output. An input can be read only from start to end, so
/// all of its wanted runs are copied together. The inputs are taken in the order of their first run in
/// `runs`.
void copy_runs(const std::vector<RunCopy>& runs, const std::vector<MergeInput>& inputs,
               SurveyWriter& writer) {
  std::vector<std::vector<const RunCopy*>> wanted(inputs.size());
  for (const RunCopy& run : runs) wanted[run.input].push_back(&run);
  for (const RunCopy& run : runs) {
    // The first run of an input copies all of that input's runs, and leaves an empty list for the later ones.
    std::vector<const RunCopy*> rows = std::exchange(wanted[run.input], {});
    std::ranges::sort(rows, {}, &RunCopy::row);
    if (!rows.empty()) copy_rows(inputs[run.input].path, rows, writer);
  }
}

/// Returns `nodes` with each name spelled as in `runs`. "GPU01.example.org" becomes "gpu01" if a run has that
/// name. A name that matches no run stays as it is.
std::vector<ExpectedNode> spelled_as(std::vector<ExpectedNode> nodes, const std::vector<KnownRun>& runs) {
  std::vector<std::string> listed(nodes.size());
  std::vector<std::string> known(runs.size());
  std::ranges::transform(nodes, listed.begin(), &ExpectedNode::name);
  std::ranges::transform(runs, known.begin(), &KnownRun::name);
  const std::vector<std::string> names = match_hosts(std::move(listed), known);
  for (std::size_t index = 0; index < nodes.size(); ++index) nodes[index].name = names[index];
  return nodes;
}

/// Adds to `expected` the nodes that only the earlier output lists. The earlier output is the file that this
/// merge replaces. If another input lists a node too, the entry from the earlier output is dropped. Otherwise
/// a part file that was unreadable once, while it was being written, would count as damaged for ever.
void add_earlier_expected_nodes(const std::vector<ExpectedNode>& earlier,
                                std::vector<ExpectedNode>& expected) {
  std::unordered_set<std::string> named;
  for (const ExpectedNode& node : expected) named.insert(node.name);
  for (const ExpectedNode& node : earlier) {
    if (!named.contains(node.name)) expected.push_back(node);
  }
}

/// Returns the expected nodes of the output: those that the inputs list, those whose results a damaged file
/// may have held, and those of the request.
std::vector<ExpectedNode> all_expected_nodes(const Scan& scan, const std::vector<ExpectedNode>& from_request,
                                             const std::vector<RunCopy>& runs) {
  const std::vector<KnownRun> known(runs.begin(), runs.end());
  InputSummary summary;
  summary.expect(spelled_as(scan.expected, known));
  for (const std::filesystem::path& file : scan.damaged) summary.expect(silenced_by_damage(file, known));
  const std::vector<ExpectedNode> requested = spelled_as(from_request, known);
  summary.expect(mark_silent_if_no_run(requested, known));
  // The requested nodes are added a second time, so that their reasons override those of the inputs. The call
  // above gave the silent ones a time, and an input with a later time kept its own reason. Without a time, an
  // entry always replaces the reason, and leaves the time as it is.
  summary.expect(requested);
  return summary.expected();
}

/// Fills in the account's numbers of runs and nodes, and its lists of unfinished and unreported nodes.
void count_nodes(const std::vector<RunCopy>& runs, const std::vector<ExpectedNode>& expected,
                 MergeAccount& account) {
  std::unordered_map<std::string, bool> finished;  // For each node with a run, whether any run finished
  for (const RunCopy& run : runs) finished[run.name] |= run.completeness.finished;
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
  // Only one merge at a time may write this output, because each may be adding to it. The output itself
  // cannot be locked, since every merge replaces it.
  const FileLock lock(path_identity(request.output) += ".merge-lock");
  MergeAccount account;
  const auto skip = [&](std::string_view cause) {
    ++account.skipped;
    warn(fmt::format("skipped: {}", cause));
  };
  const std::vector<MergeInput> inputs = find_merge_inputs(request, skip);

  Scan scan = scan_inputs(inputs, skip);
  add_earlier_expected_nodes(scan.expected_by_earlier_output, scan.expected);
  if (scan.copies.empty() && scan.expected.empty() && request.expected.empty()) {
    throw InputError("nothing to merge: found no usable survey or part, and no --expect names the nodes");
  }

  const std::size_t copies_found = scan.copies.size();
  const std::vector<RunCopy> runs = best_copies(std::move(scan.copies));
  const std::vector<ExpectedNode> expected = all_expected_nodes(scan, request.expected, runs);
  account.files = scan.readable_files;
  account.duplicates = copies_found - runs.size();
  count_nodes(runs, expected, account);

  SurveyWriter writer(request.output, request.replace);
  copy_runs(runs, inputs, writer);
  for (const ExpectedNode& node : expected) writer.expect(node);
  writer.commit();
  return account;
}

}  // namespace linksurvey::store
