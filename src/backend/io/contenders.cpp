#include "linksurvey/backend/io/contenders.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <future>
#include <map>
#include <set>
#include <thread>

#include "helper.hpp"
#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/support/clock.hpp"
#include "scratch_drives.hpp"
#include "source.hpp"

namespace linksurvey::io {
namespace {

using measure::Load;
using measure::LoadWaiter;
using measure::Maker;
using measure::Outcome;
using measure::Round;

constexpr std::chrono::seconds folder_deadline{2};
/// While the command starts its load, this is how often the leader asks whether it has exited.
constexpr double command_poll_seconds = 0.05;
/// A helper that gets this window reports at once, because the window closed at time 0.
constexpr Window window_in_the_past{};

/// Returns the device number of a folder's file system. Throws if the path is no folder, or if no answer
/// comes within `folder_deadline`. Another thread asks, because a dead mount never answers.
dev_t file_system_of(const std::string& folder) {
  std::packaged_task<dev_t()> look_up([folder] {
    struct stat status {};
    if (stat(folder.c_str(), &status) != 0) throw_system_error("cannot use " + folder);
    if (!S_ISDIR(status.st_mode)) throw_system_error("cannot use " + folder, ENOTDIR);
    return status.st_dev;
  });
  std::future<dev_t> answer = look_up.get_future();
  std::thread(std::move(look_up)).detach();
  if (answer.wait_for(folder_deadline) != std::future_status::ready)
    throw std::runtime_error(fmt::format("{} gave no answer within {} s", folder, folder_deadline.count()));
  return answer.get();
}

/// The round's loads that a NIC, a drive or the user's command makes.
std::vector<Load> contenders_in(const Round& round) {
  std::vector<Load> loads = round.loads;
  std::erase_if(loads, [](const Load& load) { return load.maker == Maker::gpu; });
  return loads;
}

/// Identifies the helper process that makes a load, by the load's maker and, for a NIC, its PCI address. So
/// each NIC has a helper of its own. All drives share one helper, because they hold one scratch file.
using HelperKey = std::pair<Maker, std::string>;
HelperKey key_of(const Load& load) { return {load.maker, load.maker == Maker::nic ? load.pci : ""}; }

std::set<HelperKey> keys_of(const std::vector<Load>& loads) {
  std::set<HelperKey> keys;
  for (const Load& load : loads) keys.insert(key_of(load));
  return keys;
}

class LocalContenders final : public measure::Contenders {
 public:
  /// Finds the drives behind the scratch folder, if there is one. A failure is kept for `scratch_problem`.
  LocalContenders(measure::Settings settings, const hardware::Topology& topology, std::filesystem::path root)
      : settings_(std::move(settings)), topology_(topology), root_(std::move(root)) {
    if (settings_.scratch_folder.empty()) return;
    try {
      drives_ = ScratchDrives(hardware::disks_behind(file_system_of(settings_.scratch_folder), root_));
    } catch (const std::runtime_error& error) {
      scratch_problem_ = error.what();
    }
  }

  void describe(std::vector<Neighbour>& neighbours) override {
    for (Neighbour& neighbour : neighbours) {
      if (neighbour.kind() == Variant::none) continue;  // It is neither a NIC nor a drive.
      hardware::describe_neighbour(neighbour, root_);
      // A NIC can be loaded if it has an active RDMA port, and a drive if the scratch folder lies on it.
      neighbour.loadable = neighbour.kind() == Variant::nic
                               ? hardware::active_rdma_port(neighbour.pci, root_).has_value()
                               : drives_.includes(neighbour.pci);
    }
  }

  std::string scratch_problem() const override { return scratch_problem_; }

  /// Starts the helpers that are still missing, and waits until each has opened its device or failed. If the
  /// round has a window, it then begins the loads of those that have not failed, and waits until they are
  /// under way.
  std::vector<Outcome> prepare(const Round& round, const LoadWaiter& waiter) override {
    end_loads_of_cancelled_round(waiter);
    const std::vector<Load> loads = contenders_in(round);
    for (const Load& load : loads) {
      if (helpers_.contains(key_of(load))) continue;
      Helper& helper = helpers_.emplace(key_of(load), start_helper(load)).first->second;
      if (load.maker == Maker::command) let_command_start(helper, waiter);
    }
    std::vector<Outcome> opened = await_helpers(loads, waiter);
    if (round.window_seconds == 0) return opened;  // A round without a window needs no load.

    for (const HelperKey& key : keys_of(loads)) {
      const Maker maker = key.first;
      if (maker == Maker::drive) drives_.read_counters_before();
      helpers_.at(key).begin_load();
    }
    return await_helpers(loads, waiter);
  }

  /// Tells the helpers of the NICs and drives when the window is. `prepare` has already begun their loads.
  /// The command's helper needs no window, and is asked only in `finish`.
  void start(const Round& round, double opens_at) override {
    for (const HelperKey& key : keys_of(contenders_in(round))) {
      const Maker maker = key.first;
      if (maker != Maker::command) helpers_.at(key).end_load_after({opens_at, round.window_seconds});
    }
  }

  /// Waits for each contender's report on the window, and returns one outcome for each. All drives share one
  /// report, so each drive gets only its share of the reads in it.
  std::vector<Outcome> finish(const Round& round, const LoadWaiter& waiter) override {
    std::vector<Outcome> outcomes;
    for (const Load& load : contenders_in(round)) {
      Helper& helper = helpers_.at(key_of(load));
      // The command's helper only checks that the command still runs. So it is asked now, after the window.
      if (load.maker == Maker::command) helper.end_load_after(window_in_the_past);
      const Report& report = helper.await_report(waiter);
      if (!report.problem.empty()) {
        outcomes.push_back({Cause::no_load, report.problem});
      } else if (load.maker == Maker::drive) {
        drives_.read_counters_after();
        outcomes.push_back(drives_.share_of(load.pci, report.timelines));
      } else {
        outcomes.push_back({.timelines = report.timelines});
      }
    }
    return outcomes;
  }

  void release(const LoadWaiter& waiter) override {
    // All helpers are dismissed before any is awaited, so that they clean up at the same time.
    for (auto& [key, helper] : helpers_) helper.dismiss();
    for (auto& [key, helper] : helpers_) helper.await_end(waiter);
    helpers_.clear();
  }

 private:
  /// Ends the loads that began and never got a window. That happens if one load of a round cannot be
  /// prepared, because the round is then cancelled while its other loads are running.
  void end_loads_of_cancelled_round(const LoadWaiter& waiter) {
    for (auto& [key, helper] : helpers_) {
      if (!helper.is_loading()) continue;
      helper.end_load_after(window_in_the_past);
      helper.await_report(waiter);
    }
  }

  /// Waits for the answer of each load's helper, and returns one outcome for each load.
  std::vector<Outcome> await_helpers(const std::vector<Load>& loads, const LoadWaiter& waiter) {
    std::vector<Outcome> outcomes;
    for (const Load& load : loads) {
      const std::string& problem = helpers_.at(key_of(load)).await_report(waiter).problem;
      outcomes.push_back({problem.empty() ? Cause::none : Cause::no_load, problem});
    }
    return outcomes;
  }

  /// Starts the helper process for a load, without waiting for its answer. If that fails, it returns a Helper
  /// that has no process, and only reports the reason.
  Helper start_helper(const Load& load) const {
    try {
      if (load.maker == Maker::command)
        return Helper(Assignment{.maker = load.maker, .target = settings_.beside_command});
      if (load.maker == Maker::drive) {
        return start_near(
            load, {.maker = load.maker, .target = settings_.scratch_folder, .readers = drives_.readers()},
            drives_.readers() * reader_memory_bytes);
      }
      // The load is a NIC's.
      const std::optional<hardware::RdmaPort> port = hardware::active_rdma_port(load.pci, root_);
      if (!port) return Helper(fmt::format("the NIC at {} no longer has an active port", load.pci));
      return start_near(load, {.maker = load.maker, .target = port->device, .port = port->number},
                        nic_memory_bytes);
    } catch (const std::runtime_error& error) {
      return Helper(error.what());
    }
  }

  /// Starts a helper that is bound to the load's NUMA nodes, and that will allocate `memory_bytes` there. A
  /// short-lived thread binds itself and starts the helper, which inherits the binding. So the helper need
  /// not read the topology, and the leader keeps its own binding.
  Helper start_near(const Load& load, const Assignment& assignment, std::size_t memory_bytes) const {
    const auto bind_and_start = [&] {
      topology_.bind_thread_to_numa(load.cpu_numa);
      // While `policy` exists, this thread and the process that it starts take their memory from that NUMA
      // node.
      const hardware::MemoryPolicy policy(topology_, load.memory_numa, memory_bytes);
      return Helper(assignment);
    };
    return std::async(std::launch::async, bind_and_start).get();
  }

  /// Waits for the time of --beside-wait, so that the user's command can bring its load up. Returns early if
  /// the helper reports a problem, such as that the command has exited.
  void let_command_start(Helper& helper, const LoadWaiter& waiter) const {
    // The first report says that the command has started, and --beside-wait counts from then.
    helper.await_report(waiter);
    const double ready_at = monotonic_seconds() + settings_.beside_wait_seconds;
    while (true) {
      // Get the answer to the last `begin_load` below. On the first pass, this is the first report again.
      const bool has_problem = !helper.await_report(waiter).problem.empty();
      if (has_problem || monotonic_seconds() >= ready_at) return;
      waiter.wait(command_poll_seconds);
      helper.begin_load();  // For a command, this only asks whether it is still running.
    }
  }

  measure::Settings settings_;
  const hardware::Topology& topology_;
  std::filesystem::path root_;
  ScratchDrives drives_;
  std::string scratch_problem_;
  std::map<HelperKey, Helper> helpers_;
};

}  // namespace

std::unique_ptr<measure::Contenders> local_contenders(const measure::Settings& settings,
                                                      const hardware::Topology& topology,
                                                      const std::filesystem::path& root) {
  return std::make_unique<LocalContenders>(settings, topology, root);
}

}  // namespace linksurvey::io
