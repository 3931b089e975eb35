#include "linksurvey/hardware/cpu_time.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>

#include "hwloc_support.hpp"

namespace linksurvey::hardware {

std::vector<double> busy_seconds_by_socket(const Topology& topology, const std::filesystem::path& root) {
  const std::vector<hwloc_obj_t> packages = objects_of(topology.handle(), HWLOC_OBJ_PACKAGE);
  std::vector<double> seconds(std::max<std::size_t>(packages.size(), 1));
  std::ifstream file(root / "proc/stat");
  std::string line;
  std::getline(file, line);  // The sum
  while (std::getline(file, line)) {
    // A guest's time is part of `user`. Time that a hypervisor stole is no load on this machine.
    unsigned cpu = 0;
    double user = 0;
    double nice = 0;
    double system = 0;
    double irq = 0;
    double softirq = 0;
    if (std::sscanf(line.c_str(), "cpu%u %lf %lf %lf %*f %*f %lf %lf", &cpu, &user, &nice, &system, &irq,
                    &softirq) != 6)
      break;
    const auto package = std::ranges::find_if(
        packages, [&](hwloc_obj_t one) { return hwloc_bitmap_isset(one->complete_cpuset, cpu) != 0; });
    seconds[package == packages.end() ? 0 : package - packages.begin()] +=
        (user + nice + system + irq + softirq) / static_cast<double>(sysconf(_SC_CLK_TCK));
  }
  // Some sandboxes invent this file, with nothing but zeros.
  if (std::ranges::count(seconds, 0.0) == std::ssize(seconds)) seconds.clear();
  return seconds;
}

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace linksurvey::hardware
