#include "results.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>
#include <utility>

#include "linksurvey/model/codec.hpp"
#include "linksurvey/store/part_file.hpp"

namespace linksurvey::store {
namespace {

std::size_t exchange_file_size_limit(std::size_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const std::size_t earlier = std::exchange(limit.rlim_cur, bytes);
  setrlimit(RLIMIT_FSIZE, &limit);
  return earlier;
}

Measurement example_measurement(GpuPosition gpu, int index, std::mt19937& random) {
  Measurement measurement{.gpu = gpu, .direction = Direction::h2d, .at_seconds = index * 0.05};
  if (index == 1) {
    measurement.status = Status::skipped;
    measurement.cause = Cause::not_applicable;
    measurement.reason = "one NUMA node";
    return measurement;
  }
  std::normal_distribution<double> rate(26e9, 1e8);
  measurement.bytes_per_second = rate(random);
  measurement.sample_count = 8 + index % 25;
  for (int sample = 0; sample < measurement.sample_count; ++sample) {
    measurement.samples.push_back({rate(random) * 0.003, 0.003});
  }
  return measurement;
}

}  // namespace

NodeResult example_result(const std::string& name, int gpus, int measurements_per_gpu) {
  NodeResult result;
  result.node = {.name = name, .partition = "a100", .job = "41", .run = "41.0", .ending = Ending::finished};
  result.numa_nodes = {{.os_index = NumaId{0}, .cores = 32}};
  result.neighbours = {{"0000:00:01.0", "0000:02:00.0", "InfiniBand controller"}};
  result.hwloc_xml = "<topology>" + name + "</topology>";
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 random(seed);
  for (GpuPosition gpu{}; gpu < gpus; ++gpu) {
    result.gpus.push_back(
        {.gpu = gpu, .pci = "0000:0" + std::to_string(gpu) + ":00.0", .uuid = "GPU-" + name});
    result.hops.push_back({.gpu = gpu, .loaded = {4, 16}});
    result.fits.push_back({.gpu = gpu, .direction = Direction::h2d, .latency_seconds = 2e-6});
    for (int index = 0; index < measurements_per_gpu; ++index) {
      result.measurements.push_back(example_measurement(gpu, index, random));
    }
  }
  return result;
}

std::string bytes_of(const std::vector<NodeResult>& results) { return encode(results); }

void write_results(const std::filesystem::path& path, const std::vector<NodeResult>& results,
                   const std::vector<ExpectedNode>& expected) {
  SurveyWriter writer(path, true);
  for (const NodeResult& result : results) writer.append(result);
  for (const ExpectedNode& node : expected) writer.expect(node);
  writer.commit();
}

void write_part(const std::filesystem::path& path, const NodeResult& result) {
  PartWriter(path).save(result);
}

std::vector<NodeResult> read_results(const std::filesystem::path& path, Detail detail) {
  std::vector<NodeResult> results;
  read_survey(path, detail, [&](NodeResult&& result) { results.push_back(std::move(result)); });
  return results;
}

std::string file_content(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

std::vector<std::string> files_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

FileSizeLimit::FileSizeLimit(std::size_t bytes) : earlier_bytes_(exchange_file_size_limit(bytes)) {
  std::signal(SIGXFSZ, SIG_IGN);
}

FileSizeLimit::~FileSizeLimit() { exchange_file_size_limit(earlier_bytes_); }

}  // namespace linksurvey::store
