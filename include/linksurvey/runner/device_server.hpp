#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::runner {

/// Asks which GPUs the rank can see. The answer is in `Reply::visibility`.
struct ListGpus {};

/// Asks why the rank cannot see the GPU at this address. The answer is in `Reply::absence`.
struct ExplainAbsence {
  std::string pci;
};

/// Makes this GPU the one that the rank tests, and inspects it. The answer is in `Reply::evidence`.
struct Attach {
  measure::VisibleGpu gpu;
  GpuRecord record;
};

/// Sets up the rank's load in a round, without running it.
struct Prepare {
  measure::Round round;
  std::uint32_t load = 0;  ///< The index of this rank's load in `round.loads`
};

/// Runs the round that was prepared last.
struct Run {
  double opens_at = 0;  ///< When the timed window opens, on the clock of `RankGroup::now`
};

/// Reads the GPU's counters again after the last test. `Reply::evidence` is `evidence` with the changes
/// added.
struct InspectAgain {
  measure::GpuEvidence evidence;
  int own_ranks = 1;  ///< How many of the survey's ranks use this GPU
};

using Request = std::variant<ListGpus, ExplainAbsence, Attach, Prepare, Run, InspectAgain>;

/// A request that failed has its cause in `outcome`.
struct Reply {
  measure::Outcome outcome;
  measure::Visibility visibility;
  measure::Absence absence;
  measure::GpuEvidence evidence;

  bool failed() const { return outcome.cause != Cause::none; }
};

Reply failed_reply(Cause cause, std::string reason);

/// One rank's side of a survey: it does to its machine and its GPU what the node's leader asks.
class DeviceServer {
 public:
  explicit DeviceServer(measure::Machine& machine) : machine_(machine) {}

  /// Carries out the request, and turns an exception into a failed reply. If the driver hangs, so does this.
  Reply handle(const Request& request);

 private:
  Reply carry_out(const ListGpus& request);
  Reply carry_out(const ExplainAbsence& request);
  Reply carry_out(const Attach& request);
  Reply carry_out(const Prepare& request);
  Reply carry_out(const Run& request);
  Reply carry_out(const InspectAgain& request);

  measure::Machine& machine_;
  std::optional<measure::Visibility> visibility_;
  std::unique_ptr<measure::Device> device_;
  Prepare prepared_;
};

}  // namespace linksurvey::runner
