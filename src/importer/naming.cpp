// Decides which host each call ran on.
//
// If one host is taken for two, the verdict only lists it twice. If two hosts are taken for one, the faster
// hides the slower. So calls are joined only where something in the logs says that they belong together.

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "call_fields.hpp"
#include "file_names.hpp"
#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

using Names = std::set<std::string>;
using NamesByKey = std::map<std::string, Names>;

/// The name without its domain: "n1.example.org" gives "n1".
std::string short_name(const std::string& host) {
  return is_ip_address(host) ? host : host.substr(0, host.find('.'));
}

/// Whether the name is one that a fresh installation has. It identifies nothing, since many hosts share it.
bool is_default_name(const std::string& host) {
  return is_one_of(lower_case(short_name(host)), {"localhost", "ubuntu", "debian", "(none)", "unknown"});
}

/// Whether the name has twelve hexadecimal digits, like the one that Docker gives each new container.
bool is_container_id(const std::string& host) {
  return host.size() == 12 && host.find_first_not_of("0123456789abcdef") == host.npos;
}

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

/// A key for a tag that has a meaning only in its own file, as a rank does.
std::string file_and_tag(const Call& call) { return call.file + '\n' + call.tag.text; }

/// Decides which tags are names of hosts. A tag is the text of a label or a heading.
class Tags {
 public:
  /// Records which tags each file has, and which real host names nvbandwidth printed under each tag.
  explicit Tags(const std::vector<Call>& calls) {
    for (const Call& call : calls) {
      if (call.tag.kind == TagKind::none) continue;
      tags_by_file_[call.file].insert(call.tag.text);
      files_by_tag_[call.tag.text].insert(call.file);
      if (!call.host.empty() && !is_default_name(call.host) && !is_container_id(call.host))
        hosts_by_tag_[call.tag.text].insert(short_name(call.host));
    }
  }

  /// Whether the call has a tag, and its file has other tags too.
  bool has_several_in_file(const Call& call) const {
    return call.tag.kind != TagKind::none && tags_by_file_.at(call.file).size() > 1;
  }

  /// Whether the call's tag is a host's name. A rank or a default such as "localhost" never is. Any other tag
  /// needs two of these four signs, because a banner such as "=== H100 ===" can show one in every host's log:
  /// - A tool wrote it where it puts the host.
  /// - It looks like a host's name.
  /// - Its file has other tags too.
  /// - No other file has it.
  bool is_host_name(const Call& call) const {
    const Tag& tag = call.tag;
    if (tag.kind == TagKind::none || tag.kind == TagKind::rank || is_default_name(tag.text)) return false;
    // A tag under which nvbandwidth printed several host names cannot be the name of one host.
    const auto printed = hosts_by_tag_.find(tag.text);
    if (printed != hosts_by_tag_.end() && printed->second.size() > 1) return false;
    const std::array signs{tag.kind == TagKind::host, is_host_like(tag.text), has_several_in_file(call),
                           files_by_tag_.at(tag.text).size() == 1};
    return std::ranges::count(signs, true) >= 2;
  }

  /// Whether the tag is a host's name, and either a tool wrote it as one or it looks like one. Two such tags
  /// prove that there are two hosts. So logs under "n1:" and "n2:" stay apart, even if nvbandwidth printed
  /// the name "worker" in both.
  bool is_surely_host_name(const Call& call) const {
    return is_host_name(call) && (call.tag.kind == TagKind::host || is_host_like(call.tag.text));
  }

 private:
  NamesByKey tags_by_file_;
  NamesByKey files_by_tag_;
  NamesByKey hosts_by_tag_;
};

/// Whether every GPU of `subset` is also in `all`, so that both lists can come from one host, for example
/// through CUDA_VISIBLE_DEVICES. Two GPUs match if their models and addresses are the same. The addresses are
/// ignored if one of them is unknown, or if `subset` is a single GPU.
bool can_be_one_host(const std::vector<LoggedGpu>& all, const std::vector<LoggedGpu>& subset) {
  return std::ranges::all_of(subset, [&](const LoggedGpu& gpu) {
    return std::ranges::any_of(all, [&](const LoggedGpu& other) {
      const bool may_differ_in_address = subset.size() == 1 || gpu.pci.empty() || other.pci.empty();
      return gpu.model == other.model && (may_differ_in_address || gpu.pci == other.pci);
    });
  });
}

/// Returns the host names that nvbandwidth printed on more than one host, such as "worker" in cloned images.
/// A name is shared if it appears under several tags that are surely host names, or if two files give it
/// lists of GPUs that cannot belong to one host.
Names shared_host_names(const std::vector<Call>& calls, const Tags& tags) {
  NamesByKey tags_by_host;
  std::map<std::string, const Call*> with_most_gpus;
  for (const Call& call : calls) {
    if (tags.is_surely_host_name(call)) tags_by_host[call.host].insert(call.tag.text);
    const Call*& fullest = with_most_gpus[call.host];
    if (fullest == nullptr || call.gpus.size() > fullest->gpus.size()) fullest = &call;
  }
  Names shared;
  for (const Call& call : calls) {
    const Call& fullest = *with_most_gpus[call.host];
    const bool has_other_gpus = call.file != fullest.file && !can_be_one_host(fullest.gpus, call.gpus);
    if (tags_by_host[call.host].size() > 1 || has_other_gpus) shared.insert(call.host);
  }
  return shared;
}

/// Returns the printed host names that must belong to more than one host, because two ranks of one file
/// printed that name and measured the same GPU. Ranks of one launch never share a GPU. Only each call's first
/// GPU and first test are compared.
Names host_names_shared_by_ranks(const std::vector<Call>& calls) {
  NamesByKey hosts_by_rank;
  for (const Call& call : calls) {
    if (call.tag.kind == TagKind::rank && !call.host.empty())
      hosts_by_rank[file_and_tag(call)].insert(call.host);
  }
  NamesByKey ranks_by_measurement;
  Names shared;
  for (const Call& call : calls) {
    if (call.tag.kind != TagKind::rank || call.gpus.empty() || call.rates.empty()) continue;
    // Only a rank that printed exactly one name counts. One that printed several took part in several
    // launches.
    if (hosts_by_rank[file_and_tag(call)].size() != 1) continue;
    const std::string& first_gpu = call.gpus.front().pci;
    const std::string& first_test = call.rates.begin()->first;
    Names& ranks =
        ranks_by_measurement[fmt::format("{} {} {} {}", call.file, call.host, first_gpu, first_test)];
    ranks.insert(call.tag.text);
    if (ranks.size() > 1) shared.insert(call.host);
  }
  return shared;
}

/// Corrects `call.host`, the name that nvbandwidth printed:
/// - An invalid name, or a default such as "localhost", is cleared.
/// - A container's id is cleared if the tag names the host.
/// - A name gets the domain of its tag, so "n1" under the tag "n1.east" becomes "n1.east".
void correct_printed_host(Call& call, const Tags& tags) {
  const bool tag_is_host = tags.is_host_name(call);
  if (!is_node_name(call.host) || is_default_name(call.host)) call.host.clear();
  if (tag_is_host && is_container_id(call.host)) call.host.clear();
  if (tag_is_host && short_name(call.tag.text) == call.host) call.host = as_node_name(call.tag.text);
}

/// Sets each call's `host` to the first of these that exists, or else empties it:
/// - The name that nvbandwidth printed in this call, unless several hosts share that name.
/// - The one name that it printed in other calls under the same tag, on the same condition.
/// - The call's tag, if that is a host's name.
void settle_hosts(std::vector<Call>& calls, const Tags& tags) {
  for (Call& call : calls) correct_printed_host(call, tags);
  Names shared = shared_host_names(calls, tags);
  shared.merge(host_names_shared_by_ranks(calls));

  // A host's name means the same in every file. Any other tag, such as a rank, holds only in its own file.
  const auto key_of_tag = [&](const Call& call) {
    return tags.is_host_name(call) ? call.tag.text : file_and_tag(call);
  };
  // This notes the names that were printed under each tag, and then empties those that several hosts share.
  NamesByKey printed_under_tag;
  for (Call& call : calls) {
    if (!call.host.empty()) printed_under_tag[key_of_tag(call)].insert(call.host);
    if (shared.contains(call.host)) call.host.clear();
  }

  for (Call& call : calls) {
    if (!call.host.empty() || call.tag.kind == TagKind::none) continue;
    // A call that fails early prints no host, but another call under the same tag may have printed it.
    const Names& printed = printed_under_tag[key_of_tag(call)];
    const bool has_one_unshared_name = printed.size() == 1 && !shared.contains(*printed.begin());
    if (has_one_unshared_name) {
      call.host = *printed.begin();
    } else if (tags.is_host_name(call)) {
      call.host = as_node_name(call.tag.text);
    }
  }
}

/// Shortens "n1.example.org" to "n1", which is how Slurm knows the node. If the logs have both "n1.east" and
/// "n1.west", those keep their domains.
void drop_domains(std::vector<Call>& calls) {
  NamesByKey full_names;
  for (const Call& call : calls) {
    if (short_name(call.host) != call.host) full_names[short_name(call.host)].insert(lower_case(call.host));
  }
  for (Call& call : calls) {
    const std::string name = short_name(call.host);
    const bool has_one_domain = full_names[name].size() == 1;
    if (!name.empty() && has_one_domain) call.host = name;
  }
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

/// Returns the hosts that the logs surely show, with "rank3" for a rank whose host is unknown. The result is
/// used to check --node, with which the user says that there is only one host. So weak signs of a second host
/// are ignored: a container's id, a tag that may not be a host's name, and a different list of GPUs.
Names certain_hosts(std::vector<Call> calls, const Tags& tags) {
  for (Call& call : calls) {
    if (is_container_id(call.host)) call.host.clear();
    // A rank keeps its tag and GPUs, because two ranks that measured the same GPU ran on two hosts.
    if (call.tag.kind == TagKind::rank) continue;
    if (!tags.is_surely_host_name(call)) call.tag = {};
    call.gpus.clear();
  }
  settle_hosts(calls, tags);
  drop_domains(calls);
  Names hosts;
  for (const Call& call : calls) {
    if (!call.host.empty()) {
      hosts.insert(call.host);
    } else if (call.tag.kind == TagKind::rank) {
      hosts.insert("rank" + as_node_name(call.tag.text));
    }
  }
  return hosts;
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
