#include "linksurvey/store/merge.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

/// Returns the nodes of --expect and --not-tested, each in the partition of --partition. Only those of
/// --not-tested have a reason. Throws InputError for a malformed --not-tested, for a host list file that is
/// also the output, or for --partition without either option.
std::vector<ExpectedNode> nodes_expected_by(const MergeOptions& options) {
  std::vector<ExpectedNode> nodes;
  const auto add = [&](std::string_view hosts, std::string_view reason) {
    check_not_hostlist_file(options.output, hosts);
    for (std::string& name : read_hostlist_argument(hosts, print_diagnostic)) {
      nodes.push_back(
          {.name = std::move(name), .partition = options.partition, .reason = std::string(reason)});
    }
  };
  for (const std::string& hosts : options.expect) add(hosts, /*reason=*/"");
  for (const std::string_view entry : options.not_tested) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos || trimmed(entry.substr(0, equals)).empty()) {
      throw InputError(
          fmt::format("--not-tested takes HOSTLIST=REASON, like 'gpu[07,12]=down', not '{}'", entry));
    }
    add(entry.substr(0, equals), trimmed(entry.substr(equals + 1)));
  }
  if (!options.partition.empty() && options.expect.empty() && options.not_tested.empty()) {
    throw InputError(
        "--partition applies only to the nodes of --expect and --not-tested: give one of those too");
  }
  return nodes;
}

/// Returns the line that sums up a merge, such as "wrote all.h5: 2 nodes from 2 files; 2 never reported
/// (n[3-4])".
std::string merge_account_line(const store::MergeAccount& account, std::string_view output) {
  const auto counted = [](std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  std::string line = fmt::format("wrote {}: {}", output, counted(account.nodes, "node"));
  if (account.runs != account.nodes) line += fmt::format(" in {}", counted(account.runs, "run"));
  line += fmt::format(" from {}", counted(account.files, "file"));
  if (account.duplicates > 0) line += fmt::format("; {} dropped", counted(account.duplicates, "duplicate"));
  if (account.skipped > 0) line += fmt::format("; {} skipped", counted(account.skipped, "input"));
  const auto add_names = [&](const std::vector<std::string>& names, std::string_view state) {
    if (!names.empty()) line += fmt::format("; {} {} ({})", names.size(), state, fold_hostlist(names));
  };
  add_names(account.unfinished, "did not finish");
  add_names(account.unreported, "never reported");
  return line;
}

}  // namespace

int merge_surveys(const MergeOptions& options) {
  ignore_closed_pipes();
  const store::MergeRequest request{.inputs = {options.inputs.begin(), options.inputs.end()},
                                    .output = options.output,
                                    .replace = options.force,
                                    .expected = nodes_expected_by(options)};
  const store::MergeAccount account = store::merge_surveys(request, print_diagnostic);
  print_diagnostic(merge_account_line(account, options.output));
  return 0;
}

}  // namespace linksurvey::cli
