#include "slurm_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// The value of each of these keys fills its line, and may contain spaces and equals signs.
constexpr auto free_text_keys = std::to_array<std::string_view>({"Reason", "Comment", "Extra", "OS"});
/// How `scontrol show topology` starts the line of a switch, a block, a ring or a torus.
constexpr auto topology_keys =
    std::to_array<std::string_view>({"SwitchName", "BlockName", "RingName", "TorusName"});

/// One record of `scontrol show`. A key that it lacks, or whose value is "(null)" or "N/A", reads as empty.
class Record {
 public:
  /// If a key occurs twice, the first value is kept.
  void add(std::string_view key, std::string_view value) {
    values_.try_emplace(std::string(key), value == "(null)" || value == "N/A" ? "" : value);
  }

  std::string operator[](std::string_view key) const {
    const auto found = values_.find(std::string(key));
    return found == values_.end() ? "" : found->second;
  }

 private:
  std::map<std::string, std::string> values_;
};

/// Parses the multi-line output of `scontrol show`, in which each record starts with `first_key`. The
/// one-line form is not used, because it does not show where free text, such as a node's reason, ends.
std::vector<Record> parse_records(std::string_view text, std::string_view first_key) {
  std::vector<Record> records;
  // A record starts where a line begins with the key. A newline is put before the text so that the first line
  // matches too.
  const std::string opening = "\n" + std::string(first_key) + "=";
  const std::string lines = "\n" + std::string(text);
  for (std::size_t start = lines.find(opening); start != std::string::npos;) {
    const std::size_t end = lines.find(opening, start + 1);
    Record& record = records.emplace_back();
    for (const std::string& line : split(std::string_view(lines).substr(start, end - start), "\n")) {
      const bool free_text = std::ranges::count(free_text_keys, line.substr(0, line.find('='))) > 0;
      // A line of free text is one field. Any other line has several, with spaces between them.
      for (const std::string& field : split(line, free_text ? "\n" : " ")) {
        const std::size_t equals = field.find('=');
        if (equals != std::string::npos) record.add(field.substr(0, equals), field.substr(equals + 1));
      }
    }
    start = end;
  }
  return records;
}

/// Returns 0 if the text is not a whole number, as for "UNLIMITED".
std::int64_t number_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? number : 0;
}

/// Returns the minutes of a time limit such as "1-02:30:00" or "30:00", without its seconds. The format is
/// not checked: the fields are read from the right as seconds, minutes, hours and days. A field that is not a
/// number counts as 0, so "UNLIMITED" gives 0. So does a text of more than four fields.
std::int64_t minutes_in(std::string_view text) {
  constexpr auto minutes_in_field = std::to_array<std::int64_t>({0, 1, 60, 1440});
  std::vector<std::string> fields = split(text, "-:");
  if (fields.size() > minutes_in_field.size()) return 0;
  std::ranges::reverse(fields);
  std::int64_t minutes = 0;
  for (std::size_t index = 0; index < fields.size(); ++index)
    minutes += number_in(fields[index]) * minutes_in_field.at(index);
  return minutes;
}

std::set<std::string> as_set(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

std::set<std::string> host_set(const std::string& list) {
  return list.empty() ? std::set<std::string>() : as_set(expand_hostlist(list));
}

}  // namespace

std::map<std::string, Node> parse_nodes(std::string_view text) {
  std::map<std::string, Node> nodes;
  for (const Record& record : parse_records(text, "NodeName")) {
    Node& node = nodes[record["NodeName"]];
    node = {.states = as_set(split(record["State"], "+")),
            .reason = record["Reason"],
            .features = as_set(split(record["AvailableFeatures"], ",")),
            .gpus = count_gpus(record["Gres"]),
            .memory_mib = number_in(record["RealMemory"]) - number_in(record["MemSpecLimit"])};
    // Remove the " [USER@TIME]" that Slurm appends to the reason.
    if (node.reason.ends_with(']')) node.reason = node.reason.substr(0, node.reason.rfind(" ["));
  }
  return nodes;
}

std::vector<Partition> parse_partitions(std::string_view text) {
  std::vector<Partition> partitions;
  for (const Record& record : parse_records(text, "PartitionName")) {
    partitions.push_back({.name = record["PartitionName"],
                          .state = record["State"],
                          .nodes = host_set(record["Nodes"]),
                          .hidden = record["Hidden"] == "YES",
                          .topology = record["Topology"]});
  }
  return partitions;
}

std::vector<Reservation> parse_reservations(std::string_view text) {
  std::vector<Reservation> reservations;
  for (const Record& record : parse_records(text, "ReservationName")) {
    reservations.push_back({.name = record["ReservationName"],
                            .nodes = host_set(record["Nodes"]),
                            .start = number_in(record["StartTime"]),
                            .end = number_in(record["EndTime"])});
  }
  return reservations;
}

Islands parse_topology(std::string_view text) {
  // A node lies under several switches. Its island is the highest of them, which is the one with the most
  // nodes.
  std::map<std::string, std::size_t> island_size;  // For each node, the size of its largest island so far
  Islands islands;
  for (const std::string_view key : topology_keys) {
    for (const Record& record : parse_records(text, key)) {
      const std::set<std::string> nodes = host_set(record["Nodes"]);
      for (const std::string& node : nodes) {
        if (nodes.size() <= island_size[node]) continue;
        island_size[node] = nodes.size();
        islands[node] = record[key];
      }
    }
  }
  return islands;
}

Allocation parse_allocation(std::string_view text) {
  const std::vector<Record> jobs = parse_records(text, "JobId");
  if (jobs.empty()) throw InputError("scontrol did not describe the job");
  Allocation allocation{.state = jobs.front()["JobState"],
                        .preempted = number_in(jobs.front()["PreemptTime"]) > 0};
  // --details adds a line such as "Nodes=n[1-2] CPU_IDs=0-63 GRES=gpu:4(IDX:0-3)" for each set of like
  // nodes.
  for (const std::string& line : split(text, "\n")) {
    for (const Record& record : parse_records(line, "Nodes")) {
      for (std::string& name : expand_hostlist(record["Nodes"]))
        allocation.nodes.push_back({std::move(name), count_gpus(record["GRES"])});
    }
  }
  return allocation;
}

Queue parse_queue(std::string_view text) {
  Queue queue;
  for (const std::string& line : split(text, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 5);
    queue.push_back({.id = fields[0],
                     .state = fields[1],
                     .reason = fields[2],
                     .minutes = minutes_in(fields[3]),
                     .comment = fields[4]});
  }
  return queue;
}

std::vector<std::string> split_fields(std::string_view line, std::size_t count) {
  std::vector<std::string> fields;
  while (fields.size() + 1 < count) {
    const std::size_t bar = line.find('|');
    fields.emplace_back(line.substr(0, bar));
    line = bar == std::string_view::npos ? "" : line.substr(bar + 1);
  }
  fields.emplace_back(line);
  return fields;
}

int count_gpus(std::string_view gres) {
  // Remove the parts in parentheses first, because they may contain commas and colons.
  std::string without_brackets;
  int depth = 0;
  for (const char character : gres) {
    if (character == '(') ++depth;
    if (depth == 0) without_brackets += character;
    if (character == ')') --depth;
  }
  int gpus = 0;
  for (const std::string& entry : split(without_brackets, ",")) {
    // An entry may be written as "gpu:4", "gpu:a100:4", "gres:gpu:4" or "gres/gpu=4". The count comes last.
    constexpr std::string_view prefix = "gres";
    const std::string without_prefix = entry.starts_with(prefix) ? entry.substr(prefix.size()) : entry;
    const std::vector<std::string> parts = split(without_prefix, ":/=");
    if (parts.size() > 1 && parts.front() == "gpu") gpus += static_cast<int>(number_in(parts.back()));
  }
  return gpus;
}

}  // namespace linksurvey::site
