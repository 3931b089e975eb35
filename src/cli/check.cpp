#include <algorithm>
#include <iostream>
#include <memory>

#include "commands.hpp"
#include "linksurvey/output/verdict_json.hpp"
#include "linksurvey/output/verdict_lists.hpp"
#include "linksurvey/output/verdict_text.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "read_fleet.hpp"

namespace linksurvey::cli {
namespace {

void require_one_verdict_form(const CheckOptions& options) {
  if (std::ranges::count(
          std::array{options.json, options.drain, options.brief, options.all, !options.names.empty()}, true) >
      1)
    throw InputError("choose one of --json, --drain, --brief, --names and --all");
  if (options.checksums && !options.json) throw InputError("--checksums needs --json");
}

}  // namespace

int check_surveys(const CheckOptions& options) {
  require_one_verdict_form(options);
  const auto statuses =
      options.names.empty() ? std::vector<check::Severity>() : output::parse_statuses(options.names);
  const auto criteria = options.criteria.empty()
                            ? nullptr
                            : std::make_unique<check::Criteria>(check::read_criteria(options.criteria));
  const auto expected =
      options.expect.empty() ? std::vector<std::string>() : read_hostlist_argument(options.expect);

  results::ResultSet fleet = read_fleet(options.files);
  for (const std::string& name : expected) fleet.expected.push_back({name});
  const check::Verdict verdict = check::judge_fleet(fleet, criteria.get());
  if (verdict.nodes.empty()) throw InputError("nothing to check: these files have no node");

  if (options.json) {
    output::write_verdict_json(verdict, criteria.get(),
                               options.checksums ? options.files : std::vector<std::string>(), std::cout);
  } else if (options.drain) {
    std::cout << output::verdict_drain_script(verdict);
  } else if (options.brief) {
    std::cout << output::verdict_brief(verdict);
  } else if (!statuses.empty()) {
    std::cout << output::verdict_names(verdict, statuses);
  } else {
    std::cout << output::verdict_text(verdict, criteria.get(), options.all);
  }
  return verdict_exit_status(verdict);
}

}  // namespace linksurvey::cli
