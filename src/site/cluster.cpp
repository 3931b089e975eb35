#include "linksurvey/site/cluster.hpp"

#include <algorithm>
#include <array>

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {
namespace {

/// The states in which a node starts no job, and what sinfo calls them.
constexpr auto unusable_states =
    std::to_array<std::pair<const char*, const char*>>({{"INVALID_REG", "invalid"},
                                                        {"DOWN", "down"},
                                                        {"DRAIN", "drained"},
                                                        {"FAIL", "failing"},
                                                        {"FUTURE", "future"},
                                                        {"REBOOT_ISSUED", "rebooting"},
                                                        {"REBOOT_REQUESTED", "about to reboot"},
                                                        {"UNKNOWN", "never registered"}});

std::set<std::string> as_set(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

std::set<std::string> host_set(const std::string& list) {
  return list.empty() ? std::set<std::string>() : as_set(expand_hostlist(list));
}

std::vector<std::string> allow_list(const std::string& list) { return split(list == "ALL" ? "" : list, ","); }

Node parse_node(const Record& record) {
  Node node{.states = as_set(split(record["State"], "+*~#%$@^!-")),
            .reason = record["Reason"],
            .features = as_set(split(record["AvailableFeatures"], ",")),
            .gpus = count_gpus(record["Gres"]),
            .cpus = number_or(record["CPUEfctv"], number_or(record["CPUTot"], 1)),
            .memory_mib = number_or(record["RealMemory"], 0) - number_or(record["MemSpecLimit"], 0)};
  // Releases before 21.08 have a mark in place of the flag.
  if (record["State"].find('*') != std::string::npos) node.states.insert("NOT_RESPONDING");
  // Slurm appends " [USER@TIME]".
  if (node.reason.ends_with(']')) node.reason = node.reason.substr(0, node.reason.rfind(" ["));
  return node;
}

/// Slurm writes no limit as 0 or as UNLIMITED.
std::int64_t memory_limit(const std::string& text) {
  const std::int64_t mib = number_or(text, 0);
  return mib > 0 ? mib : unlimited;
}

Partition parse_partition(const Record& record, const Record& config) {
  Partition partition{.name = record["PartitionName"],
                      .state = record["State"],
                      .nodes = host_set(record["Nodes"]),
                      .hidden = record["Hidden"] == "YES",
                      .root_only = record["RootOnly"] == "YES",
                      .needs_reservation = record["ReqResv"] == "YES",
                      .allowed_groups = allow_list(record["AllowGroups"]),
                      .allowed_accounts = allow_list(record["AllowAccounts"]),
                      .denied_accounts = split(record["DenyAccounts"], ","),
                      .qos = record["QoS"]};
  Limits& limits = partition.limits;
  limits.nodes = number_or(record["MaxNodes"], unlimited);
  limits.minutes = minutes_or(record["MaxTime"], unlimited);
  // A partition's memory limit, of either kind, replaces the cluster's.
  for (const Record* source : {&record, &config}) {
    limits.memory_mib_per_node = memory_limit((*source)["MaxMemPerNode"]);
    limits.memory_mib_per_cpu = memory_limit((*source)["MaxMemPerCPU"]);
    if (std::min(limits.memory_mib_per_node, limits.memory_mib_per_cpu) < unlimited) break;
  }
  return partition;
}

/// Each column of sacctmgr that follows the names is a time, a count of submitted jobs, or a TRES list that
/// bounds one job. Only the first list is for each node.
Limits parse_accounting_limits(const std::string& columns) {
  const std::vector<std::string> fields = split_fields(columns, 3);
  Limits limits{.memory_mib_per_node = tres_or(fields[1], "mem", unlimited),
                .minutes = minutes_or(fields[0], unlimited)};
  for (const std::string& field : split(fields[2], "|")) {
    limits.tighten({.nodes = tres_or(field, "node", unlimited),
                    .gpus = tres_or(field, "gres/gpu", unlimited),
                    .cpus = tres_or(field, "cpu", unlimited),
                    .memory_mib = tres_or(field, "mem", unlimited),
                    .submitted_jobs = number_or(field, unlimited)});
  }
  return limits;
}

void parse_accounting(const SlurmText& text, Cluster& cluster) {
  for (const std::string& line : split(text.qos, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 2);
    cluster.qos[fields[0]] = parse_accounting_limits(fields[1]);
  }
  for (const std::string& line : split(text.associations, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 5);
    // With no default, Slurm takes the association's only QOS, or else "normal".
    const std::vector<std::string> allowed = split(fields[3], ",");
    const std::string implied = allowed.size() == 1 ? allowed.front() : "normal";
    cluster.associations.push_back(
        {fields[0], fields[1], fields[2].empty() ? implied : fields[2], parse_accounting_limits(fields[4])});
  }
  cluster.default_account = trimmed(text.default_account);
}

}  // namespace

std::string Node::obstacle() const {
  for (const auto& [state, words] : unusable_states) {
    if (states.contains(state)) return words + (reason.empty() ? "" : ": " + reason);
  }
  // Slurm powers such a node up for a job.
  const bool saves_power =
      states.contains("POWERED_DOWN") || states.contains("POWERING_UP") || states.contains("POWERING_DOWN");
  return states.contains("NOT_RESPONDING") && !saves_power ? "not responding" : "";
}

bool Node::is_busy() const { return states.contains("ALLOCATED") || states.contains("MIXED"); }

void Limits::tighten(const Limits& other) {
  for (const auto limit :
       {&Limits::nodes, &Limits::gpus, &Limits::cpus, &Limits::memory_mib, &Limits::memory_mib_per_node,
        &Limits::memory_mib_per_cpu, &Limits::minutes, &Limits::submitted_jobs})
    this->*limit = std::min(this->*limit, other.*limit);
}

bool QueuedJob::has_ended() const {
  constexpr auto endings =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                                       "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::count(endings, state) > 0;
}

const Partition* Cluster::find_partition(const std::string& name) const {
  const auto found = std::ranges::find(partitions, name, &Partition::name);
  return found == partitions.end() ? nullptr : &*found;
}

const QueuedJob* Cluster::find_job(const std::string& id) const {
  const auto found = std::ranges::find(queue, id, &QueuedJob::id);
  return found == queue.end() ? nullptr : &*found;
}

Limits Cluster::limits_of(const Partition& partition, const std::string& account,
                          const std::string& job_qos) const {
  const Association* chosen = nullptr;
  for (const Association& association : associations) {
    if (association.account != lower_case(account.empty() ? default_account : account)) continue;
    if (association.partition == partition.name || (association.partition.empty() && chosen == nullptr))
      chosen = &association;
  }
  Limits limits = partition.limits;
  if (chosen != nullptr) limits.tighten(chosen->limits);
  const std::string own_qos =
      job_qos.empty() && chosen != nullptr ? chosen->default_qos : lower_case(job_qos);
  for (const std::string& name : {partition.qos, own_qos}) {
    if (const auto found = qos.find(name); found != qos.end()) limits.tighten(found->second);
  }
  return limits;
}

Cluster parse_cluster(const SlurmText& text) {
  Cluster cluster;
  const Record config = parse_config(text.config);
  cluster.max_array_size = number_or(config["MaxArraySize"], 0);
  for (const Record& record : parse_records(text.nodes, "NodeName"))
    cluster.nodes[record["NodeName"]] = parse_node(record);
  for (const Record& record : parse_records(text.partitions, "PartitionName"))
    cluster.partitions.push_back(parse_partition(record, config));
  for (const Record& record : parse_records(text.reservations, "ReservationName")) {
    cluster.reservations.push_back({record["ReservationName"], host_set(record["Nodes"]),
                                    number_or(record["StartTime"], 0), number_or(record["EndTime"], 0)});
  }
  if (config["AccountingStorageEnforce"].find("limits") != std::string::npos) parse_accounting(text, cluster);
  for (const std::string& line : split(text.queue, "\n")) {
    const std::vector<std::string> fields = split_fields(line, 4);
    cluster.queue.push_back({fields[0], fields[1], fields[2], fields[3]});
  }
  return cluster;
}

}  // namespace linksurvey::site
