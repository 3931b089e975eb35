#pragma once

#include <array>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::check {

/// The thresholds of the rule. docs/findings.md says how they are used, and `check --json` prints them. Gaps
/// and shares are fractions, so 0.1 is 10%. In these names, the "level" is the rate of a healthy node of a
/// class, and a "gap" is how far under it a rate may be.
struct Thresholds {
  // The value of a check
  double soak_window_seconds = results::soak_window_seconds;
  /// Host memory is compared between nodes only where the survey had this share of the cores.
  double least_share_of_cores = 0.75;

  // Limits from the class
  double level_quantile = 0.75;
  double gap_in_scatters = 4.5;
  double least_gap = 0.10;
  double least_warning_gap = 0.05;
  double widest_steady_gap = 0.12;
  double widest_variable_gap = 0.25;
  /// The duplex rate of one healthy H200 scatters this much, so a lower scatter in a class is only luck.
  double least_variable_scatter = 0.02;
  double nodes_for_scatter = 5;
  /// With fewer nodes, the level of a noisy test is their median, and not their upper quartile.
  double nodes_for_quartile = 10;
  /// The scatter comes from the distance between the quartiles, which a few slow nodes can inflate. So it is
  /// capped at this multiple of the distance from the median to the upper quartile. For normal data, the
  /// multiple is 2.
  double widest_lower_quartile = 4;
  /// When past jobs are judged, a class's levels are recomputed only after this share of its nodes has a new
  /// result.
  double share_worth_new_levels = 0.1;
  double host_dependent_gap = 0.40;

  // Limits that need no other node
  double pcie_floor = 0.65;
  double c2c_floor = 0.40;
  /// The C2C rate of one GB200 GPU, which is the lowest known. It is used if the driver reports no rate.
  double slowest_c2c_gb_per_s = 225;
  /// No CPU has faster PCIe ports yet, even if a GPU supports more or a virtual machine is shown more.
  double highest_host_generation = 5;
  double warning_share_of_usual = 0.85;
  /// Healthy cards reach about 80% of their memory's peak.
  double gpu_memory_floor = 0.5;
  double soak_floor = 0.75;
  double least_overlap_gain = 1.15;
  /// Where even a perfect overlap would gain less, the pipelines cannot show whether there is any.
  double least_possible_overlap_gain = 1.5;
  /// In all published results, near memory is faster than far memory.
  double least_near_over_far = 0.955;
  double least_steadiness = 0.75;
  double warning_steadiness = 0.90;

  // Confirming a low rate
  double seconds_between_measurements = longest_dip_seconds;
  double steady_measurements = 2;
  double variable_measurements = 3;
  double least_agreeing_rates = 3;
  double least_agreeing_share = 2.0 / 3;
  /// No dip lowers a rate by more than this. Totals and host memory are measured back to back, so their rates
  /// confirm each other only if they have lost more.
  double deepest_dip = 0.35;
  /// A host is busy if other processes use at least this many CPUs, and this share of a socket. Daemons alone
  /// keep one or two CPUs busy, which does not slow the memory.
  double least_busy_cores = 3;
  double least_busy_share = 0.125;

  // Facts
  double failing_share_of_gpu_link = 0.125;
  /// PCIe allows one wrong bit in 125 GB. A link may have ten times that rate, plus ten errors, before it
  /// gets a warning.
  double stray_errors = 10;
  double gigabytes_for_each_stray = 12.5;
  double failing_multiple_of_strays = 50;
  /// DCGM's health watch allows a link this many replays for each bit that it could carry in a minute.
  double replays_for_each_bit = 1e-12;
  /// Firmware and tools cause an occasional uncorrected error, such as an unsupported request.
  double most_uncorrected_errors = 2;
  /// A GPU retrains its link when its power state changes, which happens about once a second at most.
  double stray_recoveries = 10;
  double recoveries_a_second = 2;
  /// With more recoveries than this, retraining may be why a GPU is slow. A waiver of `unstable` then also
  /// accepts its rates.
  double recoveries_of_steady_link = 2;
  /// A later run clears link errors only if it moved at least this share of the bytes. That is enough,
  /// because the limit for a failure is fifty times the limit for a warning.
  double share_of_bytes_to_clear_errors = 0.25;
  /// One DIMM of 48 is 2% of the memory, and kernels differ by far less.
  double memory_size_tolerance = 0.015;

  /// Calls `visit(name, value)` for each threshold.
  template <class Visit>
  void for_each(Visit&& visit) const {
    visit("soak_window_seconds", soak_window_seconds);
    visit("least_share_of_cores", least_share_of_cores);
    visit("level_quantile", level_quantile);
    visit("gap_in_scatters", gap_in_scatters);
    visit("least_gap", least_gap);
    visit("least_warning_gap", least_warning_gap);
    visit("widest_steady_gap", widest_steady_gap);
    visit("widest_variable_gap", widest_variable_gap);
    visit("least_variable_scatter", least_variable_scatter);
    visit("nodes_for_scatter", nodes_for_scatter);
    visit("nodes_for_quartile", nodes_for_quartile);
    visit("widest_lower_quartile", widest_lower_quartile);
    visit("share_worth_new_levels", share_worth_new_levels);
    visit("host_dependent_gap", host_dependent_gap);
    visit("pcie_floor", pcie_floor);
    visit("c2c_floor", c2c_floor);
    visit("slowest_c2c_gb_per_s", slowest_c2c_gb_per_s);
    visit("highest_host_generation", highest_host_generation);
    visit("warning_share_of_usual", warning_share_of_usual);
    visit("gpu_memory_floor", gpu_memory_floor);
    visit("soak_floor", soak_floor);
    visit("least_overlap_gain", least_overlap_gain);
    visit("least_possible_overlap_gain", least_possible_overlap_gain);
    visit("least_near_over_far", least_near_over_far);
    visit("least_steadiness", least_steadiness);
    visit("warning_steadiness", warning_steadiness);
    visit("seconds_between_measurements", seconds_between_measurements);
    visit("steady_measurements", steady_measurements);
    visit("variable_measurements", variable_measurements);
    visit("least_agreeing_rates", least_agreeing_rates);
    visit("least_agreeing_share", least_agreeing_share);
    visit("deepest_dip", deepest_dip);
    visit("least_busy_cores", least_busy_cores);
    visit("least_busy_share", least_busy_share);
    visit("failing_share_of_gpu_link", failing_share_of_gpu_link);
    visit("stray_errors", stray_errors);
    visit("gigabytes_for_each_stray", gigabytes_for_each_stray);
    visit("failing_multiple_of_strays", failing_multiple_of_strays);
    visit("replays_for_each_bit", replays_for_each_bit);
    visit("most_uncorrected_errors", most_uncorrected_errors);
    visit("stray_recoveries", stray_recoveries);
    visit("recoveries_a_second", recoveries_a_second);
    visit("recoveries_of_steady_link", recoveries_of_steady_link);
    visit("share_of_bytes_to_clear_errors", share_of_bytes_to_clear_errors);
    visit("memory_size_tolerance", memory_size_tolerance);
  }
};

inline constexpr Thresholds thresholds;

/// The Xids that fail a GPU: those that DCGM's health watch fails, and those for which NVIDIA's catalog
/// prescribes a reset. Most others come from a faulty application.
inline constexpr std::array failing_xids{46,  48,  62,  64,  74,  79,  95,  109, 110,
                                         119, 120, 136, 140, 143, 155, 156, 158};

}  // namespace linksurvey::check
