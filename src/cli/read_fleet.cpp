#include "read_fleet.hpp"

#include "console.hpp"
#include "linksurvey/store/survey_file.hpp"

namespace linksurvey::cli {

results::ResultSet read_fleet(const std::vector<std::string>& files,
                              const std::function<void(const NodeResult&)>& also) {
  results::ResultSet fleet;
  for (const std::string& file : files) {
    const std::vector<ExpectedNode> expected =
        store::read_survey(file, store::Detail::figures, [&](NodeResult&& run) {
          if (also) also(run);
          fleet.add(std::move(run));
        });
    fleet.expected.insert(fleet.expected.end(), expected.begin(), expected.end());
  }
  return fleet;
}

int verdict_exit_status(const check::Verdict& verdict) {
  if (!verdict.names_with(check::Severity::fail).empty()) return exit_node_failed;
  return verdict.names_with(check::Severity::incomplete).empty() ? 0 : exit_incomplete;
}

}  // namespace linksurvey::cli
