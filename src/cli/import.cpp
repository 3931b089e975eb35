#include <fmt/format.h>

#include <map>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/runner/node_survey.hpp"
#include "linksurvey/store/nvbandwidth.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/version.hpp"

namespace linksurvey::cli {
namespace {

/// --node, or else the log's host less its domain, or else the file's name.
std::string node_of(const store::NvbandwidthLog& log, const std::filesystem::path& file,
                    const std::string& option) {
  std::string name = !option.empty()    ? option
                     : log.host.empty() ? file.stem().string()
                                        : log.host.substr(0, log.host.find('.'));
  if (name.empty() || name.size() > max_name_bytes || name.find_first_of(",[] ") != name.npos ||
      printable(name) != name)
    throw InputError(
        fmt::format("{}: '{:.80}' cannot be a node's name: give one with --node", file.string(), name));
  return name;
}

}  // namespace

int import_logs(const ImportOptions& options) {
  ignore_closed_pipes();
  for (const std::string& file : options.files) check_not_input(options.output, file, "one of the logs");
  if (options.partition.size() > max_name_bytes)
    throw InputError(fmt::format("--partition is over the limit of {} bytes", max_name_bytes));
  store::SurveyWriter writer(options.output, options.force);
  NodeRecord identity{.partition = options.partition, .job = runner::new_run_id()};
  identity.linksurvey_version = program_version();
  std::map<std::string, int> runs;
  std::vector<std::string> named_by_file;
  for (const std::string& file : options.files) {
    for (const store::NvbandwidthLog& log :
         store::parse_nvbandwidth(read_text_file(file, store::max_log_bytes), file)) {
      identity.name = node_of(log, file, options.node);
      const int run = ++runs[identity.name];
      if (log.host.empty() && options.node.empty()) {
        if (run > 1) {
          throw InputError(
              fmt::format("{} names no host, and '{}' has a run already: import each node's logs by "
                          "themselves with --node, and merge the surveys",
                          file, identity.name));
        }
        named_by_file.push_back(identity.name);
      }
      identity.run = fmt::format("{}-{:04}", identity.job, run);
      writer.append(store::imported_run(log, identity));
      if (run == 1) writer.expect({identity.name, options.partition});
    }
  }
  writer.commit();

  std::vector<std::string> repeated;
  for (const auto& [name, count] : runs) {
    if (count > 1) repeated.push_back(name);
  }
  if (!named_by_file.empty())
    print_diagnostic("named after its file, since the log has no host name: " + fold_hostlist(named_by_file));
  if (!repeated.empty())
    print_diagnostic("several logs are taken as repeats of one node: " + fold_hostlist(repeated));
  print_diagnostic(fmt::format("wrote {}: {} node{} from nvbandwidth", options.output, runs.size(),
                               runs.size() == 1 ? "" : "s"));
  return 0;
}

}  // namespace linksurvey::cli
