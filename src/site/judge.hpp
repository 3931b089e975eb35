#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "linksurvey/check/check.hpp"

// The one place where the job controller calls `check`.

namespace linksurvey::site {

/// Which lines of the criteria apply. A health check runs only the quick profile, so it ignores the lines
/// about other tests.
enum class CriteriaLines : std::uint8_t { all, of_quick_profile };

/// What the controller needs to know of a node's verdict.
struct NodeStatus {
  check::Status standing = check::Status::incomplete;  ///< The status of its worst check
  std::string job;                                     ///< Its latest job, or empty if it never reported
  std::size_t runs = 0;                                ///< How many runs it has in that job
  bool fails_by_fact = false;  ///< It has a fault that needs no second run, such as a hang
  bool has_unconfirmed_rate = false;
  bool is_disturbed = false;
  std::string criteria_mismatch;  ///< Why the criteria do not apply to it, or empty if they do

  /// Whether the node passed, with or without a warning.
  bool is_accepted() const { return standing == check::Status::pass || standing == check::Status::warn; }
};

/// The status of each node, by its name.
using Verdicts = std::map<std::string, NodeStatus>;

/// Reads surveys and judges their nodes as `linksurvey check` does. It gives the verdict in each form that
/// the jobs and the health check need.
class Judgement {
 public:
  /// `criteria` may be empty. If `only` is given, just those nodes are judged, and the others serve as their
  /// peers. Throws InputError for a file that cannot be used.
  Judgement(const std::vector<std::string>& surveys, const std::filesystem::path& criteria,
            const std::vector<std::string>& only = {}, CriteriaLines lines = CriteriaLines::all);
  Judgement(Judgement&&) noexcept;
  Judgement& operator=(Judgement&&) noexcept;
  ~Judgement();

  const Verdicts& nodes() const { return nodes_; }
  /// Returns the exit status of `check`: 1 if a node failed, else 3 if one is incomplete, else 0.
  int exit_status() const;

  /// What `show` prints, an empty line, and what `check` prints.
  std::string text() const;
  /// The health check's short line on the first node.
  std::string health_line() const;
  /// Returns the first node's findings in full, each as one line of text.
  std::vector<std::string> health_findings() const;
  /// What `check --format prometheus` prints.
  std::string metrics() const;
  /// What `compare --by partition` prints. Throws InputError where there is nothing to compare.
  std::string comparison() const;

 private:
  struct Details;
  std::unique_ptr<Details> details_;
  Verdicts nodes_;
};

/// Throws InputError if the criteria cannot be read.
void check_criteria(const std::filesystem::path& criteria);

}  // namespace linksurvey::site
