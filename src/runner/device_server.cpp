#include "linksurvey/runner/device_server.hpp"

namespace linksurvey::runner {

Reply failed_reply(Cause cause, std::string reason) { return {.outcome = {cause, std::move(reason)}}; }

Reply DeviceServer::handle(const Request& request) {
  try {
    return std::visit([this](const auto& particular) { return carry_out(particular); }, request);
  } catch (const measure::StepError& error) {
    return failed_reply(error.cause(), error.what());
  } catch (const std::exception& error) {
    // Any other error, such as a lack of memory or threads, is not the GPU's fault. It only leaves a result
    // missing.
    return failed_reply(Cause::unavailable, error.what());
  }
}

Reply DeviceServer::carry_out(const ListGpus& /*request*/) {
  // The list is kept, because each rank asks itself for it at start-up, before its leader does.
  if (!visibility_) visibility_ = machine_.visible_gpus();
  return {.visibility = *visibility_};
}

Reply DeviceServer::carry_out(const ExplainAbsence& request) {
  return {.absence = machine_.explain_absence(request.pci)};
}

Reply DeviceServer::carry_out(const Attach& request) {
  device_ = machine_.attach(request.gpu);
  return {.evidence = device_->inspect(request.record)};
}

Reply DeviceServer::carry_out(const Prepare& request) {
  prepared_ = request;
  device_->prepare(prepared_.round, prepared_.round.loads.at(prepared_.load));
  return {};
}

Reply DeviceServer::carry_out(const Run& request) {
  return {.outcome =
              device_->run(prepared_.round, prepared_.round.loads.at(prepared_.load), request.opens_at)};
}

Reply DeviceServer::carry_out(const InspectAgain& request) {
  if (!device_) return {.evidence = request.evidence};  // Attaching the GPU failed, so nothing can be added.
  return {.evidence = device_->inspect_again(request.evidence, request.own_ranks)};
}

}  // namespace linksurvey::runner
