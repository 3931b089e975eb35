#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "linksurvey/model/layout.hpp"

struct hwloc_topology;

namespace linksurvey::hardware {

/// A whole machine as hwloc sees it, PCI devices and parts outside the allocation included.
class Topology {
 public:
  /// Reads the topology of the machine that this process runs on. It loads no GPU plugin of hwloc, so it is
  /// quick and never touches the GPU driver.
  static Topology of_this_machine();
  /// Reads a topology file of hwloc 1 to 3, or throws InputError. It first tries the file in a child process,
  /// so a file that crashes hwloc also gives InputError.
  static Topology from_file(const std::filesystem::path& path);
  /// Reads the text of such a file, or throws InputError. It has no guard against a crash of hwloc, so users'
  /// files must go through `from_file`.
  static Topology from_xml(const std::string& xml);

  /// Describes the machine in linksurvey's own records: its NUMA nodes, its GPUs with their near and far
  /// memory, and the other devices under the GPUs' root ports.
  Layout layout() const;
  /// Returns the topology in hwloc's XML, which `from_xml` can read.
  std::string xml() const;
  /// The NUMA nodes without processors, such as GPU memory, HBM and CXL. A layout leaves them out.
  std::vector<NumaId> memory_only_nodes() const;

  /// Moves the calling thread to the allocation's cores on that NUMA node, whatever the launcher bound it
  /// to. Throws PlacementError.
  void bind_thread_to_numa(NumaId numa) const;
  /// Whether every processor on which the calling thread may run is on that NUMA node. This can become false
  /// after `bind_thread_to_numa`, because the kernel undoes a binding when the job's cpuset changes.
  bool thread_is_on(NumaId numa) const;

  /// Returns the cores of that NUMA node that the job may use. Each is given as the OS index of one of its
  /// logical processors.
  std::vector<int> allowed_cores(NumaId numa) const;
  /// Moves the calling thread to one logical processor, given by its OS index. Throws PlacementError.
  void bind_thread_to_cpu(int cpu) const;

  hwloc_topology* handle() const { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(hwloc_topology* topology) const;
  };
  explicit Topology(hwloc_topology* handle) : handle_(handle) {}

  std::unique_ptr<hwloc_topology, Destroy> handle_;
};

std::string hwloc_version();

}  // namespace linksurvey::hardware
