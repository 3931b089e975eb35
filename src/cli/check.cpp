#include <algorithm>
#include <iostream>
#include <memory>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"

namespace linksurvey::cli {
namespace {

void require_one_verdict_form(const CheckOptions& options) {
  if (std::ranges::count(std::array{options.json, options.drain, options.resume, options.brief, options.all,
                                    !options.names.empty()},
                         true) > 1)
    throw InputError("choose one of --json, --drain, --resume, --brief, --names and --all");
  if (options.checksums && !options.json) throw InputError("--checksums needs --json");
}

}  // namespace

int exit_status(const check::Verdict& verdict) {
  if (!verdict.names_with(check::Severity::fail).empty()) return exit_node_failed;
  return verdict.names_with(check::Severity::incomplete).empty() ? 0 : exit_incomplete;
}

int check_surveys(const CheckOptions& options) {
  require_one_verdict_form(options);
  const auto statuses =
      options.names.empty() ? std::vector<check::Severity>() : output::parse_statuses(options.names);
  const auto criteria = options.criteria.empty()
                            ? nullptr
                            : std::make_unique<check::Criteria>(check::read_criteria(options.criteria));
  std::vector<ExpectedNode> expected;
  if (!options.expect.empty()) {
    for (std::string& name : read_hostlist_argument(options.expect, print_diagnostic))
      expected.push_back({std::move(name)});
  }
  const results::ResultSet fleet = results::read_results(options.files, expected);
  const check::Verdict verdict =
      check::judge_fleet(fleet, criteria.get(),
                         options.nodes.empty() ? std::vector<std::string>()
                                               : read_hostlist_argument(options.nodes, print_diagnostic));
  if (verdict.nodes.empty()) throw InputError("nothing to check: these files have no node");

  if (options.json) {
    output::write_verdict_json(verdict, criteria.get(),
                               options.checksums ? options.files : std::vector<std::string>(), std::cout);
  } else if (options.drain) {
    std::cout << output::verdict_drain_script(verdict);
  } else if (options.resume) {
    std::cout << output::verdict_resume_script(verdict);
  } else if (options.brief) {
    std::cout << output::verdict_brief(verdict);
  } else if (!statuses.empty()) {
    std::cout << output::verdict_names(verdict, statuses);
  } else {
    std::cout << output::verdict_text(verdict, criteria.get(), options.all);
  }
  return exit_status(verdict);
}

}  // namespace linksurvey::cli
