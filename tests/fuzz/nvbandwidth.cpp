#include <cmath>
#include <set>

#include "harness.hpp"
#include "linksurvey/importer/nodes.hpp"

namespace linksurvey {
namespace {

void check_run(const NodeResult& run) {
  insist(run.gpus.size() <= importer::max_log_gpus, "the limit on GPUs holds");
  insist(!run.measurements.empty() || run.node.ending != Ending::finished,
         "a run with no rows is never whole");
  insist(run.node.reason.empty() == (run.node.ending == Ending::finished),
         "a run that is not whole says why");
  for (const GpuRecord& gpu : run.gpus) insist(!gpu.model.empty(), "every GPU has a model to be pooled by");
  for (const Measurement& row : run.measurements) {
    insist(row.gpu >= 0 && row.gpu < std::ssize(run.gpus), "a row is about one of the GPUs");
    insist((row.status == Status::ok) == (row.bytes_per_second > 0), "only a positive rate is a result");
    insist(!std::isinf(row.bytes_per_second), "a rate is finite");
  }
}

}  // namespace
}  // namespace linksurvey

/// The input is one file, or two with a NUL between them.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace linksurvey;
  const std::string_view text = fuzzed_text(data, size);
  const std::size_t end_of_first = text.find('\0');
  std::vector<importer::Call> calls;
  const auto read = [&](std::string_view content, const std::string& file) {
    const std::vector<importer::Call> found = importer::read_calls(std::string(content), file);
    insist(!found.empty(), "every file leaves a trace");
    calls.insert(calls.end(), found.begin(), found.end());
  };
  if (!accepts([&] { read(text.substr(0, end_of_first), "a/n1.log"); })) return 0;
  if (end_of_first != text.npos && !accepts([&] { read(text.substr(end_of_first + 1), "b/n1.log"); }))
    return 0;

  accepts([&] { importer::group_by_node(calls, "n1"); }, "--node");
  std::set<std::string> names;
  for (const importer::LoggedNode& node : importer::group_by_node(calls, "")) {
    insist(importer::is_node_name(node.name), "a host list can hold every name");
    insist(names.insert(node.name).second, "no two nodes have one name");
    importer::make_runs(node, {}, "", check_run);
  }
  insist(!names.empty(), "the files give at least one node");
  return 0;
}
