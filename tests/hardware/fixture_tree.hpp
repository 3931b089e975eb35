#pragma once

#include <string>
#include <vector>

#include "linksurvey/hardware/evidence.hpp"
#include "support/scratch.hpp"

namespace linksurvey::hardware {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a failure would only end the tests
inline const std::string fixture_gpu = "0000:19:00.0";

/// The sys/, proc/ and dev/ of an invented node.
class FixtureTree : public Scratch {
 public:
  /// From the root port down to the device.
  void add_devices(const std::vector<std::string>& addresses) const {
    const std::filesystem::path devices = path() / "sys/bus/pci/devices";
    std::filesystem::create_directories(devices);
    std::filesystem::path target = "../../../devices/pci0000:16";
    for (const std::string& pci : addresses) {
      target /= pci;
      std::filesystem::create_directories((devices / target).lexically_normal());
      std::filesystem::create_directory_symlink(target, devices / pci);
    }
  }

  void set(const std::string& pci, const std::string& name, const std::string& value) const {
    write("sys/bus/pci/devices/" + pci + "/" + name, value + "\n");
  }

  /// `kind` is "max" or "current".
  void set_link(const std::string& pci, const std::string& kind, const std::string& speed, int width) const {
    set(pci, kind + "_link_speed", speed);
    set(pci, kind + "_link_width", std::to_string(width));
  }

  void bind_gpu_to(const std::string& driver) const {
    std::filesystem::create_directory_symlink("../../../bus/pci/drivers/" + driver,
                                              path() / "sys/bus/pci/devices" / fixture_gpu / "driver");
  }

  void set_in_driver(const std::string& name, const std::string& text) const {
    write("proc/driver/nvidia/gpus/" + fixture_gpu + "/" + name, text);
  }

  void add_healthy_gpu() const {
    add_devices({fixture_gpu});
    set(fixture_gpu, "config", "\xde\x10");
    bind_gpu_to("nvidia");
    set_in_driver("information", "Model: \t\t NVIDIA H100\nDevice Minor: \t 2\nGPU Excluded:\t No\n");
    write("dev/nvidia2", "");
  }
};

/// A witness with the records that it fills.
struct Testimony {
  explicit Testimony(const FixtureTree& tree, GpuRecord known = {.gpu = GpuPosition{3}})
      : probe(fixture_gpu, tree.path()), gpu(std::move(known)) {
    probe.read_before(gpu, hops);
  }
  void read_after(int own_ranks = 1) { probe.read_after(gpu, hops, own_ranks); }

  GpuProbe probe;
  GpuRecord gpu;
  std::vector<Hop> hops;
};

}  // namespace linksurvey::hardware
