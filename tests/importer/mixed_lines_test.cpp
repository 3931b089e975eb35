// Properties of reading labelled lines, over orders and cuts that examples cannot cover.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::importer {
namespace {

constexpr int hosts = 4;

/// GPU 1 of host 3 uploads 31.25 GB/s.
double rate_of(int host, int gpu) { return 10.0 * host + gpu + 0.25; }

std::string log_of(int host) {
  std::string text = "nvbandwidth Version: v0.10.0\nDriver Version: 580.1\n";
  for (const char* test : {"host_to_device_memcpy_ce", "device_to_host_memcpy_ce"}) {
    text += fmt::format(
        "Running {0}.\nmemcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n    0    1\n"
        " 0    {1:.2f}    {2:.2f}\nSUM {0} 1.00\n",
        test, rate_of(host, 0), rate_of(host, 1));
  }
  return text + "NOTE: The reported results may not reflect the full capabilities of the platform.\n";
}

std::string mixed_at_random(std::string_view label, std::mt19937& random) {
  std::vector<std::vector<std::string>> lines;
  std::vector<int> turns;
  for (int host = 0; host < hosts; ++host) {
    lines.push_back(split(log_of(host), "\n"));
    turns.insert(turns.end(), lines.back().size(), host);
  }
  std::ranges::shuffle(turns, random);
  std::string text;
  std::vector<std::size_t> next_line(hosts);
  for (const int host : turns)
    text += fmt::format(fmt::runtime(label), host) + lines[host][next_line[host]++] + "\n";
  return text;
}

std::vector<NodeResult> runs_of(const std::string& text) {
  std::vector<NodeResult> runs;
  for (const LoggedNode& node : group_by_node(read_calls(text, "all.txt"), ""))
    make_runs(node, {}, "", [&](const NodeResult& run) { runs.push_back(run); });
  return runs;
}

/// Expects that every rate of the run is its own host's, and returns how many it has.
int count_own_rates(const NodeResult& run) {
  int count = 0;
  for (const Measurement& row : run.measurements) {
    if (row.status != Status::ok) continue;
    EXPECT_DOUBLE_EQ(row.bytes_per_second, rate_of(run.node.name.back() - '0', row.gpu) * gigabyte)
        << run.node.name;
    ++count;
  }
  return count;
}

TEST(MixedLines, AnyOrderGivesEachHostItsOwnRates) {
  std::mt19937 random(1);
  for (const char* label : {"n{}: ", "{}: ", "[1,{}]<stdout>:", "[pod/n{}/main] ", "n{}\t"}) {
    for (int round = 0; round < 20; ++round) {
      const std::string text = mixed_at_random(label, random);
      SCOPED_TRACE(text);
      const std::vector<NodeResult> runs = runs_of(text);
      ASSERT_EQ(runs.size(), hosts);
      for (const NodeResult& run : runs) {
        EXPECT_EQ(run.node.ending, Ending::finished);
        EXPECT_EQ(count_own_rates(run), 4);
      }
    }
  }
}

TEST(MixedLines, ACutAtAnyByteGivesNoWrongRateAndNoWholeRunThatLacksATest) {
  std::string whole_host;
  std::string cut_host;
  for (const std::string& line : split(log_of(1), "\n")) whole_host += "n1: " + line + "\n";
  for (const std::string& line : split(log_of(2), "\n")) cut_host += "n2: " + line + "\n";
  for (std::size_t length = std::string_view("n2:").size(); length <= cut_host.size(); ++length) {
    SCOPED_TRACE(cut_host.substr(0, length));
    const std::vector<NodeResult> runs = runs_of(whole_host + cut_host.substr(0, length));
    ASSERT_EQ(runs.size(), 2);
    EXPECT_EQ(runs[0].node.ending, Ending::finished);
    const int rates = count_own_rates(runs[1]);
    EXPECT_TRUE(rates == 4 || runs[1].node.ending == Ending::cut_off);
  }
}

}  // namespace
}  // namespace linksurvey::importer
