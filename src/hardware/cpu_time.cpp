#include "linksurvey/hardware/cpu_time.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <sstream>

#include "hwloc_support.hpp"

namespace linksurvey::hardware {

namespace {

struct CpuTime {
  unsigned cpu = 0;
  double busy_seconds = 0;
};

/// Reads one processor's line of /proc/stat, such as "cpu3 410 0 95 8200 12 0 3 0 0 0". The line counts clock
/// ticks. At 100 ticks a second, processor 3 has been busy for (410 + 0 + 95 + 0 + 3) / 100 = 5.08 s.
CpuTime parse_cpu_line(const std::string& line) {
  std::istringstream words(line.substr(std::string_view("cpu").size()));
  unsigned cpu = 0;
  std::array<double, 7> ticks{};
  words >> cpu;
  for (double& count : ticks) words >> count;
  // `user` includes the time of guests. The later column for time that a hypervisor stole is left out,
  // because it is not load on this machine.
  const auto [user, nice, system, idle, iowait, irq, softirq] = ticks;
  return {cpu, (user + nice + system + irq + softirq) / static_cast<double>(sysconf(_SC_CLK_TCK))};
}

/// The number of the socket that has this processor, or 0 if none has it. hwloc calls a socket a package.
std::size_t socket_of(unsigned cpu, const std::vector<hwloc_obj_t>& packages) {
  for (std::size_t socket = 0; socket < packages.size(); ++socket) {
    if (hwloc_bitmap_isset(packages[socket]->complete_cpuset, cpu) != 0) return socket;
  }
  return 0;
}

}  // namespace

std::vector<double> busy_seconds_by_socket(const Topology& topology, const std::filesystem::path& root) {
  const std::vector<hwloc_obj_t> packages = objects_of(topology.handle(), HWLOC_OBJ_PACKAGE);
  std::vector<double> seconds(std::max<std::size_t>(packages.size(), 1));
  std::ifstream file(root / "proc/stat");
  std::string line;
  std::getline(file, line);  // The first line is the sum over all processors.
  while (std::getline(file, line) && line.starts_with("cpu")) {
    const CpuTime time = parse_cpu_line(line);
    seconds[socket_of(time.cpu, packages)] += time.busy_seconds;
  }
  // All zeros mean that the file cannot be read, or that a sandbox has invented it.
  if (std::ranges::count(seconds, 0.0) == std::ssize(seconds)) seconds.clear();
  return seconds;
}

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace linksurvey::hardware
