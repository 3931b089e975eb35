#include "hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "file_names.hpp"
#include "linksurvey/importer/nodes.hpp"
#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

/// The name without its domain: "n1.example.org" gives "n1".
std::string short_name(const std::string& host) {
  return is_ip_address(host) ? host : host.substr(0, host.find('.'));
}

/// Whether the name has twelve hexadecimal digits, like the one that Docker gives each new container.
bool is_container_id(const std::string& host) {
  return host.size() == 12 && host.find_first_not_of("0123456789abcdef") == host.npos;
}

/// A key for a tag that has a meaning only in its own file, as a rank does.
std::string file_and_tag(const Call& call) { return call.file + '\n' + call.tag.text; }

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

}  // namespace

bool is_default_name(const std::string& host) {
  return is_one_of(lower_case(short_name(host)), {"localhost", "ubuntu", "debian", "(none)", "unknown"});
}

Tags::Tags(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    if (call.tag.kind == TagKind::none) continue;
    tags_by_file_[call.file].insert(call.tag.text);
    files_by_tag_[call.tag.text].insert(call.file);
    if (!call.host.empty() && !is_default_name(call.host) && !is_container_id(call.host))
      hosts_by_tag_[call.tag.text].insert(short_name(call.host));
  }
}

bool Tags::has_several_in_file(const Call& call) const {
  return call.tag.kind != TagKind::none && tags_by_file_.at(call.file).size() > 1;
}

bool Tags::is_host_name(const Call& call) const {
  const Tag& tag = call.tag;
  if (tag.kind == TagKind::none || tag.kind == TagKind::rank || is_default_name(tag.text)) return false;
  // A tag under which nvbandwidth printed several host names cannot be the name of one host.
  const auto printed = hosts_by_tag_.find(tag.text);
  if (printed != hosts_by_tag_.end() && printed->second.size() > 1) return false;
  const std::array signs{tag.kind == TagKind::host, is_host_like(tag.text), has_several_in_file(call),
                         files_by_tag_.at(tag.text).size() == 1};
  return std::ranges::count(signs, true) >= 2;
}

bool Tags::is_surely_host_name(const Call& call) const {
  return is_host_name(call) && (call.tag.kind == TagKind::host || is_host_like(call.tag.text));
}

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

}  // namespace linksurvey::importer
