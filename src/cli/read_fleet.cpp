#include "read_fleet.hpp"

#include "linksurvey/store/survey_file.hpp"

namespace linksurvey {

FleetDigest read_fleet(const std::vector<std::string>& files,
                       const std::function<void(const NodeResult&)>& also) {
  FleetDigest fleet;
  for (const std::string& file : files) {
    const std::vector<ExpectedNode> expected = read_survey(file, Detail::figures, [&](NodeResult&& run) {
      if (also) also(run);
      fleet.add(std::move(run));
    });
    fleet.expected.insert(fleet.expected.end(), expected.begin(), expected.end());
  }
  return fleet;
}

}  // namespace linksurvey
