#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/measure/settings.hpp"

// A command is a function of its options, which options.cpp fills in. It returns the exit status, and
// `main` turns whatever it throws into one line on standard error and exit status 2.

// Declared only: CLI11's header adds seconds to each file that includes it.
namespace CLI {
class App;
}

namespace linksurvey::cli {

/// Runs the command that the arguments name, and returns its exit status.
int parse_and_run(int argc, char** argv);

/// Returns the manual page linksurvey(1) as roff. Its commands and options are taken from the parser, so that
/// they always agree with --help.
std::string man_page(const CLI::App& program);

struct BaselineOptions {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};
/// `linksurvey baseline`: writes a criteria file from the healthy nodes of the surveys.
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
/// `linksurvey check`: judges the surveys and prints the verdict, which also decides the exit status.
int check_surveys(const CheckOptions& options);

struct CompareOptions {
  std::vector<std::string> files;
  std::string by = "partition";
  bool all = false;
  bool json = false;
};
/// `linksurvey compare`: prints how the partitions, hardware classes or runs differ.
int compare_surveys(const CompareOptions& options);

struct ExportOptions {
  std::vector<std::string> files;
  std::string format = "csv";
};
/// `linksurvey export`: prints the measurements as CSV or JSON.
int export_surveys(const ExportOptions& options);

struct ImportOptions {
  std::vector<std::string> files;
  std::string output;
  std::string node;
  std::string partition;
  std::string model;
  bool force = false;
};
/// `linksurvey import`: writes a survey from nvbandwidth's logs, and says how it understood them.
int import_logs(const ImportOptions& options);

struct MergeOptions {
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> expect;
  std::string partition;
  std::vector<std::string> not_tested;
  bool force = false;
};
/// `linksurvey merge`: writes one survey from the inputs, and says in one line what it holds.
int merge_surveys(const MergeOptions& options);

struct PredictOptions {
  std::string file;
  std::uint64_t upload_bytes = 0;
  double kernel_seconds = 0;
  std::uint64_t download_bytes = 0;
  int chunks = unknown_count;  ///< The value of --chunks, or unknown for the best count
  std::string node;
  int gpu = unknown_count;  ///< The position of --gpu, or unknown for all GPUs
  bool json = false;
};
/// `linksurvey predict`: prints how long an upload, a kernel and a download would take at the survey's rates.
int predict_workload(const PredictOptions& options);

struct ShowOptions {
  std::vector<std::string> files;
  std::string nodes;
  bool json = false;
};
/// `linksurvey show`: prints an overview of the rates. With --node the overview covers only those nodes, and
/// their details follow.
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
/// `linksurvey simulate`: surveys a scenario's nodes one after the other in this process, writes the survey,
/// and prints a summary. It returns 0 even if a node fails.
int simulate_survey(const SimulateOptions& options);

struct RunOptions : SurveyOptions {
  std::string criteria;
  std::string job;
  std::string partition;
  std::string node_name;
  bool dry_run = false;
  bool json = false;
};
/// `linksurvey run`: does this process's part of the survey. Under a launcher, every rank calls it. It
/// returns only for --dry-run. A real run ends the process itself, with the run's exit status.
int run_survey(const RunOptions& options);
/// Ends a `run` that cannot start, and never returns. Without a launcher, it throws InputError. Under a
/// launcher it tells the other ranks, so that they all exit and only rank 0 prints the cause.
int refuse_run(const std::string& cause);

struct TopologyOptions {
  std::optional<std::string> input;
  std::string scenario;
  bool json = false;
};
/// `linksurvey topology`: prints the layout of this machine, of the topology file (hwloc XML) in `input`, or
/// of the first node of `scenario`.
int show_topology(const TopologyOptions& options);

}  // namespace linksurvey::cli
