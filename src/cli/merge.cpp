#include "linksurvey/store/merge.hpp"

#include <fmt/format.h>

#include <memory>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

struct MergeArguments {
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> expect;
  std::string partition;
  std::vector<std::string> not_tested;
  bool force = false;
};

std::vector<ExpectedNode> nodes_expected_by(const MergeArguments& arguments) {
  std::vector<ExpectedNode> nodes;
  const auto add = [&](std::string_view hosts, std::string_view reason) {
    for (std::string& name : read_hostlist_argument(hosts)) {
      nodes.push_back({std::move(name), arguments.partition, std::string(reason)});
    }
  };
  for (const std::string& hosts : arguments.expect) add(hosts, "");
  for (const std::string_view entry : arguments.not_tested) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos || trimmed(entry.substr(0, equals)).empty()) {
      throw InputError(
          fmt::format("--not-tested takes HOSTLIST=REASON, like 'gpu[07,12]=down', not '{}'", entry));
    }
    add(entry.substr(0, equals), trimmed(entry.substr(equals + 1)));
  }
  if (!arguments.partition.empty() && arguments.expect.empty() && arguments.not_tested.empty()) {
    throw InputError("--partition is that of the nodes of --expect and --not-tested: give one of those too");
  }
  return nodes;
}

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

int run_merge(const MergeArguments& arguments) {
  const store::MergeRequest request{.inputs = {arguments.inputs.begin(), arguments.inputs.end()},
                                    .output = arguments.output,
                                    .replace = arguments.force,
                                    .expected = nodes_expected_by(arguments)};
  print_diagnostic(merge_account_line(store::merge_surveys(request, print_diagnostic), arguments.output));
  return 0;
}

Command define_merge() {
  const auto arguments = std::make_shared<MergeArguments>();
  return {"merge",
          "Build one survey from part files and other surveys",
          {{"inputs", &arguments->inputs, "FILE_OR_DIR",
            "Surveys, parts, and folders to search for *.h5 and *.part"},
           {"-o,--output", &arguments->output, "FILE", "The survey to write", true},
           {"--expect", &arguments->expect, "HOSTLIST|@FILE", "Nodes that should have reported"},
           {"--not-tested", &arguments->not_tested, "HOSTLIST=REASON",
            "Expected nodes that could not be surveyed, and why; may be repeated"},
           {"--partition", &arguments->partition, "NAME", "Partition of the --expect and --not-tested nodes"},
           {"--force", &arguments->force, "", "Replace the output file if it exists"}},
          [arguments] { return run_merge(*arguments); }};
}

const Registration merge_registration(define_merge);

}  // namespace
}  // namespace linksurvey::cli
