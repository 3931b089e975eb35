#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::runner {

struct ListGpus {};

struct ExplainAbsence {
  std::string pci;
};

struct Attach {
  measure::VisibleGpu gpu;
  GpuRecord record;
};

struct Prepare {
  measure::Round round;
  std::uint32_t load = 0;
};

/// Runs the round that was prepared last.
struct Run {
  double opens_at = 0;
};

struct InspectAgain {
  measure::GpuEvidence evidence;
  int own_ranks = 1;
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

  /// Never throws, but may never return.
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
