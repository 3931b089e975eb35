#include "finding_specs.hpp"

namespace linksurvey::check {
namespace {

const auto& all_specs() {
  static const auto specs = [] {
    std::array<FindingSpec, enum_names(FindingCode{}).size()> by_code{};
    for (const auto list : {presence_findings, health_findings, host_findings, link_findings, gpu_findings,
                            shared_findings, class_findings}) {
      for (const FindingSpec& spec : list()) by_code.at(static_cast<std::size_t>(spec.code)) = spec;
    }
    return by_code;
  }();
  return specs;
}

}  // namespace

const FindingSpec& spec_of(FindingCode code) { return all_specs().at(static_cast<std::size_t>(code)); }
std::string_view title_of(FindingCode code) { return spec_of(code).title; }
Evidence evidence_of(FindingCode code) { return spec_of(code).evidence; }

RuleContext examine_run(const results::RunMetrics& run, const References& references) {
  RuleContext context(run, references);
  for (const FindingSpec& spec : all_specs()) {
    if (spec.rule != nullptr && (references.peers != nullptr || spec.screens_peers)) spec.rule(context);
  }
  if (references.peers != nullptr) context.conclude();
  return context;
}

}  // namespace linksurvey::check
