#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace linksurvey::inline model {

// Files store these values: add to an enum and its names at the end only.

enum class Profile : std::uint8_t { quick, standard, full };
constexpr auto enum_names(Profile /*tag*/) {
  return std::to_array<std::string_view>({"quick", "standard", "full"});
}

enum class TestKind : std::uint8_t {
  copy,
  duplex,
  pipeline,
  pageable,
  kernel_copy,
  device_copy,
  host_memory,
  sweep,
  loaded_copy,
  soak,
  latency,
  kernel_duplex,
  beside
};
constexpr auto enum_names(TestKind /*tag*/) {
  return std::to_array<std::string_view>({"copy", "duplex", "pipeline", "pageable", "kernel-copy",
                                          "device-copy", "host-memory", "sweep", "loaded-copy", "soak",
                                          "latency", "kernel-duplex", "beside"});
}

/// `transfers` and `core` are measured, but are never stored as rows. `transfers` copies a pipeline's data in
/// both directions at once with no kernel, which gives the pipeline's bound. `core` is the memory latency of
/// a CPU core.
enum class Variant : std::uint8_t {
  none,
  serial,
  streams,
  staged,
  transfers,
  memcpy,
  kernel,
  float3,
  read,
  write,
  write_nt,
  core,
  nic,
  drive,
  command
};
constexpr auto enum_names(Variant /*tag*/) {
  return std::to_array<std::string_view>({"", "serial", "streams", "staged", "transfers", "memcpy", "kernel",
                                          "float3", "read", "write", "write-nt", "core", "nic", "drive",
                                          "command"});
}

enum class Scope : std::uint8_t { solo, pair, node };
constexpr auto enum_names(Scope /*tag*/) { return std::to_array<std::string_view>({"solo", "pair", "node"}); }

enum class Placement : std::uint8_t { near, far };
constexpr auto enum_names(Placement /*tag*/) { return std::to_array<std::string_view>({"near", "far"}); }

enum class Direction : std::uint8_t { none, h2d, d2h, d2d };
constexpr auto enum_names(Direction /*tag*/) {
  return std::to_array<std::string_view>({"", "h2d", "d2h", "d2d"});
}

enum class Status : std::uint8_t { ok, skipped, failed };
constexpr auto enum_names(Status /*tag*/) {
  return std::to_array<std::string_view>({"ok", "skipped", "failed"});
}

/// Why a measurement has no rate. Every cause except `not_applicable` and `no_load` means that the survey
/// lacks a result that it should have.
enum class Cause : std::uint8_t {
  none,
  not_applicable,  ///< Such as far memory on a machine with one NUMA node
  unavailable,     ///< The job's allocation or the free memory is too small
  gpu_dropped,     ///< This GPU, or its partner in a pair, failed in an earlier test
  misplaced,       ///< The pages were not on the NUMA node asked for
  no_window,       ///< The streams were never busy together for long enough
  timeout,
  gpu_error,
  data_corrupt,
  rank_died,
  no_load,  ///< The NIC, drive or command beside the GPU produced no load
  stalled,  ///< In every window the process was paused for so long that the GPU went idle
};
constexpr auto enum_names(Cause /*tag*/) {
  return std::to_array<std::string_view>({"", "not-applicable", "unavailable", "gpu-dropped", "misplaced",
                                          "no-window", "timeout", "gpu-error", "data-corrupt", "rank-died",
                                          "no-load", "stalled"});
}

/// Returns `ok` for the cause `none`, `skipped` for a test that could not run, and `failed` for one that was
/// tried and gave no rate.
constexpr Status status_of(Cause cause) {
  if (cause == Cause::none) return Status::ok;
  const bool could_not_run = cause == Cause::not_applicable || cause == Cause::unavailable ||
                             cause == Cause::gpu_dropped || cause == Cause::no_load;
  return could_not_run ? Status::skipped : Status::failed;
}

/// Why sampling stopped: the rate was exact enough (`settled`), it was not but the step had no more rounds
/// (`capped`), or the run ended early (`interrupted`).
enum class Stop : std::uint8_t { none, settled, capped, interrupted };
constexpr auto enum_names(Stop /*tag*/) {
  return std::to_array<std::string_view>({"", "settled", "capped", "interrupted"});
}

enum class GpuState : std::uint8_t {
  ready,       ///< A rank tested it to the end
  missing,     ///< It is on the PCI bus, but the driver does not list it
  hidden,      ///< The driver lists it, but no rank could see it
  unassigned,  ///< It was visible, but there were fewer ranks than GPUs
  mig,
  timeout,
  error,
  died,  ///< Its rank crashed, or was killed from outside
};
constexpr auto enum_names(GpuState /*tag*/) {
  return std::to_array<std::string_view>(
      {"ready", "missing", "hidden", "unassigned", "mig", "timeout", "error", "died"});
}

/// How a GPU's near NUMA node was found. `tied` means that several were measured and were equally fast.
enum class Locality : std::uint8_t { unknown, topology, measured, tied };
constexpr auto enum_names(Locality /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "topology", "measured", "tied"});
}

enum class Pinning : std::uint8_t { unknown, registered, driver_allocated };
constexpr auto enum_names(Pinning /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "registered", "driver-allocated"});
}

enum class HostLink : std::uint8_t { unknown, pcie, c2c, nvlink };
constexpr auto enum_names(HostLink /*tag*/) {
  return std::to_array<std::string_view>({"unknown", "pcie", "c2c", "nvlink"});
}

/// How a node's run ended. Only a `finished` run has completed its plan.
enum class Ending : std::uint8_t {
  cut_off,  ///< Killed, or still running
  finished,
  interrupted,  ///< Saved on SIGTERM, SIGINT or SIGUSR1
  refused,      ///< The way that it was launched allowed no measurement
};
constexpr auto enum_names(Ending /*tag*/) {
  return std::to_array<std::string_view>({"cut-off", "finished", "interrupted", "refused"});
}

template <class Enum>
concept NamedEnum = requires(Enum value) {
  enum_names(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

/// Returns the index of `text` among `names`. Letter case and surrounding spaces are ignored, and "_" counts
/// as "-". If there is no match, it throws an InputError that lists the choices. `what` names the setting in
/// that message, such as "profile".
std::size_t choose_name(std::string_view text, std::span<const std::string_view> names,
                        std::string_view what);

template <NamedEnum Enum>
Enum parse_enum(std::string_view text, std::string_view what) {
  return static_cast<Enum>(choose_name(text, enum_names(Enum{}), what));
}

}  // namespace linksurvey::inline model
