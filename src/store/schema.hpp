#pragma once

#include <cstdint>
#include <string>

#include "linksurvey/model/result.hpp"
#include "table.hpp"

// The tables of a survey file, and the columns that tie them together. See docs/file-format.md.

namespace linksurvey::store::schema {

inline constexpr std::string_view format_name = "linksurvey";

struct NoKey {
  template <class Self, class Visit>
  static void columns(Self& /*self*/, Visit&& /*visit*/) {}
};

struct OfNode {
  std::uint32_t node = 0;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"node", "Row of /nodes, from 0"}, self.node);
  }
};

struct OfMeasurement {
  std::uint32_t measurement = 0;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"measurement", "Row of /measurements, from 0"}, self.measurement);
  }
};

/// These columns of /nodes say where each run's measurements and XML are.
struct NodeIndex {
  std::uint64_t first_measurement = 0;
  std::uint32_t measurement_rows = 0;
  std::uint64_t first_xml_byte = 0;
  std::uint64_t xml_bytes = 0;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"first_measurement", "Where its rows of /measurements begin"}, self.first_measurement);
    visit({"measurement_rows", "How many rows of /measurements it has"}, self.measurement_rows);
    visit({"first_xml_byte", "Where its text in /hwloc_xml begins"}, self.first_xml_byte);
    visit({"xml_bytes", "Length of its text in /hwloc_xml"}, self.xml_bytes);
  }
};

/// These columns of /measurements tie each row to its run, its reason and its samples.
struct MeasurementIndex {
  std::uint32_t node = 0;
  int reason_row = unknown_count;
  std::uint32_t sample_rows = 0;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"node", "Row of /nodes, from 0"}, self.node);
    visit({"reason_row", "Row of /reasons that gives the cause in words, or -1"}, self.reason_row);
    visit({"sample_rows", "How many rows of /samples it has"}, self.sample_rows);
  }
};

/// Reasons have their own table. Few measurements have one, and the column would take two thirds of every
/// row.
struct Reason {
  std::string reason;

  template <class Self, class Visit>
  static void columns(Self& self, Visit&& visit) {
    visit({"reason", "Why a measurement has no rate", 320}, self.reason);
  }
};

inline constexpr h5::Table<NodeIndex, NodeRecord> nodes{
    "nodes", "One run of one node: its job, settings, hardware and software"};
inline constexpr h5::Table<OfNode, NumaNode> numa_nodes{"numa_nodes", "NUMA nodes that have processors"};
inline constexpr h5::Table<OfNode, GpuRecord> gpus{"gpus", "Each GPU of each node, tested or not"};
inline constexpr h5::Table<OfNode, Hop> hops{"hops", "Each PCIe link between a GPU and its root port"};
inline constexpr h5::Table<OfNode, Neighbour> neighbours{"neighbours",
                                                         "Other PCI devices under a GPU's root port"};
inline constexpr h5::Table<MeasurementIndex, Measurement> measurements{
    "measurements", "One rate of one GPU, or the reason why it was not measured", "reason"};
inline constexpr h5::Table<OfNode, Reason> reasons{"reasons", "The texts that /measurements refers to"};
inline constexpr h5::Table<OfMeasurement, Sample> samples{"samples",
                                                          "The slices of time behind each rate, in order"};
inline constexpr h5::Table<OfNode, SweepFit> fits{"fits",
                                                  "time = latency + size / peak, fitted to each sweep"};
inline constexpr h5::Table<NoKey, ExpectedNode> expected{
    "expected", "Nodes that the survey should have tested, whether or not they reported"};

inline constexpr const char* hwloc_xml = "hwloc_xml";

}  // namespace linksurvey::store::schema
