// Groups the calls into nodes, and names the nodes whose host the logs do not give.

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "call_fields.hpp"
#include "file_names.hpp"
#include "hosts.hpp"
#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// Marks the calls whose logs stop between two tests, as when a hung call is killed. Such a log looks like a
/// whole one from a version that prints no closing note. So a call is marked only if another call of the same
/// version did print that note, and ran more tests.
void mark_calls_cut_between_tests(std::vector<Call>& calls) {
  std::map<std::string, std::size_t> most_tests;
  for (const Call& call : calls) {
    if (call.has_closing_note) most_tests[call.version] = std::max(most_tests[call.version], call.test_count);
  }
  for (Call& call : calls) {
    if (call.is_json || call.has_closing_note || call.test_count == 0) continue;
    if (call.test_count < most_tests[call.version])
      set_outcome(call, Outcome::cut_off,
                  "its log ends between two tests, without nvbandwidth's closing note");
  }
}

/// Drops the calls that show nothing and name no host, if a file with the same `log_identity` has a call that
/// shows something. For example, an empty "n1.err" beside "n1.out" is not a host that printed nothing.
void drop_empty_related_files(std::vector<Call>& calls) {
  Names with_output;
  for (const Call& call : calls) {
    if (call.outcome != Outcome::nothing) with_output.insert(log_identity(call.file));
  }
  std::erase_if(calls, [&](const Call& call) {
    const bool names_no_host =
        call.host.empty() && (call.tag.kind == TagKind::none || is_default_name(call.tag.text));
    return call.outcome == Outcome::nothing && names_no_host && with_output.contains(log_identity(call.file));
  });
}

/// A text that is the same for calls with the same driver and GPUs.
std::string hardware_of(const Call& call) {
  std::string description = fmt::format("{} {}", call.driver, call.gpu_count());
  for (const LoggedGpu& gpu : call.gpus) description += gpu.model + gpu.pci;
  return description;
}

/// Sorts calls that name no host into groups, each of which may be one host. A group has the same GPUs and
/// driver throughout, and each test only once. So "upload, download, upload, download" makes two groups. A
/// call without rates is always a group of its own.
std::vector<std::vector<Call>> separate_possible_hosts(std::vector<Call> calls) {
  // The possible hosts with one kind of hardware. They are numbered from 0.
  struct AlikeHosts {
    std::vector<std::size_t> group_of_host;                // An index into `groups`
    std::map<std::string, std::size_t> next_host_of_test;  // The one after the last host that has the test
  };
  std::map<std::string, AlikeHosts> by_hardware;
  std::vector<std::vector<Call>> groups;
  for (Call& call : calls) {
    if (call.rates.empty()) {
      groups.push_back({std::move(call)});
      continue;
    }
    AlikeHosts& alike = by_hardware[hardware_of(call)];
    // If hosts 0 and 1 already have an upload, the next upload goes to host 2. A call with several tests goes
    // to the highest host that any of its tests needs.
    std::size_t host = 0;
    for (const auto& [test, rates] : call.rates) host = std::max(host, alike.next_host_of_test[test]);
    for (const auto& [test, rates] : call.rates) alike.next_host_of_test[test] = host + 1;
    const bool is_new_host = host == alike.group_of_host.size();
    if (is_new_host) {
      alike.group_of_host.push_back(groups.size());
      groups.emplace_back();
    }
    groups[alike.group_of_host[host]].push_back(std::move(call));
  }
  return groups;
}

/// Collects the nodes in the order of the logs.
class NodeList {
 public:
  /// Adds the call to the node of that name, and creates the node if there is none yet. `is_named_after_file`
  /// is stored only in a new node.
  void add(const std::string& name, Call call, bool is_named_after_file = false) {
    const auto [entry, is_new] = index_of_.try_emplace(name, nodes_.size());
    if (is_new) nodes_.push_back({name, is_named_after_file});
    nodes_[entry->second].calls.push_back(std::move(call));
  }

  /// `wanted` if no node has that name yet, and otherwise the next free one of "wanted-2", "wanted-3" and so
  /// on.
  std::string unused_name(const std::string& wanted) {
    std::string name = wanted;
    while (index_of_.contains(name)) {
      const int clashes = ++clashes_[wanted];
      name = fmt::format("{}-{}", wanted, clashes + 1);
    }
    return name;
  }

  /// Whether there is a node of this name, and the name comes from inside the logs and not from a file's
  /// name.
  bool has_logged_host(const std::string& name) const {
    const auto entry = index_of_.find(name);
    return entry != index_of_.end() && !nodes_[entry->second].is_named_after_file;
  }

  std::vector<LoggedNode> take() { return std::move(nodes_); }

 private:
  std::vector<LoggedNode> nodes_;
  std::map<std::string, std::size_t> index_of_;
  std::map<std::string, int> clashes_;
};

/// Adds to `nodes` the calls that name no host, from one file or from one tag in it. `is_among_hosts` says
/// that the same file and tag also hold the calls of several named hosts.
///
/// If the calls can all be from one host, they become the node `base`, or join the host that the logs call
/// `base`. Otherwise they become "base-run1", "base-run2" and so on. A new node whose name is taken gets a
/// further number, as in "base-2".
void add_unnamed(std::vector<Call> calls, const std::string& base, bool is_among_hosts, NodeList& nodes) {
  const auto shows_nothing = [](const Call& call) { return call.outcome == Outcome::nothing; };
  // Calls that show nothing are kept only if there are no others, so that the host is still listed.
  if (!std::ranges::all_of(calls, shows_nothing)) std::erase_if(calls, shows_nothing);
  std::vector<std::vector<Call>> groups = separate_possible_hosts(std::move(calls));

  const auto has_rates = [](const std::vector<Call>& group) { return !group.front().rates.empty(); };
  // Each failed call is a group without rates. If at most one group has rates, the failed calls are taken for
  // further attempts on one host. Among several named hosts, each is likelier to be a host of its own.
  const bool are_attempts_on_one_host = !is_among_hosts && std::ranges::count_if(groups, has_rates) <= 1;
  const bool is_one_host = groups.size() == 1 || are_attempts_on_one_host;
  // A file that is named after a host belongs to that host, unless it holds the logs of others too.
  const bool joins_named_host = nodes.has_logged_host(base) && !is_among_hosts;
  std::string name = joins_named_host ? base : nodes.unused_name(base);
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (!is_one_host) name = nodes.unused_name(fmt::format("{}-run{}", base, index + 1));
    for (Call& call : groups[index]) nodes.add(name, std::move(call), /*is_named_after_file=*/true);
  }
}

/// Makes a node of each host. Calls without a host are named after their file, and after their tag if the
/// file has several: rank 3 in "all.txt" becomes "all-rank3".
std::vector<LoggedNode> make_nodes(std::vector<Call> calls, const Tags& tags, const Names& files) {
  NodeList nodes;
  using Source = std::pair<std::string, std::string>;  // A file's identity, and a tag in it
  std::map<Source, Names> hosts_by_source;
  std::map<Source, std::vector<Call>> unnamed;
  for (Call& call : calls) {
    const Source source{log_identity(call.file), tags.has_several_in_file(call) ? call.tag.text : ""};
    if (call.host.empty()) {
      unnamed[source].push_back(std::move(call));
    } else {
      const std::string host = call.host;
      hosts_by_source[source].insert(host);
      nodes.add(host, std::move(call));
    }
  }
  // The named hosts were added first, so that no name made from a file can take one of theirs.
  const std::map<std::string, std::string> file_names = names_of_files(files);
  for (auto& [source, its_calls] : unnamed) {
    const auto& [identity, tag] = source;
    std::string base = file_names.at(identity);
    if (!tag.empty()) base += (is_number(tag) ? "-rank" : "-") + tag;
    const bool is_among_hosts = hosts_by_source[source].size() > 1;
    add_unnamed(std::move(its_calls), as_node_name(base), is_among_hosts, nodes);
  }
  return nodes.take();
}

/// Throws InputError if the logs show more than one host, since --node would then merge them.
void require_one_host(const std::vector<Call>& calls, const Tags& tags) {
  const Names hosts = certain_hosts(calls, tags);
  if (hosts.size() > 1) {
    throw InputError(
        fmt::format("--node names one node, but the logs come from {} hosts ({}): leave it out, or "
                    "import each host's logs by themselves",
                    hosts.size(), excerpt(fold_hostlist({hosts.begin(), hosts.end()}))));
  }
}

}  // namespace

bool is_node_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_bytes && name.find_first_of(",[] ") == name.npos &&
         printable(name) == name;
}

std::vector<LoggedNode> group_by_node(std::vector<Call> calls, const std::string& node) {
  Names files;
  for (const Call& call : calls) files.insert(call.file);
  mark_calls_cut_between_tests(calls);
  drop_empty_related_files(calls);
  const Tags tags(calls);
  if (!node.empty()) {
    require_one_host(calls, tags);
    return {{.name = node, .calls = std::move(calls)}};
  }
  settle_hosts(calls, tags);
  drop_domains(calls);
  return make_nodes(std::move(calls), tags, files);
}

}  // namespace linksurvey::importer
