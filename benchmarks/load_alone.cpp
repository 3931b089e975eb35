// Runs the survey's NIC or drive load for one window with no GPU, so that other tools can check it.
//
//     load_alone SECONDS nic PCI...
//     load_alone SECONDS drive FOLDER [PCI...]
//
// For each address, or for the folder as a whole, it prints one line of JSON. `bytes` counts all that the
// load moved, and `gb_per_s` is its rate within the window.

#include <fmt/format.h>

#include "linksurvey/backend/io/contenders.hpp"
#include "linksurvey/measure/reducer.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/units.hpp"

namespace {

using namespace linksurvey;

constexpr double allowed_seconds = 300;

void require_success(const std::vector<measure::Outcome>& outcomes) {
  for (const measure::Outcome& outcome : outcomes) {
    if (outcome.cause != Cause::none) throw std::runtime_error(outcome.reason);
  }
}

void print_outcome(const measure::Load& load, const measure::Outcome& outcome, double seconds) {
  double bytes = 0;
  for (const measure::Timeline& timeline : outcome.timelines)
    bytes += timeline.unit_bytes * timeline.ends.size();
  const Sample window = measure::cut_samples(outcome.timelines, Direction::none, {0, seconds}, 1).front();
  fmt::print("{{\"pci\": \"{}\", \"bytes\": {:.0f}, \"gb_per_s\": {:.4f}}}\n", load.pci, bytes,
             window.bytes / window.seconds / gigabyte);
}

void run_load(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || (arguments[1] != "nic" && arguments[1] != "drive"))
    throw std::runtime_error(
        "usage: load_alone SECONDS nic PCI... | load_alone SECONDS drive FOLDER [PCI...]");
  const measure::Maker maker = arguments[1] == "nic" ? measure::Maker::nic : measure::Maker::drive;
  measure::Settings settings;
  std::vector<std::string> addresses(arguments.begin() + 2, arguments.end());
  if (maker == measure::Maker::drive) {
    settings.scratch_folder = addresses.front();
    addresses.erase(addresses.begin());
    if (addresses.empty()) addresses.emplace_back();
  }

  const auto topology = hardware::Topology::of_this_machine();
  const NumaId numa{topology.layout().numa_nodes.front().os_index};
  measure::Round round{.window_seconds = parse_seconds(arguments[0])};
  for (const std::string& pci : addresses)
    round.loads.push_back({.pci = pci, .memory_numa = numa, .cpu_numa = numa, .maker = maker});

  const auto contenders = io::local_contenders(settings, topology);
  const measure::LoadWaiter waiter{allowed_seconds, [](double /*seconds*/) { sleep_seconds(0.01); }};
  require_success(contenders->prepare(round, waiter));
  contenders->start(round, monotonic_seconds());
  const std::vector<measure::Outcome> outcomes = contenders->finish(round, waiter);
  contenders->release(waiter);
  require_success(outcomes);
  for (std::size_t index = 0; index < outcomes.size(); ++index)
    print_outcome(round.loads[index], outcomes[index], round.window_seconds);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    io::serve_if_helper(argv[0]);
    run_load({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "load_alone: {}\n", error.what());
    return 1;
  }
}
