#include <algorithm>
#include <future>
#include <iostream>
#include <memory>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/output/monitoring.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/sha256.hpp"

namespace linksurvey::cli {
namespace {

enum class Format : std::uint8_t { text, json, junit, prometheus };
constexpr auto enum_names(Format /*tag*/) {
  return std::to_array<std::string_view>({"text", "json", "junit", "prometheus"});
}

/// Returns the format that --format or --json names, and text by default. Throws InputError if the options
/// ask for two forms of output, such as --drain and --brief, or for an option that the format cannot use.
Format chosen_format(const CheckOptions& options) {
  const Format implied = options.json ? Format::json : Format::text;
  const Format format = options.format.empty() ? implied : parse_enum<Format>(options.format, "format");
  // Each of these replaces the ordinary text with another form of output.
  const std::array forms{format != Format::text, options.drain, options.resume,
                         options.brief,          options.all,   !options.names.empty()};
  const auto forms_chosen = std::ranges::count(forms, true);
  const bool format_contradicts_json = options.json && format != Format::json;
  if (forms_chosen > 1 || format_contradicts_json)
    throw InputError("choose one of --json, --format, --drain, --resume, --brief, --names and --all");
  const bool is_ordinary_text_or_json = forms_chosen == 0 || format == Format::json;
  if (!options.explain.empty() && !is_ordinary_text_or_json)
    throw InputError("--explain prints text, or JSON with --json");
  if (options.checksums && format != Format::json) throw InputError("--checksums needs --json");
  return format;
}

/// Returns the names in an option's host list or @FILE, or none if the option was not given.
std::vector<std::string> hosts_of(const std::string& argument) {
  return argument.empty() ? std::vector<std::string>() : read_hostlist_argument(argument, print_diagnostic);
}

/// Returns the nodes for which the verdict must keep the whole table of checks, because the output uses it.
/// Most forms of output use no table, and the list is then empty. `chosen` holds the nodes of --node, and is
/// empty if the verdict is on all nodes.
std::vector<std::string> nodes_to_explain(const CheckOptions& options, Format format,
                                          const std::vector<std::string>& chosen,
                                          const results::ResultSet& fleet) {
  // Prometheus metrics are made from the tables of all nodes in the verdict.
  if (format == Format::prometheus) return chosen.empty() ? output::monitored_nodes(fleet) : chosen;
  if (!options.explain.empty()) return hosts_of(options.explain);
  if (format != Format::json) return {};
  // JSON on a single node has the table even without --explain, because that node's report is made from it.
  if (chosen.size() == 1) return chosen;
  if (chosen.empty() && fleet.nodes().size() == 1) return {fleet.nodes().front().name};
  return {};
}

/// Throws InputError if one of the nodes to explain is not in the verdict.
void require_in_verdict(const std::vector<std::string>& names, const diagnose::Verdict& verdict) {
  std::vector<std::string> absent;
  std::ranges::copy_if(names, std::back_inserter(absent),
                       [&](const std::string& name) { return verdict.find(name) == nullptr; });
  if (!absent.empty()) throw InputError("--explain: the verdict has no node " + fold_hostlist(absent));
}

std::vector<output::InputFile> checksums(const std::vector<std::string>& files) {
  std::vector<output::InputFile> summed;
  summed.reserve(files.size());
  for (const std::string& path : files) summed.push_back({path, sha256_of_file(path)});
  return summed;
}

}  // namespace

int exit_status(const diagnose::Verdict& verdict) {
  if (!verdict.names_with(check::Status::fail).empty()) return exit_node_failed;
  return verdict.names_with(check::Status::incomplete).empty() ? 0 : exit_incomplete;
}

int check_surveys(const CheckOptions& options) {
  const Format format = chosen_format(options);
  const auto statuses =
      options.names.empty() ? std::vector<check::Status>() : output::parse_statuses(options.names);
  const auto criteria = options.criteria.empty()
                            ? nullptr
                            : std::make_unique<check::Criteria>(check::read_criteria(options.criteria));
  std::vector<ExpectedNode> expected;
  for (std::string& name : hosts_of(options.expect)) expected.push_back({std::move(name)});
  // The results are never freed, because for a large fleet that would add 5% to the run time.
  static const results::ResultSet& fleet =
      *new results::ResultSet(results::read_results(options.files, expected));
  // The checksums take about as long as the verdict, so the two run side by side.
  // Without --checksums, no thread is started and the list is empty.
  auto file_checksums = options.checksums
                            ? std::async(std::launch::async, checksums, options.files)
                            : std::async(std::launch::deferred, checksums, std::vector<std::string>());
  const std::vector<std::string> chosen = hosts_of(options.nodes);
  const std::vector<std::string> explained =
      check::as_reported(nodes_to_explain(options, format, chosen, fleet), fleet);
  const diagnose::Verdict verdict = diagnose::judge_fleet(fleet, criteria.get(), chosen, explained);
  require_in_verdict(explained, verdict);
  if (verdict.nodes.empty()) throw InputError("nothing to check: these files have no node");

  if (format == Format::json) {
    output::write_verdict_json(verdict, fleet, criteria.get(), file_checksums.get(), std::cout);
  } else if (format == Format::junit) {
    output::write_junit(verdict, std::cout);
  } else if (format == Format::prometheus) {
    output::write_prometheus(verdict, fleet, std::cout);
  } else if (!explained.empty()) {  // For text, only --explain fills this list
    std::cout << output::explained_text(verdict);
  } else if (options.drain) {
    std::cout << output::verdict_drain_script(verdict);
  } else if (options.resume) {
    std::cout << output::verdict_resume_script(verdict);
  } else if (options.brief) {
    std::cout << output::verdict_brief(verdict);
  } else if (!statuses.empty()) {
    std::cout << output::verdict_names(verdict, statuses);
  } else {
    print_findings(output::verdict_text(verdict, criteria.get(), options.all));
  }
  return exit_status(verdict);
}

}  // namespace linksurvey::cli
