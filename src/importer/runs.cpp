// Joins the calls of one node into runs, and stores them as this program's own runs are stored.

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <numeric>
#include <optional>
#include <set>

#include "call_fields.hpp"
#include "counterparts.hpp"
#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/model/metric.hpp"

namespace linksurvey::importer {
namespace {

/// The place of one rate: a test, and an index into the node's list of GPUs. That list is in the order of the
/// logs, so the index need not be the GPU's stored position, which is in PCI order.
using Cell = std::pair<const Counterpart*, std::size_t>;

struct LoggedRate {
  double bytes_per_second = unknown_quantity;
  int gpus_in_call = 0;
};

/// Calls that together make one run. No two of them measured the same test on the same GPU.
struct Run {
  std::vector<const Call*> calls;
  std::map<Cell, LoggedRate> cell_rates;
  std::set<const Counterpart*> tests;
};

/// Whether each of the call's GPUs has a PCI address of its own, by which it can be found in other calls.
bool has_addresses(const Call& call) {
  std::set<std::string_view> addresses;
  for (const LoggedGpu& gpu : call.gpus) addresses.insert(gpu.pci);
  // MIG instances of one card have the same address.
  return !call.gpus.empty() && !addresses.contains("") && addresses.size() == call.gpus.size();
}

/// Returns the node's GPUs. A call may have been limited to some of them, so the list starts with the GPUs of
/// the call that saw the most. Further GPUs from other calls are added if PCI addresses show them to be new.
/// `calls` must not be empty.
std::vector<LoggedGpu> gpus_of(const std::vector<Call>& calls) {
  // Of calls with equally many GPUs, one that gives their addresses is best, and then one that lists them.
  const auto fullness = [](const Call& call) {
    return std::tuple(call.gpu_count(), has_addresses(call), call.gpus.size());
  };
  const Call& fullest = *std::ranges::max_element(calls, {}, fullness);
  std::vector<LoggedGpu> gpus = fullest.gpus;
  gpus.resize(fullest.gpu_count());  // A log without a list of devices shows only how many there are.
  // Without addresses, a further GPU cannot be told from one that is already in the list.
  if (!has_addresses(fullest)) return gpus;
  for (const Call& call : calls) {
    if (!has_addresses(call)) continue;
    for (const LoggedGpu& gpu : call.gpus) {
      if (gpus.size() < max_log_gpus && std::ranges::count(gpus, gpu.pci, &LoggedGpu::pci) == 0)
        gpus.push_back(gpu);
    }
  }
  return gpus;
}

/// The numbers from 0 to `count` - 1.
std::vector<std::size_t> indexes_below(std::size_t count) {
  std::vector<std::size_t> indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

/// Returns the index in `gpus`, the node's list, of each of the call's GPUs. They are matched by address. If
/// that fails and the call saw as many GPUs as the node has, they are matched by their order. Otherwise the
/// result is nothing.
std::optional<std::vector<std::size_t>> gpu_indexes_of(const Call& call, const std::vector<LoggedGpu>& gpus) {
  if (has_addresses(call)) {
    std::vector<std::size_t> indexes;
    for (const LoggedGpu& gpu : call.gpus) {
      const auto found = std::ranges::find(gpus, gpu.pci, &LoggedGpu::pci);
      if (found != gpus.end()) indexes.push_back(found - gpus.begin());
    }
    if (indexes.size() == call.gpus.size()) return indexes;
  }
  if (call.gpu_count() != gpus.size()) return std::nullopt;
  return indexes_below(gpus.size());
}

/// Returns the call's reason for the user. If the log is unreadable or shows nothing, the fault is in the log
/// and not in the node. The file and any line number are then added, as in "its log in n1.txt:12 gives no
/// result: ...".
std::string reason_of(const Call& call) {
  if (call.outcome != Outcome::unreadable && call.outcome != Outcome::nothing) return call.reason;
  const std::string file = std::filesystem::path(call.file).filename().string();
  const std::string place = call.line > 0 ? fmt::format("{}:{}", file, call.line) : file;
  return fmt::format("its log in {} gives no result: {}", place, call.reason);
}

/// The calls of one node, sorted into runs.
class NodeRuns {
 public:
  explicit NodeRuns(const std::vector<Call>& calls) : calls_(calls), gpus_(gpus_of(calls)) {
    for (const Call& call : calls) add_to_run(call);
    settle_failure();
  }

  const std::vector<Run>& runs() const { return runs_; }

  /// The run as it is stored: the node's record, its GPUs in PCI order, and a row for each of their rates.
  NodeResult stored_form_of(const Run& run, NodeRecord identity, const std::string& default_model) const {
    NodeResult result{.node = std::move(identity)};
    describe(run, result.node);
    for (const std::size_t gpu_index : indexes_in_pci_order()) {
      const LoggedGpu& logged = gpus_[gpu_index];
      const auto gpu = static_cast<GpuPosition>(result.gpus.size());
      // A GPU without an address gets a made-up one, such as "device 3". Otherwise all such GPUs would have
      // the same address, and would count as one card.
      result.gpus.push_back({.gpu = gpu,
                             .pci = logged.pci.empty() ? fmt::format("device {}", gpu_index) : logged.pci,
                             .model = logged.model.empty() ? default_model : logged.model});
      for (const MetricKey& key : all_metrics()) {
        if (gets_rows(run, key)) add_rows(run, key, gpu, gpu_index, result.measurements);
      }
    }
    return result;
  }

 private:
  std::vector<std::size_t> indexes_in_pci_order() const {
    std::vector<std::size_t> indexes = indexes_below(gpus_.size());
    std::ranges::stable_sort(indexes, pci_before,
                             [&](std::size_t gpu_index) -> std::string_view { return gpus_[gpu_index].pci; });
    return indexes;
  }

  /// Returns the call's rates by cell. If the log does not show which GPUs they belong to, it returns none,
  /// and records that in `failure_`.
  std::map<Cell, LoggedRate> rates_by_cell(const Call& call) {
    if (call.rates.empty()) return {};
    const std::optional<std::vector<std::size_t>> indexes = gpu_indexes_of(call, gpus_);
    if (!indexes) {
      set_outcome(failure_, Outcome::unreadable,
                  fmt::format("one call saw {} of its {} GPUs, and the log does not say which",
                              call.gpu_count(), gpus_.size()));
      return {};
    }
    std::map<Cell, LoggedRate> cell_rates;
    for (const auto& [name, rates] : call.rates) {
      const Counterpart* test = counterpart_of(name);
      // With a single GPU, a test of all GPUs together only repeats the test of that GPU alone.
      if (test->scope == Scope::node && rates.size() == 1) continue;
      for (std::size_t ordinal = 0; ordinal < rates.size(); ++ordinal)
        cell_rates[{test, (*indexes)[ordinal]}] = {.bytes_per_second = rates[ordinal],
                                                   .gpus_in_call = static_cast<int>(rates.size())};
    }
    return cell_rates;
  }

  /// Puts the call into the earliest run that comes after every run with a rate for one of the same tests and
  /// GPUs. It starts a new run if there is none. So the calls "upload, download, upload, download" make two
  /// runs, and so do "upload, upload, download, download". A call without rates goes into the first run.
  void add_to_run(const Call& call) {
    std::map<Cell, LoggedRate> cell_rates = rates_by_cell(call);
    std::size_t index = 0;
    for (const auto& [cell, rate] : cell_rates) index = std::max(index, next_run_of_cell_[cell]);
    if (index == runs_.size()) runs_.emplace_back();
    Run& run = runs_[index];
    run.calls.push_back(&call);
    for (const auto& [cell, rate] : cell_rates) {
      next_run_of_cell_[cell] = index + 1;
      run.tests.insert(cell.first);
    }
    run.cell_rates.merge(cell_rates);
  }

  /// Sets `failure_`, which every run of the node reports, from the call with the worst outcome.
  ///
  /// If the node has rates, a call that was merely cut off or shows nothing is not such a failure. Any worse
  /// outcome is, even if other calls were good: logs have no time, so a good call cannot be known to have
  /// come after it. A node without any rate always gets a failure.
  void settle_failure() {
    const Call& worst = *std::ranges::max_element(calls_, {}, &Call::outcome);
    const bool has_rates = !next_run_of_cell_.empty();  // It has an entry for every cell of every run.
    // This selects every outcome except `complete`, `nothing` and `cut_off`.
    const bool is_worse_than_cut_off = worst.outcome > Outcome::cut_off;
    if (is_worse_than_cut_off || (!has_rates && worst.outcome != Outcome::complete)) {
      set_outcome(failure_, worst.outcome, reason_of(worst));
      failure_.start_error = worst.start_error;
    }
    // This is the mildest failure, so it takes effect only if none has been set so far.
    if (!has_rates) set_outcome(failure_, Outcome::nothing, "its log has no rate of a GPU alone");
    if (worst.outcome == Outcome::reported) add_detail_to_launcher_report(has_rates);
  }

  /// Appends a second reason to `failure_`, because a launcher reports only the exit status. It is the reason
  /// of the first call that ended early. If the node has no rates, it may also come from a call that shows
  /// nothing.
  void add_detail_to_launcher_report(bool has_rates) {
    const auto detailed = std::ranges::find_if(calls_, [&](const Call& call) {
      return call.outcome == Outcome::cut_off || call.outcome == Outcome::only_header ||
             (call.outcome == Outcome::nothing && !has_rates);
    });
    if (detailed != calls_.end()) failure_.reason += "; " + detailed->reason;
  }

  /// Fills the node's record for one run: the versions, the tests, the fixed values of an imported run, and
  /// why the run did not finish, if so. Each version is taken from the first call that printed it. The reason
  /// is that of `failure_`, or else that of the run's first call that was cut off.
  void describe(const Run& run, NodeRecord& node) const {
    std::string version;
    node.reason = failure_.reason;
    for (const Call* call : run.calls) {
      if (version.empty()) version = call->version;
      if (node.driver_version.empty()) node.driver_version = call->driver;
      if (node.cuda_version.empty()) node.cuda_version = call->cuda;
      if (node.reason.empty() && call->outcome == Outcome::cut_off) node.reason = call->reason;
    }
    node.system = imported_system;
    node.label = version.empty() ? "nvbandwidth" : "nvbandwidth " + version;
    // A log does not say when it was made. A run without a time counts as the node's earliest, so it never
    // overrules a run that linksurvey measured.
    node.started_unix_seconds = unknown_quantity;
    node.ending = node.reason.empty() ? Ending::finished : Ending::cut_off;
    node.cuda_start_error = failure_.start_error;
    node.profile = Profile::quick;
    node.placements = name_of(Placement::near);
    std::set<TestKind> tests;
    for (const Counterpart* test : run.tests) tests.insert(test->test);
    for (const TestKind test : tests) {
      if (!node.tests.empty()) node.tests += ',';
      node.tests += name_of(test);
    }
  }

  /// Whether the stored run gets rows for this metric. nvbandwidth measures only near memory, with one GPU
  /// alone or with several together. The metric gets rows if the run has its kind of test, such as `copy`, in
  /// any scope or direction. So some of the rows may have no rate.
  bool gets_rows(const Run& run, const MetricKey& key) const {
    if (key.placement != Placement::near) return false;
    const bool is_measurable_scope =
        key.scope == Scope::solo || (key.scope == Scope::node && gpus_.size() > 1);
    return is_measurable_scope &&
           std::ranges::any_of(run.tests, [&](const Counterpart* test) { return test->test == key.test; });
  }

  /// The run's test that measures this metric in this direction, or null if the run lacks it.
  static const Counterpart* logged_test(const Run& run, const MetricKey& key, Direction direction) {
    const auto found = std::ranges::find_if(run.tests, [&](const Counterpart* test) {
      return test->test == key.test && test->scope == key.scope && test->direction == direction &&
             test->variant == key.variant;
    });
    return found == run.tests.end() ? nullptr : *found;
  }

  /// Adds one GPU's rows for one metric, one row for each direction. `gpu` is the GPU's stored position, and
  /// `gpu_index` is its place in `gpus_`. A row without a rate is `not_applicable` if the run lacks the test,
  /// or if only another run has the test for this GPU. Any other row without a rate is `unavailable`, which
  /// counts as a missing result.
  void add_rows(const Run& run, const MetricKey& key, GpuPosition gpu, std::size_t gpu_index,
                std::vector<Measurement>& rows) const {
    for (const Direction direction : row_directions(key)) {
      Measurement row{gpu, key.test, key.variant, key.scope, key.placement, direction};
      const Counterpart* test = logged_test(run, key, direction);
      const Cell cell{test, gpu_index};
      const auto found = run.cell_rates.find(cell);
      const bool was_tried = found != run.cell_rates.end();
      const LoggedRate logged =
          was_tried ? found->second : LoggedRate{.gpus_in_call = static_cast<int>(gpus_.size())};
      row.bytes_per_second = logged.bytes_per_second;
      row.concurrent_gpus = key.scope == Scope::node ? logged.gpus_in_call : 1;
      const bool is_only_in_other_runs = !was_tried && next_run_of_cell_.contains(cell);
      if (test == nullptr) {
        row.cause = Cause::not_applicable;
        row.reason = "nvbandwidth's log lacks the test";
      } else if (is_only_in_other_runs) {
        row.cause = Cause::not_applicable;
        row.reason = "nvbandwidth measured this GPU only in another run";
      } else if (std::isnan(row.bytes_per_second)) {
        row.cause = Cause::unavailable;
        row.reason = "nvbandwidth gave no rate for this GPU";
      }
      row.status = status_of(row.cause);
      rows.push_back(std::move(row));
    }
  }

  const std::vector<Call>& calls_;
  std::vector<LoggedGpu> gpus_;
  std::vector<Run> runs_;
  std::map<Cell, std::size_t> next_run_of_cell_;  ///< For each cell, the index after the last run that has it
  Call failure_;                                  ///< Only its outcome, reason and start error are used.
};

}  // namespace

void make_runs(const LoggedNode& node, const NodeRecord& identity, const std::string& model,
               const std::function<void(const NodeResult&)>& take) {
  std::string default_model = model.empty() ? std::string(unnamed_gpu_model) : model;
  if (model.empty() && !identity.partition.empty()) default_model += " in partition " + identity.partition;

  const NodeRuns joined(node.calls);
  NodeRecord record = identity;
  record.name = node.name;
  for (int number = 1; const Run& run : joined.runs()) {
    record.run = fmt::format("{}-{:04}", identity.job, number++);
    take(joined.stored_form_of(run, record, default_model));
  }
}

}  // namespace linksurvey::importer
