#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "scenario.hpp"

namespace linksurvey::sim {
namespace {

/// The keys of one kind of fault, in addition to `nodes`, `gpus` and `kind`.
struct FaultKeys {
  std::vector<std::string_view> required;
  std::vector<std::string_view> optional;
};

FaultKeys keys_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::link:
      return {.required = {"link"}};
    case FaultKind::scale:
      return {.required = {"factor"}, .optional = {"tests", "direction", "once"}};
    case FaultKind::uplink:
    case FaultKind::socket_link:
      return {.required = {"factor"}};
    case FaultKind::memory:
      return {.required = {"socket", "factor"}};
    case FaultKind::flapping:
      return {.required = {"factor", "share"}};
    case FaultKind::replays:
      return {.required = {"count"}};
    case FaultKind::busy_host:
      return {.required = {"socket", "count", "factor"}};
    case FaultKind::health:
      return {.required = {"event"}, .optional = {"count"}};
    case FaultKind::hang:
    case FaultKind::crash:
    case FaultKind::error:
      return {.optional = {"test", "once"}};
    default:
      return {};  // The other kinds have no keys of their own.
  }
}

/// Refuses a table that has a key which this kind of fault does not take, or lacks one that it needs.
void check_fault_keys(const Setting& table, FaultKind kind) {
  const FaultKeys keys = keys_of(kind);
  std::vector<std::string_view> allowed{"nodes", "gpus", "kind"};
  for (const std::string_view key : keys.required) allowed.push_back(key);
  for (const std::string_view key : keys.optional) allowed.push_back(key);
  for (const Setting& member : table.members()) {
    if (std::ranges::find(allowed, member.key()) == allowed.end()) {
      member.refuse(fmt::format("a fault of kind '{}' takes no '{}': its keys are {}", name_of(kind),
                                member.key(), fmt::join(allowed, ", ")));
    }
  }
  for (const std::string_view key : keys.required) {
    if (table.find(key) == nullptr) {
      table.refuse(fmt::format("a fault of kind '{}' needs '{}'", name_of(kind), key));
    }
  }
}

/// Reads the name of one value of `Enum`. `what` names the enum in the message for a wrong name.
template <NamedEnum Enum>
Enum read_choice(const Setting& setting, std::string_view what) {
  return setting.parsed([&](const std::string& text) { return parse_enum<Enum>(text, what); });
}

/// Reads which GPUs, tests and direction the fault is limited to.
void read_fault_targets(const Setting& table, Fault& fault) {
  const auto refuse_empty = [](const Setting& list) {
    list.refuse(fmt::format("'{}' is empty: leave it out for the default", list.key()));
  };
  if (const Setting* gpus = table.find("gpus")) {
    fault.gpus = read_positions(*gpus, max_simulated_gpus);
    if (fault.gpus.empty()) refuse_empty(*gpus);
  }
  // A `hang`, `crash` or `error` fault takes the key `test`, and a `scale` fault the key `tests`.
  if (const Setting* test = table.find("test")) fault.tests = {read_choice<TestKind>(*test, "test")};
  if (const Setting* tests = table.find("tests")) {
    for (const Setting* item : tests->one_or_more()) {
      const auto test = read_choice<TestKind>(*item, "test");
      if (!fault.lists(test)) fault.tests.push_back(test);
    }
    if (fault.tests.empty()) refuse_empty(*tests);
  }
  if (const Setting* direction = table.find("direction")) {
    fault.direction = read_choice<Direction>(*direction, "direction");
  }
}

/// Reads the key `once`, which names a marker file, and notes whether that file exists already. If so, the
/// fault has happened before, and `run --simulate` leaves it out. Refuses a path that cannot become a file.
void read_once(const Setting& once, const std::filesystem::path& folder, Fault& fault) {
  fault.once = folder / once.text();
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::absolute(fault.once, error).parent_path();
  if (!std::filesystem::is_directory(parent, error) || std::filesystem::is_directory(fault.once, error)) {
    once.refuse(fmt::format("'once' needs a file in a folder that exists, not '{}'", fault.once.string()));
  }
  fault.happened_before = std::filesystem::exists(fault.once, error);
}

}  // namespace

bool Fault::covers(int gpu) const { return gpus.empty() || std::ranges::binary_search(gpus, gpu); }

bool Fault::lists(TestKind test) const { return std::ranges::find(tests, test) != tests.end(); }

Fault read_fault(const Setting& table, const std::filesystem::path& folder) {
  // Refuse the keys that no fault takes. `check_fault_keys` then refuses those that this kind does not take.
  table.allow_keys({"nodes", "gpus", "kind", "link", "factor", "tests", "test", "direction", "socket",
                    "share", "count", "once", "event"});
  Fault fault;
  fault.kind = read_choice<FaultKind>(table.require("kind"), "kind of fault");
  check_fault_keys(table, fault.kind);
  read_fault_targets(table, fault);
  if (const Setting* link = table.find("link")) fault.link = link->parsed(parse_link);
  if (const Setting* factor = table.find("factor")) fault.factor = factor->number(1e-6, 100);
  if (const Setting* share = table.find("share")) fault.share = share->number(0, 1);
  if (const Setting* socket = table.find("socket")) fault.socket = static_cast<int>(socket->integer(0, 1023));
  if (const Setting* event = table.find("event")) {
    fault.event = read_choice<HealthEvent>(*event, "health event");
    fault.count = 1;  // The default, which the key `count` replaces below
  }
  if (const Setting* count = table.find("count")) fault.count = count->integer(0, 1'000'000'000'000);
  if (const Setting* once = table.find("once")) read_once(*once, folder, fault);
  return fault;
}

void check_fault_fits(const Setting& table, const Fault& fault, const ScenarioNode& node) {
  const NodeGroup& group = *node.group;
  // The positions are sorted, so the last is the highest.
  if (!fault.gpus.empty() && fault.gpus.back() >= group.gpus()) {
    table.require("gpus").refuse(
        fmt::format("{} has no GPU {}: its last is {}", node.name, fault.gpus.back(), group.gpus() - 1));
  }
  // A fault without the key `socket` has socket 0, which every node has.
  if (const int sockets = group.chassis->sockets(); fault.socket >= sockets) {
    table.require("socket").refuse(
        fmt::format("{} has no socket {}: its last is {}", node.name, fault.socket, sockets - 1));
  }
  if (fault.kind == FaultKind::link && group.c2c) {
    table.require("link").refuse(fmt::format("{} has no PCIe link to train: use kind 'scale'", node.name));
  }
  if (fault.kind != FaultKind::swapped_locality) return;
  for (int gpu = 0; gpu < group.gpus(); ++gpu) {
    if (fault.covers(gpu) && group.chassis->layout.gpus[gpu].far_numa.empty()) {
      table.require("kind").refuse(
          fmt::format("the topology of {} shows no far memory for GPU {} to swap with", node.name, gpu));
    }
  }
}

}  // namespace linksurvey::sim
