#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/output/overview_output.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/host_match.hpp"

namespace linksurvey::cli {
namespace {

/// Returns the nodes of the host list, sorted and spelled as in the results. Those that have no results stay
/// in the list, with a warning. Throws InputError if none has results.
std::vector<std::string> chosen_nodes(const results::ResultSet& results, const std::string& hostlist) {
  std::vector<std::string> known;
  for (const results::NodeHistory& node : results.nodes()) known.push_back(node.name);
  std::vector<std::string> chosen = match_hosts(read_hostlist_argument(hostlist, print_diagnostic), known);
  std::ranges::sort(known);
  std::ranges::sort(chosen);
  // Two spellings of one name, such as gpu01 and GPU01, have both become the stored one.
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  std::vector<std::string> absent;
  std::ranges::set_difference(chosen, known, std::back_inserter(absent));
  if (absent.size() == chosen.size()) throw InputError("these files have no results of " + hostlist);
  if (!absent.empty()) print_diagnostic("no results of " + fold_hostlist(absent));
  return chosen;
}

/// Fills in each node's `pairs` with the rates of two GPUs that copy at once with near memory. They come from
/// the node's latest job, and within that job from the run with the most such rates. The files are read
/// again, because a ResultSet keeps only each GPU's worst partner.
void read_pairs(const std::vector<std::string>& files, std::vector<output::NodeDetail>& nodes) {
  std::map<std::string_view, output::NodeDetail*> by_name;
  for (output::NodeDetail& node : nodes) by_name[node.history->name] = &node;
  for (const std::string& file : files) {
    store::read_survey(file, store::Detail::rates, [&](NodeResult&& run) {
      const auto found = by_name.find(run.node.name);
      if (found == by_name.end()) return;
      output::NodeDetail& node = *found->second;
      const bool is_of_latest_job = run.node.job == node.history->last_run().facts.node.job;
      if (!is_of_latest_job) return;
      std::erase_if(run.measurements, [](const Measurement& row) {
        return row.scope != Scope::pair || row.placement != Placement::near || row.status != Status::ok;
      });
      if (run.measurements.size() >= node.pairs.size()) node.pairs = std::move(run.measurements);
    });
  }
}

}  // namespace

int show_surveys(const ShowOptions& options) {
  const results::ResultSet results = results::read_results(options.files);
  // Without --node this is empty. The verdict and the overview then cover all nodes, and none gets details.
  const std::vector<std::string> chosen =
      options.nodes.empty() ? std::vector<std::string>() : chosen_nodes(results, options.nodes);
  const diagnose::Verdict verdict = diagnose::judge_fleet(results, /*criteria=*/nullptr, chosen);
  std::vector<output::NodeDetail> nodes;
  for (const results::NodeHistory& node : results.nodes()) {
    if (std::ranges::binary_search(chosen, node.name)) nodes.push_back({&node, verdict.find(node.name)});
  }
  if (!nodes.empty()) read_pairs(options.files, nodes);
  const std::vector<compare::GroupOverview> groups = compare::overview_of(results, verdict);
  if (options.json) {
    fmt::print("{}", output::overview_json(groups, results.simulated(), nodes));
    return 0;
  }
  print_text(output::overview_text(groups, results.simulated()));
  for (const output::NodeDetail& node : nodes) print_text("\n" + output::node_text(node));
  return 0;
}

}  // namespace linksurvey::cli
