#include <fmt/format.h>

#include <map>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/model/imported.hpp"
#include "linksurvey/runner/node_survey.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/version.hpp"

namespace linksurvey::cli {
namespace {

using importer::Call, importer::Outcome;

/// A survey stores this many bytes of a GPU's model name.
constexpr std::size_t max_model_bytes = 96;

/// Throws InputError if a log does not exist or is also the output, or if a name cannot be stored.
void check_options(const ImportOptions& options) {
  for (const std::string& file : options.files) {
    check_not_input(options.output, file, "one of the logs");
    // A mistyped name is wrong usage, and not the log of a bad node.
    std::error_code error;
    const bool is_absent = !std::filesystem::exists(file, error) && !error;
    if (is_absent) throw InputError(fmt::format("cannot read {}: No such file or directory", file));
  }
  if (!options.node.empty() && !importer::is_node_name(options.node))
    throw InputError(fmt::format("--node: '{:.80}' cannot be a node's name", options.node));
  if (options.partition.size() > max_name_bytes)
    throw InputError(fmt::format("--partition is over the limit of {} bytes", max_name_bytes));
  if (options.model.size() > max_model_bytes)
    throw InputError(fmt::format("--model is over the limit of {} bytes", max_model_bytes));
}

/// Reads the logs, and returns each call of nvbandwidth in them. A file that cannot be read becomes a call
/// that says why, so that it neither stops the import nor is lost.
std::vector<Call> calls_of(const std::vector<std::string>& files) {
  std::vector<Call> calls;
  for (const std::string& file : files) {
    try {
      std::ranges::move(importer::read_calls(read_text_file(file, importer::max_log_bytes), file),
                        std::back_inserter(calls));
    } catch (const InputError& error) {
      std::string reason = error.what();
      // The file's name is printed in front of the reason, so the reason need not repeat it.
      if (reason.starts_with(file + ' ')) reason.replace(0, file.size(), "it");
      calls.push_back({.file = file, .outcome = Outcome::unreadable, .reason = reason});
    }
  }
  return calls;
}

/// Throws InputError if no call shows a test or a failure of nvbandwidth, because there is then no survey to
/// write.
void require_a_usable_call(const std::vector<Call>& calls) {
  const auto is_usable = [](const Call& call) {
    return call.outcome != Outcome::nothing && call.outcome != Outcome::unreadable;
  };
  if (std::ranges::any_of(calls, is_usable)) return;
  // The message quotes one call only: the first unreadable one, or else the first call. Only `nothing` and
  // `unreadable` are left here, and `unreadable` is the greater.
  const Call& worst = *std::ranges::max_element(calls, {}, &Call::outcome);
  const std::string place = worst.line > 0 ? fmt::format("{}:{}", worst.file, worst.line) : worst.file;
  const bool has_other_files = calls.front().file != calls.back().file;
  throw InputError(fmt::format("{}: {}{}", place, worst.reason,
                               has_other_files ? "; the other files have no usable log either" : ""));
}

/// Collects what the user should know about how the logs were understood, to print each remark once with a
/// host list.
class Remarks {
 public:
  /// Remembers the node if its name was taken from a file's name, or if its logs gave more than one run.
  void note_node(const importer::LoggedNode& node, int runs) {
    if (node.is_named_after_file) named_after_file_.push_back(node.name);
    if (runs > 1) repeated_.push_back(node.name);
  }

  /// Remembers the run's node if its log is unreadable, cut off or shows a failure, or if its GPU model is
  /// unknown.
  void note_run(const NodeResult& run) {
    if (!run.node.reason.empty()) nodes_by_failure_[run.node.reason].push_back(run.node.name);
    if (!run.gpus.empty() && run.gpus.front().model.starts_with(unnamed_gpu_model))
      without_model_.push_back(run.node.name);
  }

  void print() const {
    for (const auto& [reason, nodes] : nodes_by_failure_)
      print_diagnostic(fmt::format("{}: {}", fold_hostlist(nodes), reason));
    print_list("named after its file, since the log has no host name of its own", named_after_file_);
    print_list("several logs are taken as repeats of one node", repeated_);
    print_list(
        "the log names no GPU model, so these nodes are compared only with such nodes of the same partition "
        "(--model names it)",
        without_model_);
  }

 private:
  static void print_list(std::string_view remark, const std::vector<std::string>& nodes) {
    if (!nodes.empty()) print_diagnostic(fmt::format("{}: {}", remark, fold_hostlist(nodes)));
  }

  std::map<std::string, std::vector<std::string>> nodes_by_failure_;
  std::vector<std::string> named_after_file_;
  std::vector<std::string> repeated_;
  std::vector<std::string> without_model_;
};

}  // namespace

int import_logs(const ImportOptions& options) {
  ignore_closed_pipes();
  check_options(options);
  store::SurveyWriter writer(options.output, options.force);
  std::vector<Call> calls = calls_of(options.files);
  require_a_usable_call(calls);
  const std::vector<importer::LoggedNode> nodes = importer::group_by_node(std::move(calls), options.node);

  // All runs of one import belong to one job, which gets a new id.
  NodeRecord identity{.partition = options.partition, .job = runner::new_run_id()};
  identity.linksurvey_version = program_version();
  Remarks remarks;
  for (const importer::LoggedNode& node : nodes) {
    int runs = 0;
    importer::make_runs(node, identity, options.model, [&](const NodeResult& run) {
      writer.append(run);
      remarks.note_run(run);
      ++runs;
    });
    writer.expect({.name = node.name, .partition = options.partition});
    remarks.note_node(node, runs);
  }
  writer.commit();

  remarks.print();
  print_diagnostic(fmt::format("wrote {}: {} node{} from nvbandwidth", options.output, nodes.size(),
                               nodes.size() == 1 ? "" : "s"));
  return 0;
}

}  // namespace linksurvey::cli
