#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/measure/settings.hpp"

// A command is a function of its options, which options.cpp fills in. It returns the exit status, and
// whatever it throws becomes one line and exit 2.

// Declared only: CLI11's header adds seconds to each file that includes it.
namespace CLI {
class App;
}

namespace linksurvey::cli {

/// Runs the command that the arguments name, and returns its exit status.
int parse_and_run(int argc, char** argv);

/// linksurvey(1) as roff, made from the options' own definitions so that it cannot go stale.
std::string man_page(const CLI::App& program);

struct BaselineOptions {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};
int write_baseline(const BaselineOptions& options);

struct CheckOptions {
  std::vector<std::string> files;
  std::string criteria;
  std::string expect;
  std::string names;
  std::string format;
  std::string nodes;
  std::string explain;
  bool json = false;
  bool drain = false;
  bool resume = false;
  bool brief = false;
  bool all = false;
  bool checksums = false;
};
int check_surveys(const CheckOptions& options);

struct CompareOptions {
  std::vector<std::string> files;
  std::string by = "partition";
  bool all = false;
  bool json = false;
};
int compare_surveys(const CompareOptions& options);

struct ExportOptions {
  std::vector<std::string> files;
  std::string format = "csv";
};
int export_surveys(const ExportOptions& options);

struct ImportOptions {
  std::vector<std::string> files;
  std::string output;
  std::string node;
  std::string partition;
  std::string model;
  bool force = false;
};
int import_logs(const ImportOptions& options);

struct MergeOptions {
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> expect;
  std::string partition;
  std::vector<std::string> not_tested;
  bool force = false;
};
int merge_surveys(const MergeOptions& options);

struct PredictOptions {
  std::string file;
  std::uint64_t upload_bytes = 0;
  double kernel_seconds = 0;
  std::uint64_t download_bytes = 0;
  int chunks = unknown_count;
  std::string node;
  int gpu = unknown_count;
  bool json = false;
};
int predict_workload(const PredictOptions& options);

struct ShowOptions {
  std::vector<std::string> files;
  std::string nodes;
  bool json = false;
};
int show_surveys(const ShowOptions& options);

/// What `run` and `simulate` share.
struct SurveyOptions {
  std::string scenario;
  std::string output;
  bool force = false;
  std::string label;
  measure::Settings settings;
};

struct SimulateOptions : SurveyOptions {
  std::string nodes;
};
int simulate_survey(const SimulateOptions& options);

struct RunOptions : SurveyOptions {
  std::string criteria;
  std::string job;
  std::string partition;
  std::string node_name;
  bool dry_run = false;
  bool json = false;
};
int run_survey(const RunOptions& options);
/// For a `run` that cannot start. Under a launcher the ranks agree on that, and rank 0 prints the cause.
int refuse_run(const std::string& cause);

struct TopologyOptions {
  std::optional<std::string> input;
  bool json = false;
};
int show_topology(const TopologyOptions& options);

}  // namespace linksurvey::cli
