#include "process_watch.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace linksurvey::hardware {
namespace {

constexpr std::string_view mps_server_name = "nvidia-cuda-mps-server";

/// Whether the process is the MPS server or part of a desktop. Those hold a GPU open without being its users.
bool is_service(const GpuProcess& process) {
  constexpr auto services = std::to_array<std::string_view>(
      {mps_server_name, "X", "Xorg", "Xorg.bin", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon",
       "mutter", "kwin_x11", "kwin_wayland", "weston", "sway"});
  return std::ranges::count(services, process.name) > 0;
}

bool is_this_process(const GpuProcess& process) { return process.pid == static_cast<unsigned>(getpid()); }

/// Returns a text that names other people's processes, such as "python3 (4242)". `count` of the `suspects`
/// are other people's, and the rest are the survey's. If it is not clear which are which, all candidates are
/// listed, as in "1 of a (10), b (11)".
std::string foreign_names(std::vector<GpuProcess> suspects, int count) {
  if (count == 0) return "";
  std::erase_if(suspects, is_this_process);
  const auto has_our_name = [](const GpuProcess& process) {
    return process.name == program_invocation_short_name;
  };
  // Processes with this program's name are taken for the survey's own ranks, and dropped. But if fewer than
  // `count` would be left, some of them belong to someone else, and so all stay.
  const auto with_other_names = std::ssize(suspects) - std::ranges::count_if(suspects, has_our_name);
  if (with_other_names >= count) std::erase_if(suspects, has_our_name);

  std::vector<std::string> names;
  names.reserve(suspects.size());
  for (const GpuProcess& process : suspects)
    names.push_back(fmt::format("{} ({})", process.name.empty() ? "unnamed" : process.name, process.pid));
  const std::string prefix = std::ssize(suspects) > count ? fmt::format("{} of ", count) : "";
  return fmt::format("{}{}", prefix, fmt::join(names, ", "));
}

}  // namespace

/// Adds the MPS server to `mps_servers_` if NVML gives it no name, as in a container. If there are MPS
/// clients, there must be a server, so the first unnamed process that is not a client is taken to be it.
void ProcessWatch::recognise_unnamed_mps_server(const std::vector<GpuProcess>& listed) {
  const bool server_known = std::ranges::any_of(listed, [&](const GpuProcess& process) {
    return process.name == mps_server_name || mps_servers_.contains(process.pid);
  });
  if (server_known || std::ranges::none_of(listed, &GpuProcess::mps_client)) return;
  const auto server = std::ranges::find_if(
      listed, [](const GpuProcess& process) { return !process.mps_client && process.name.empty(); });
  if (server != listed.end()) mps_servers_.insert(server->pid);
}

void ProcessWatch::note(std::vector<GpuProcess> listed, int own_ranks) {
  recognise_unnamed_mps_server(listed);
  // `report` subtracts `own_ranks` from the list, which normally accounts for this process. With 0 it does
  // not, so this process is removed here in case NVML already lists it.
  if (own_ranks == 0) std::erase_if(listed, is_this_process);
  sightings_.push_back({std::move(listed), own_ranks});
}

void ProcessWatch::report(GpuRecord& gpu) const {
  int most = unknown_count;
  for (const Sighting& sighting : sightings_) {
    std::vector<GpuProcess> suspects = sighting.listed;
    std::erase_if(suspects, [&](const GpuProcess& process) {
      return is_service(process) || mps_servers_.contains(process.pid);
    });
    const int count = std::max(0, static_cast<int>(suspects.size()) - sighting.own_ranks);
    if (count <= most) continue;
    most = count;
    gpu.foreign_processes = count;
    gpu.foreign_process_names = foreign_names(std::move(suspects), count);
  }
}

}  // namespace linksurvey::hardware
