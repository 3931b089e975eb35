#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "linksurvey/importer/calls.hpp"

// Decides which host each call ran on.
//
// If one host is taken for two, the verdict only lists it twice. If two hosts are taken for one, the faster
// hides the slower. So calls are joined only where something in the logs says that they belong together.

namespace linksurvey::importer {

using Names = std::set<std::string>;
using NamesByKey = std::map<std::string, Names>;

/// Whether the name is one that a fresh installation has. It identifies nothing, since many hosts share it.
bool is_default_name(const std::string& host);

/// Decides which tags are names of hosts. A tag is the text of a label or a heading.
class Tags {
 public:
  /// Records which tags each file has, and which real host names nvbandwidth printed under each tag.
  explicit Tags(const std::vector<Call>& calls);

  /// Whether the call has a tag, and its file has other tags too.
  bool has_several_in_file(const Call& call) const;

  /// Whether the call's tag is a host's name. A rank or a default such as "localhost" never is. Any other tag
  /// needs two of these four signs, because a banner such as "=== H100 ===" can show one in every host's log:
  /// - A tool wrote it where it puts the host.
  /// - It looks like a host's name.
  /// - Its file has other tags too.
  /// - No other file has it.
  bool is_host_name(const Call& call) const;

  /// Whether the tag is a host's name, and either a tool wrote it as one or it looks like one. Two such tags
  /// prove that there are two hosts. So logs under "n1:" and "n2:" stay apart, even if nvbandwidth printed
  /// the name "worker" in both.
  bool is_surely_host_name(const Call& call) const;

 private:
  NamesByKey tags_by_file_;
  NamesByKey files_by_tag_;
  NamesByKey hosts_by_tag_;
};

/// Sets each call's `host` to the first of these that exists, or else empties it:
/// - The name that nvbandwidth printed in this call, unless several hosts share that name.
/// - The one name that it printed in other calls under the same tag, on the same condition.
/// - The call's tag, if that is a host's name.
void settle_hosts(std::vector<Call>& calls, const Tags& tags);

/// Shortens "n1.example.org" to "n1", which is how Slurm knows the node. If the logs have both "n1.east" and
/// "n1.west", those keep their domains.
void drop_domains(std::vector<Call>& calls);

/// Returns the hosts that the logs surely show, with "rank3" for a rank whose host is unknown. The result is
/// used to check --node, with which the user says that there is only one host. So weak signs of a second host
/// are ignored: a container's id, a tag that may not be a host's name, and a different list of GPUs.
Names certain_hosts(std::vector<Call> calls, const Tags& tags);

}  // namespace linksurvey::importer
