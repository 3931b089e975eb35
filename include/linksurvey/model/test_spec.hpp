#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "linksurvey/model/enums.hpp"

namespace linksurvey::inline model {

/// The part of the machine that a test measures.
enum class Crosses : std::uint8_t { host_link, device_memory, host_memory };

enum class Directions : std::uint8_t {
  each_way,  ///< Upload and download run separately, and each is a metric
  /// Upload and download run at once, and each has a row. The metric is their sum, because a link does not
  /// divide its bandwidth evenly between the two.
  both_ways,
  none,
};

/// What a test measures: a rate, a curve of rates over copy sizes, or a time. All three are stored as rates.
enum class Yields : std::uint8_t { rate, curve, time };

/// How much a test's rate varies between runs on a healthy node. This decides how strictly it is judged.
enum class Repeatability : std::uint8_t {
  steady,         ///< Varies by less than one percent
  variable,       ///< Varies by several percent, because the test competes for host memory
  host_dependent  ///< Depends on the host's CPUs and settings, so peers cannot fail a node on it
};

/// How the planner chooses the number of bytes that a test works on at a time.
enum class Sizing : std::uint8_t {
  copy,           ///< A copy that takes about a millisecond
  staged_copy,    ///< The same from pageable memory, which is expected to be half as fast
  pipeline_pass,  ///< A buffer whose upload takes about 10 ms
  device_buffer,  ///< About as much as one host buffer, but inside the GPU
  host_buffers,   ///< As much as the host buffers of both directions
  sweep,          ///< The size that the step gives
  chase,          ///< The memory through which the latency test follows its chain of pointers
  repeated_copy   ///< A smaller copy, which a kernel makes `kernel_duplex_repeats` times
};

/// Each thread of kernel-duplex repeats its copy this many times, as in nvbandwidth. With a single copy the
/// rate is about 10% lower.
inline constexpr unsigned kernel_duplex_repeats = 16;

/// The latency test follows a chain of pointers. Its result is stored as a rate: this many bytes divided by
/// the time of one read.
inline constexpr double chase_read_bytes = 8;
/// Converts the latency test's stored rate back to the time of one read, so 8 MB/s gives 1 microsecond.
constexpr double latency_seconds_of(double bytes_per_second) { return chase_read_bytes / bytes_per_second; }

/// Which GPUs may run a test's solo step at the same time. They share no hardware in that test, so each one
/// still measures its rate alone.
enum class AtOnce : std::uint8_t {
  none,
  other_sockets,  ///< Only with near memory, because all far traffic shares the link between the sockets
  all,
};

/// Everything that the planner, the checks and the output need to know about a test.
struct TestSpec {
  TestKind test;
  Crosses crosses = Crosses::host_link;
  Directions directions = Directions::each_way;
  Sizing sizing = Sizing::copy;
  std::array<Variant, 3> variant_list{};
  Yields yields = Yields::rate;
  Repeatability repeatability = Repeatability::steady;
  AtOnce at_once = AtOnce::none;
  bool needs_gpu_cores = false;

  /// The test's variants. A test without variants has the single variant `none`.
  constexpr std::span<const Variant> variants() const {
    // Unused entries are `none`. The search skips the first entry, so that the result is never empty.
    return {variant_list.begin(), std::find(variant_list.begin() + 1, variant_list.end(), Variant::none)};
  }
};

inline constexpr auto test_specs = [] {
  using enum Repeatability;
  using enum TestKind;
  return std::to_array<TestSpec>({
      {copy},
      {.test = duplex, .directions = Directions::both_ways, .repeatability = variable},
      {.test = pipeline,
       .directions = Directions::none,
       .sizing = Sizing::pipeline_pass,
       .variant_list = {Variant::serial, Variant::streams, Variant::staged},
       .repeatability = host_dependent,
       .at_once = AtOnce::other_sockets,
       .needs_gpu_cores = true},
      {.test = kernel_copy, .at_once = AtOnce::other_sockets, .needs_gpu_cores = true},
      {.test = kernel_duplex,
       .directions = Directions::both_ways,
       .sizing = Sizing::repeated_copy,
       .repeatability = variable,
       .at_once = AtOnce::other_sockets,
       .needs_gpu_cores = true},
      {.test = latency,
       .directions = Directions::none,
       .sizing = Sizing::chase,
       .yields = Yields::time,
       .repeatability = host_dependent,
       .at_once = AtOnce::all,
       .needs_gpu_cores = true},
      {.test = pageable,
       .sizing = Sizing::staged_copy,
       .repeatability = host_dependent,
       .at_once = AtOnce::other_sockets},
      {.test = sweep, .sizing = Sizing::sweep, .yields = Yields::curve, .repeatability = host_dependent},
      {.test = loaded_copy, .repeatability = host_dependent},
      {.test = host_memory,
       .crosses = Crosses::host_memory,
       .directions = Directions::none,
       .sizing = Sizing::host_buffers,
       .variant_list = {Variant::read, Variant::write, Variant::write_nt},
       .repeatability = variable},
      {.test = device_copy,
       .crosses = Crosses::device_memory,
       .directions = Directions::none,
       .sizing = Sizing::device_buffer,
       .variant_list = {Variant::memcpy, Variant::kernel, Variant::float3},
       .at_once = AtOnce::all,
       .needs_gpu_cores = true},
      {.test = soak, .directions = Directions::both_ways, .repeatability = variable},
      {.test = beside,
       .variant_list = {Variant::nic, Variant::drive, Variant::command},
       .repeatability = host_dependent,
       .at_once = AtOnce::other_sockets},
  });
}();
static_assert(test_specs.size() == enum_names(TestKind{}).size(), "every test needs a TestSpec");

constexpr const TestSpec& spec_of(TestKind test) {
  const TestSpec* spec = test_specs.data();
  while (spec->test != test) ++spec;  // This ends, because every test has a TestSpec.
  return *spec;
}

/// One test at one scope. `near_from` and `far_from` are the smallest profiles that run it with near and with
/// far memory.
struct ScheduledTest {
  TestKind test;
  Scope scope;
  Profile near_from;
  std::optional<Profile> far_from;  ///< Empty if the test never uses far memory
  int since = 0;                    ///< The revision of the schedule that added it

  /// The variants that run at this scope. Only `beside` differs by scope: its `nic` and `drive` variants run
  /// beside one GPU at a time, and its `command` variant runs beside all GPUs together.
  constexpr std::span<const Variant> variants() const {
    const std::span<const Variant> all = spec_of(test).variants();
    if (test != TestKind::beside) return all;
    const std::span<const Variant> nic_and_drive = all.first(2);
    const std::span<const Variant> command = all.last(1);
    return scope == Scope::node ? command : nic_and_drive;
  }
};

/// Each run stores this number, so that an old run is not called incomplete for lacking a newer test.
inline constexpr int schedule_revision = 2;

/// The tests in the order in which they run. The soak is not listed: it belongs to no profile, and runs last.
inline constexpr auto test_schedule = [] {
  using enum Profile;
  using enum Scope;
  using enum TestKind;
  return std::to_array<ScheduledTest>({
      {copy, solo, quick, standard},
      {duplex, solo, quick, standard},
      {copy, node, quick, standard},
      {duplex, node, quick, standard},
      {copy, pair, standard, full},
      {pipeline, solo, standard, standard},
      {pipeline, node, standard, standard},
      {kernel_copy, solo, standard, full},
      {kernel_duplex, solo, full, full, 1},
      {kernel_copy, node, full, full, 1},
      {kernel_duplex, node, full, full, 1},
      {device_copy, solo, standard, std::nullopt},
      {pageable, solo, standard, full},
      {host_memory, solo, standard, full},
      {sweep, solo, full, full},
      {loaded_copy, solo, full, full},
      {latency, solo, standard, standard, 1},
      {beside, solo, standard, std::nullopt, 2},
      {beside, node, standard, std::nullopt, 2},
  });
}();

/// Whether this row of the schedule runs when the user names its test in --tests. The test runs as it does in
/// `profile` or, if `profile` does not have it, as in the smallest profile that does. For example, `--profile
/// quick --tests kernel-copy` runs it alone, as `standard` does, but not together, as `full` would.
constexpr bool runs_when_named(const ScheduledTest& row, Profile profile) {
  // A test's first row in the schedule is the one with the smallest profile.
  const Profile smallest_with_test =
      std::ranges::find(test_schedule, row.test, &ScheduledTest::test)->near_from;
  return row.near_from <= std::max(profile, smallest_with_test);
}

}  // namespace linksurvey::inline model
