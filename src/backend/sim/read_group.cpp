#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "linksurvey/support/text.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {
namespace {

constexpr double c2c_bytes_per_second = 450 * gigabyte;
constexpr double copy_share_of_link = 0.85;
constexpr double duplex_share_of_copy = 0.90;
constexpr double kernel_copy_share_of_copy = 0.93;
constexpr int max_pci_bus = 0xff;

/// Reads a rate in GB/s, and returns it in bytes per second.
double read_rate(const Setting& rate) { return rate.number(0.001, 1e6) * gigabyte; }

double rate_or(const Setting& table, std::string_view key, double fallback) {
  const Setting* rate = table.find(key);
  return rate != nullptr ? read_rate(*rate) : fallback;
}

/// Reads [h2d, d2h], or one rate for both. If the key is missing, it returns `share` times `base`.
BothWays rates_or(const Setting& table, std::string_view key, double share, BothWays base) {
  const Setting* rates = table.find(key);
  if (rates == nullptr) return {share * base.h2d, share * base.d2h};
  if (!rates->is_list()) return {read_rate(*rates), read_rate(*rates)};
  if (rates->list().size() != 2) rates->refuse(fmt::format("'{}' needs two rates: [h2d, d2h]", key));
  return {read_rate(rates->list()[0]), read_rate(rates->list()[1])};
}

std::string text_or(const Setting& table, std::string_view key, std::size_t max_bytes,
                    std::string_view fallback) {
  const Setting* text = table.find(key);
  return std::string(text != nullptr ? trimmed(text->text(max_bytes)) : fallback);
}

/// Reads a whole number from 1 to `highest`, or returns `fallback` if the key is missing.
int count_or(const Setting& table, std::string_view key, int highest, int fallback) {
  const Setting* count = table.find(key);
  return count != nullptr ? static_cast<int>(count->integer(1, highest)) : fallback;
}

/// Reads a link, or returns `fallback` if the key is missing. With `allow_c2c`, the text "c2c" is accepted
/// and gives an unknown PcieLink.
PcieLink host_link_or(const Setting& table, std::string_view key, bool allow_c2c, PcieLink fallback) {
  const Setting* link = table.find(key);
  if (link == nullptr) return fallback;
  return allow_c2c && lower_case(trimmed(link->text())) == "c2c" ? PcieLink{} : link->parsed(parse_link);
}

/// Reads the keys `link`, `slot`, `idle_link` and `uplink_link`. The group must already have its chassis.
void read_links(const Setting& table, NodeGroup& group) {
  group.link = host_link_or(table, "link", /*allow_c2c=*/true, PcieLink{5, 16});
  group.c2c = !group.link.known();  // Only the text "c2c" gives an unknown link.
  // `slot` and `idle_link` are read even with C2C, where they are not used, so that a bad value is refused.
  const PcieLink slot = host_link_or(table, "slot", /*allow_c2c=*/group.c2c, group.link);
  const PcieLink idle_link = host_link_or(table, "idle_link", /*allow_c2c=*/group.c2c, PcieLink{});
  if (const Setting* uplink = table.find("uplink_link")) {
    const auto has_switch = [](const GpuSite& site) { return site.links.size() > 1; };
    if (group.c2c || !std::ranges::all_of(group.chassis->layout.gpus, has_switch))
      uplink->refuse("'uplink_link' needs GPUs that copy over PCIe, each behind a switch");
    group.uplink_link = uplink->parsed(parse_link);
  }
  if (group.c2c) return;
  group.slot = slot;
  group.idle_link = idle_link;
}

/// Returns the rate of an uplink for a table without the key `uplink`. That is one GPU's copy rate in its
/// faster direction. With `uplink_link`, it is 85% of that link's rate, or the copy rate if that lies between
/// 85% and 100% of the link's rate.
double default_uplink_rate(const NodeGroup& group) {
  const double copy = std::max(group.copy.h2d, group.copy.d2h);
  if (!group.uplink_link.known()) return copy;
  const double link = link_bytes_per_second(group.uplink_link);
  const double usual = copy_share_of_link * link;
  const bool copy_fits_link = copy <= link;
  return copy_fits_link ? std::max(usual, copy) : usual;
}

/// Reads the key `nic` or `drive`, as `kind` says. If it is missing, the rate is 0 and such devices make no
/// load.
double read_neighbour_rate(const Setting& table, Variant kind, const NodeGroup& group) {
  const Setting* rate = table.find(name_of(kind));
  if (rate == nullptr) return 0;
  if (std::ranges::count(group.chassis->layout.neighbours, kind, &Neighbour::kind) == 0)
    rate->refuse(fmt::format("the topology has no {} under a GPU's root port",
                             kind == Variant::nic ? "NIC" : "drive"));
  return read_rate(*rate);
}

/// Reads the rates of a healthy node. Their defaults follow from the links, so call `read_links` first.
void read_rates(const Setting& table, NodeGroup& group) {
  const double link_rate =
      group.c2c ? c2c_bytes_per_second : link_bytes_per_second(weaker_link(group.link, group.slot));
  group.copy = rates_or(table, "copy", copy_share_of_link, {.h2d = link_rate, .d2h = link_rate});
  group.duplex = rates_or(table, "duplex", duplex_share_of_copy, group.copy);
  group.kernel_copy = rates_or(table, "kernel_copy", kernel_copy_share_of_copy, group.copy);
  if (const Setting* far = table.find("far")) group.far = far->number(0.001, 10);
  group.uplink = rate_or(table, "uplink", default_uplink_rate(group));
  group.nic = read_neighbour_rate(table, Variant::nic, group);
  group.drive = read_neighbour_rate(table, Variant::drive, group);
  group.socket_link = rate_or(table, "socket_link", no_limit);
  group.memory = rate_or(table, "memory", no_limit);
}

/// Reads the names and versions that the nodes report.
void read_identity(const Setting& table, NodeGroup& group) {
  const Layout& layout = group.chassis->layout;
  // The default model includes the link, so that GPUs with different links are not taken for peers.
  const std::string default_model =
      fmt::format("Simulated {} GPU", group.c2c ? "C2C" : link_name(group.link));
  group.partition = text_or(table, "partition", max_name_bytes, "simulated");
  group.system = text_or(table, "system", /*max_bytes=*/128, layout.system);
  group.model = text_or(table, "model", /*max_bytes=*/96, default_model);
  group.driver = text_or(table, "driver", /*max_bytes=*/32, "simulated");
  group.bios = text_or(table, "bios", /*max_bytes=*/128, layout.bios.empty() ? "simulated" : layout.bios);
}

void read_host_settings(const Setting& table, NodeGroup& group) {
  group.governor = text_or(table, "governor", /*max_bytes=*/48, "performance");
  group.aspm = text_or(table, "aspm", /*max_bytes=*/16, "default");
  group.huge_pages = text_or(table, "huge_pages", /*max_bytes=*/16, "always");
  if (const Setting* mode = table.find("numa_balancing"))
    group.numa_balancing = static_cast<int>(mode->integer(0, 3));
  group.dimms = count_or(table, "dimms", /*highest=*/1024, group.dimms);
  if (const Setting* boot = table.find("boot")) group.boot = static_cast<int>(boot->integer(0, 1'000'000));
}

/// Reads which GPUs share an uplink that the topology does not show, such as [[0, 1], [2, 3]].
std::vector<std::vector<int>> read_hidden_uplinks(const Setting& setting, int gpus) {
  std::vector<std::vector<int>> uplinks;
  std::set<int> seen;
  for (const Setting& uplink : setting.list()) {
    if (!uplink.is_list()) uplink.refuse("'hidden_uplinks' needs lists of GPUs, like [[0, 1], [2, 3]]");
    uplinks.push_back(read_positions(uplink, gpus));
    for (const int gpu : uplinks.back()) {
      const bool is_new = seen.insert(gpu).second;
      if (!is_new) uplink.refuse(fmt::format("GPU {} is under two hidden uplinks", gpu));
    }
  }
  return uplinks;
}

/// Parses a GPU position that is less than `gpus`. Only the plain form counts: "2", but not "02" or "+2".
std::optional<int> position_named(std::string_view digits, int gpus) {
  for (int position = 0; position < gpus; ++position) {
    if (trimmed(digits) == std::to_string(position)) return position;
  }
  return std::nullopt;
}

/// Parses "gpu007:2" as the card that started in position 2 of the node gpu007.
CardHome parse_card_home(std::string_view text) {
  const std::vector<std::string> pieces = split(text, ":");
  const auto position = pieces.size() == 2 ? position_named(pieces[1], max_simulated_gpus) : std::nullopt;
  if (!position) {
    throw InputError(fmt::format("'{}' is not a card: write NODE:POSITION, like gpu007:2 or spare:0", text));
  }
  return {pieces[0], *position};
}

/// Reads a table such as { 2 = "gpu007:5" }, which says that position 2 holds the card of GPU 5 of gpu007.
std::map<int, CardHome> read_cards(const Setting& setting, int gpus) {
  std::map<int, CardHome> cards;
  for (const Setting& card : setting.members()) {
    const std::optional<int> position = position_named(card.key(), gpus);
    if (!position) {
      card.refuse(
          fmt::format("the keys of 'cards' are positions from 0 to {}, not '{}'", gpus - 1, card.key()));
    }
    cards[*position] = card.parsed(parse_card_home);
  }
  return cards;
}

}  // namespace

/// Returns the chassis that the keys `sockets`, `gpus` and so on describe. Equal shapes share one chassis.
std::shared_ptr<const Chassis> GroupReader::shaped_chassis(const Setting& table) {
  Shape shape;
  shape.sockets = count_or(table, "sockets", max_simulated_sockets, shape.sockets);
  shape.gpus = count_or(table, "gpus", max_simulated_gpus, shape.gpus);
  shape.gpus_per_uplink = count_or(table, "gpus_per_uplink", max_gpus_per_uplink, shape.gpus_per_uplink);
  shape.numa_per_socket = count_or(table, "numa_per_socket", max_numa_per_socket, shape.numa_per_socket);
  shape.nic = table.find("nic") != nullptr;
  shape.drive = table.find("drive") != nullptr;
  shape.uplink_link = table.find("uplink_link") != nullptr;
  const bool has_too_many_buses = last_bus_of(shape) > max_pci_bus;
  // The NIC and the drive take ports of the switch too, so they count towards the limit for its GPUs.
  const bool has_too_many_ports = devices_on_switch(shape) > max_gpus_per_uplink;
  if (has_too_many_buses || has_too_many_ports)
    table.refuse("this shape has more devices than its PCI buses can hold: use fewer GPUs");
  auto& chassis = shapes_[shape];
  if (!chassis) chassis = std::make_shared<const Chassis>(chassis_of_shape(shape));
  return chassis;
}

/// Returns the chassis of the hwloc XML file that `topology` names. Each file is loaded only once.
std::shared_ptr<const Chassis> GroupReader::topology_chassis(const Setting& table, const Setting& topology) {
  for (const std::string_view key : {"sockets", "numa_per_socket", "gpus", "gpus_per_uplink"}) {
    if (const Setting* shape = table.find(key)) {
      shape->refuse(
          fmt::format("'{}' cannot be combined with 'topology', which already gives the shape", key));
    }
  }
  return topology.parsed([&](const std::string& name) {
    const std::filesystem::path path = folder_ / name;
    std::error_code error;
    const std::filesystem::path identity = std::filesystem::canonical(path, error);
    if (error || !std::filesystem::is_regular_file(identity, error)) {
      throw InputError(
          fmt::format("cannot read {}: {}", path.string(), error ? error.message() : "not a file"));
    }
    auto& chassis = topology_files_[identity];
    if (!chassis) chassis = std::make_shared<const Chassis>(chassis_of_topology_file(path));
    return chassis;
  });
}

NodeGroup GroupReader::read(const Setting& table) {
  table.allow_keys({"names",
                    "partition",
                    "system",
                    "model",
                    "sockets",
                    "gpus",
                    "gpus_per_uplink",
                    "topology",
                    "link",
                    "slot",
                    "idle_link",
                    "copy",
                    "duplex",
                    "kernel_copy",
                    "far",
                    "uplink",
                    "socket_link",
                    "memory",
                    "hidden_uplinks",
                    "copy_engines",
                    "mig",
                    "driver",
                    "bios",
                    "cards",
                    "numa_per_socket",
                    "governor",
                    "aspm",
                    "huge_pages",
                    "numa_balancing",
                    "dimms",
                    "boot",
                    "uplink_link",
                    "nic",
                    "drive"});
  NodeGroup group;
  const Setting* topology = table.find("topology");
  group.chassis = topology != nullptr ? topology_chassis(table, *topology) : shaped_chassis(table);
  read_links(table, group);
  read_rates(table, group);
  read_identity(table, group);
  read_host_settings(table, group);
  group.copy_engines = count_or(table, "copy_engines", /*highest=*/64, group.copy_engines);
  if (const Setting* mig = table.find("mig")) group.mig = read_positions(*mig, group.gpus());
  if (const Setting* cards = table.find("cards")) group.cards = read_cards(*cards, group.gpus());
  if (const Setting* hidden = table.find("hidden_uplinks")) {
    group.hidden_uplinks = read_hidden_uplinks(*hidden, group.gpus());
  }
  return group;
}

}  // namespace linksurvey::sim
