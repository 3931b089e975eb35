#include "judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "linksurvey/output/comparison_output.hpp"
#include "linksurvey/output/monitoring.hpp"
#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/output/terminal.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::site {
namespace {

/// Says that no class of the criteria matches the node, and how the nearest one differs. It returns empty
/// text if a class matches, or if a waiver accepts that none does.
std::string criteria_mismatch(const diagnose::NodeVerdict& node, const check::Criteria* criteria) {
  const auto unmatched = std::ranges::find_if(node.checks, [](const check::Check& check) {
    return check.quantity == check::Quantity::criteria_class && check.status != check::Status::pass;
  });
  if (unmatched == node.checks.end()) return "";
  // Only a node that was judged by criteria has that check, so `criteria` is not null here.
  return fmt::format("{} has no [[class]] for this node: {}", criteria->path,
                     criteria->nearest_class(unmatched->run->hardware));
}

}  // namespace

struct Judgement::Details {
  std::unique_ptr<check::Criteria> criteria;
  results::ResultSet fleet;
  std::vector<std::string> only;
  diagnose::Verdict verdict;
};

Judgement::Judgement(const std::vector<std::string>& surveys, const std::filesystem::path& criteria,
                     const std::vector<std::string>& only, CriteriaLines lines)
    : details_(new Details{
          .criteria =
              criteria.empty() ? nullptr : std::make_unique<check::Criteria>(check::read_criteria(criteria)),
          .fleet = results::read_results(surveys),
          .only = only}) {
  if (details_->criteria && lines == CriteriaLines::of_quick_profile)
    details_->criteria->keep_lines_of_quick_profile();
  details_->verdict = diagnose::judge_fleet(details_->fleet, details_->criteria.get(), only);
  for (const diagnose::NodeVerdict& node : details_->verdict.nodes) {
    nodes_[node.name] = {.standing = node.status,
                         .job = node.job,
                         .runs = node.runs.size(),
                         .fails_by_fact = node.fails_by_fact(),
                         .has_unconfirmed_rate = node.has_unconfirmed_rate(),
                         .is_disturbed = node.is_disturbed(),
                         .criteria_mismatch = criteria_mismatch(node, details_->criteria.get())};
  }
  if (nodes_.empty()) throw InputError("nothing to check: these files have no node");
}

Judgement::Judgement(Judgement&&) noexcept = default;
Judgement& Judgement::operator=(Judgement&&) noexcept = default;
Judgement::~Judgement() = default;

int Judgement::exit_status() const {
  // The order of the statuses is pass, warn, incomplete, fail.
  check::Status worst = check::Status::pass;
  for (const auto& [name, node] : nodes_) worst = std::max(worst, node.standing);
  if (worst == check::Status::fail) return runner::exit_node_failed;
  return worst == check::Status::incomplete ? runner::exit_incomplete : 0;
}

std::string Judgement::text() const {
  const results::ResultSet& fleet = details_->fleet;
  return output::wrapped(
             output::overview_text(compare::overview_of(fleet, details_->verdict), fleet.simulated())) +
         "\n" + output::verdict_text(details_->verdict, details_->criteria.get());
}

std::string Judgement::health_line() const { return output::health_line(details_->verdict.nodes.front()); }

std::vector<std::string> Judgement::health_findings() const {
  return output::health_findings(details_->verdict.nodes.front());
}

std::string Judgement::metrics() const {
  std::ostringstream text;
  // Judge again, because the metrics include the checks that pass, which the ordinary verdict does not keep.
  const std::vector<std::string> nodes = output::monitored_nodes(details_->fleet);
  const diagnose::Verdict verdict =
      diagnose::judge_fleet(details_->fleet, details_->criteria.get(), details_->only, nodes);
  output::write_prometheus(verdict, details_->fleet, text);
  return text.str();
}

std::string Judgement::comparison() const {
  const compare::Comparison comparison =
      compare::compare_results(details_->fleet, compare::CompareBy::partition);
  return output::wrapped(output::comparison_text(comparison, /*all=*/false));
}

void check_criteria(const std::filesystem::path& criteria) { check::read_criteria(criteria); }

}  // namespace linksurvey::site
