// Splits a file into streams, each of which is the output of one host, and reads the calls of each stream.
// A line's stream is decided by its label, and by the last heading that had the same label.

#include <fmt/ranges.h>

#include <deque>
#include <set>
#include <utility>

#include "call_reader.hpp"
#include "cleanup.hpp"
#include "headings.hpp"
#include "labels.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::size_t max_heading_depth = 4;

/// Splits the text at `separator`, and calls `visit` with each trimmed line that is not blank, and its
/// number.
template <class Visit>
void for_each_line(std::string_view text, std::string_view separator, Visit visit) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_until(text, separator));
    if (!line.empty()) visit(line, number);
  }
}

/// The lines of one host, and the reader that turns them into calls.
struct Stream {
  Label label;
  std::string outer_headings;  ///< Such as "rack1-" for "--- n1 ---" under "=== rack1 ==="
  Tag heading;
  std::string decoration;  ///< That of its heading. It is empty if it has no heading, or a tool's.
  CallReader reader;
  int times_headed = 0;            ///< How often its heading stands in the file
  bool is_quoted = false;          ///< Its output is inside JSON strings, as ansible-playbook prints it.
  bool is_in_parsed_json = false;  ///< It is quoted, but the reader is inside nvbandwidth's own JSON.
  /// Whether further labels or headings follow under it, whose own streams got the output.
  bool has_inner_streams = false;
  std::vector<Call> calls;
};

/// Remembers which stream gets the next line with one label, or with no label. A heading changes that stream.
struct Channel {
  Stream* stream = nullptr;
  std::vector<Stream*> headed_streams;  ///< Of the headings that are in force, the outermost first
  BareHeadings bare_headings;
};

/// Drops each call that has the same reason, GPU addresses and rates as an earlier one. ansible prints the
/// same output as `stdout` and as `stdout_lines`, which must not count as a repeat.
void drop_duplicate_calls(std::vector<Call>& calls) {
  std::set<std::string> seen;
  std::erase_if(calls, [&](const Call& call) {
    std::string content = call.reason;
    for (const LoggedGpu& gpu : call.gpus) content += gpu.pci;
    for (const auto& [test, rates] : call.rates) content += fmt::format("{}{}", test, fmt::join(rates, " "));
    const bool is_new = seen.insert(content).second;
    return !is_new;
  });
}

/// Sorts the lines of a file into streams by their labels and headings, and collects the calls of each
/// stream.
class Splitter {
 public:
  explicit Splitter(Labels labels) : labels_(std::move(labels)) {}

  /// Reads one line of the file. Its label chooses the channel. If the line is a heading, it changes the
  /// channel's current stream. If it is output, it goes to that stream. A launcher's own line goes to the
  /// stream of the host that it names.
  void read(std::string_view line, std::size_t number) {
    // Look for a launcher's message or status heading first, because its start could be taken for a label, as
    // in "srun: error: n3: ...". Such a line can also follow a real label, so it is looked for again below.
    if (try_read_launcher_line(unlabelled_, /*label=*/"", line, number)) return;
    const Label label = take_label(line);
    Channel& channel = label.empty() ? unlabelled_ : channels_[label];
    if (channel.stream == nullptr) channel.stream = &stream_without_heading(label);
    if (line.empty()) return;  // The line had only a label.
    if (try_read_launcher_line(channel, label, line, number)) return;

    // A bare name such as "n1" is known to be a heading only when the next line starts a call: nvbandwidth's
    // version line, or the "{" of its JSON. So `bare_headings` returns that heading one line late.
    std::optional<Heading> heading = channel.bare_headings.read(line);
    if (!heading) heading = decorated_heading(line);
    const bool is_heading_without_host = heading && heading->tag.kind == TagKind::none;
    if (is_heading_without_host) {
      // It still ends the current host's output, if it is decorated like the heading of that host.
      if (heading->decoration == channel.stream->decoration) channel.stream = &stream_without_heading(label);
    } else if (heading && !is_section_title(*heading, *channel.stream)) {
      enter_heading(channel, label, *heading);
      // The version line is output, so it must still be read. Any other line here is the heading itself, or
      // the
      // "{", which the reader does not need because it starts at the key "nvbandwidth".
      if (!line.starts_with(version_phrase)) return;
    }
    // Ordinary output gets here, and so do section titles and headings that name no host.
    read_output(*channel.stream, line, number);
  }

  /// Returns the calls of all streams, each with the tag of its host. A host that printed nothing, or a file
  /// with no call at all, gets one call that says why.
  std::vector<Call> finish() {
    const std::map<Label, Tag> label_tags = labels_.tags();
    finish_streams();
    std::vector<Call> calls;
    for (Stream& stream : streams_) {
      const Tag tag = tag_of(stream, stream.label.empty() ? Tag() : label_tags.at(stream.label));
      if (stream.calls.empty() && stands_for_a_host(stream, tag))
        stream.calls.push_back({.outcome = Outcome::nothing, .reason = stream.reader.why_there_is_no_call()});
      move_and_tag(stream.calls, tag, calls);
    }
    if (calls.empty()) {
      // The last stream is the likeliest to say what went wrong.
      const Stream& last = streams_.empty() ? stream_without_heading(/*label=*/"") : streams_.back();
      calls.push_back({.outcome = Outcome::nothing, .reason = last.reader.why_there_is_no_call()});
    }
    return calls;
  }

 private:
  /// Ends each stream's reader, and stores its calls in the stream. It also fills `streams_by_heading_` for
  /// `tag_of`, and `host_decorations_` for `stands_for_a_host`.
  void finish_streams() {
    for (Stream& stream : streams_) {
      stream.calls = stream.reader.finish();
      if (stream.is_quoted) drop_duplicate_calls(stream.calls);
      if (!stream.calls.empty() && is_host_like(stream.heading.text))
        host_decorations_.insert(stream.decoration);
      ++streams_by_heading_[stream.heading.text];
    }
  }

  /// Takes the label off the line and returns it. The result is empty for a line without a label, unless the
  /// tool labels only the first line of each block. Such a line then gets the last label that was seen.
  Label take_label(std::string_view& line) {
    Label label = labels_.take(line);
    if (label.empty()) return labels_.only_first_lines_have_labels() ? last_label_ : label;
    last_label_ = label;
    // The file has labels, so its unlabelled lines are not a host that printed nothing.
    if (unlabelled_.stream != nullptr) unlabelled_.stream->has_inner_streams = true;
    return label;
  }

  /// Passes a line of output to the stream's reader, and decodes it first if it is quoted in ansible's JSON.
  /// If the stream has neither a label nor a heading, ssh's message that a host is unreachable goes to a
  /// stream for that host instead.
  void read_output(Stream& stream, std::string_view line, std::size_t number) {
    // In a loop over ssh with no headings, only ssh's own message names a host that is down.
    const std::string_view host = unreachable_host(line);
    const bool stream_names_no_host = stream.label.empty() && stream.heading.text.empty();
    if (!host.empty() && stream_names_no_host) {
      stream_of_hosts(/*label=*/"", host).reader.read(line, number);
    } else if (stream.is_in_parsed_json || (stream.is_quoted && line.starts_with('"'))) {
      read_quoted(stream, line, number);
    } else {
      stream.reader.read(line, number);
    }
  }

  /// Reads a line that a launcher wrote about a host, and returns false for any other line. A report of a
  /// failure adds a failed call to that host's stream. A heading with a status makes that host's stream the
  /// channel's current one. The stream then gets any failure or output that is on the heading's line.
  bool try_read_launcher_line(Channel& channel, const Label& label, std::string_view line,
                              std::size_t number) {
    if (const std::optional<Report> report = launcher_report(line)) {
      stream_of_hosts(label, report->hosts).reader.add_report(report->message);
      note_ranks(*report);
      return true;
    }
    const std::optional<Heading> heading = status_heading(line);
    if (!heading) return false;
    enter_heading(channel, label, *heading);
    Stream& stream = *channel.stream;
    if (!heading->failure.empty()) stream.reader.add_report(heading->failure);
    std::string_view output = heading->output;
    // ansible may start the output on the heading's line: as JSON, or with its line breaks escaped.
    if (take_prefix(output, "=> {")) {
      stream.is_quoted = true;
      read_quoted(stream, output, number);
    } else if (take_prefix(output, "| (stdout)")) {
      for_each_line(output, "\\n",
                    [&](std::string_view part, std::size_t) { stream.reader.read(part, number); });
    }
    return true;
  }

  /// Reads a line of ansible's JSON, whose strings hold the output, as in `"stdout": "line 1\nline 2"`.
  void read_quoted(Stream& stream, std::string_view line, std::size_t number) {
    // ansible may have parsed nvbandwidth's JSON, and then prints it as part of its own.
    if (stream.is_in_parsed_json || find_json_key(line) != line.npos) {
      stream.reader.read(line, number);
      stream.is_in_parsed_json = stream.reader.is_inside_json();
      return;
    }
    while (!line.empty()) {
      limits_.count_quoted_string();
      for_each_line(take_json_string(line), "\n",
                    [&](std::string_view part, std::size_t) { stream.reader.read(part, number); });
    }
  }

  /// Whether a heading only names a section of the current host's output, as "--- uploads ---" does under
  /// "=== n1 ===". If not, the heading starts the output of another host.
  static bool is_section_title(const Heading& heading, const Stream& current) {
    const bool is_on_same_level = heading.decoration == current.decoration;
    if (heading.tag.kind == TagKind::host || is_on_same_level) return false;
    // The new heading is only a guess at a host. It loses against a current heading that is surely a host,
    // and against one that looks like a host's name while the new one does not.
    if (current.heading.kind == TagKind::host) return true;
    return is_host_like(current.heading.text) && !is_host_like(heading.tag.text);
  }

  /// Makes the heading's stream the channel's current one. Headings nest as in a document: after
  /// "=== rack1 ===", "--- n1 ---" is inside it, and "=== rack2 ===" closes both.
  void enter_heading(Channel& channel, const Label& label, const Heading& heading) {
    std::vector<Stream*>& outer = channel.headed_streams;
    if (heading.tag.kind == TagKind::host) outer.clear();  // A certain host needs no outer name.
    // This closes the heading that has the same decoration, and all headings inside that one.
    const auto same_level = std::ranges::find(outer, heading.decoration, &Stream::decoration);
    outer.erase(same_level, outer.end());
    std::string outer_headings;
    for (Stream* stream : outer) {
      outer_headings += stream->heading.text + "-";
      stream->has_inner_streams = true;
    }
    // The lines before the first heading are an introduction, and not a host that printed nothing.
    if (channel.stream != nullptr && channel.stream->heading.text.empty())
      channel.stream->has_inner_streams = true;
    channel.stream = &stream_for(label, heading, outer_headings);
    ++channel.stream->times_headed;
    if (outer.size() < max_heading_depth) outer.push_back(channel.stream);
  }

  /// The stream with this label and these headings. It is created when it is first asked for.
  Stream& stream_for(const Label& label, const Heading& heading, const std::string& outer_headings = "") {
    Stream*& stream = stream_by_name_[{label, outer_headings + heading.tag.text}];
    if (stream == nullptr) {
      // A heading or label such as "n[1-3]" means that three hosts printed this output.
      const std::size_t host_count = std::max(names_in(heading.tag.text).size(), names_in(label).size());
      limits_.count_hosts(host_count);
      stream = &streams_.emplace_back(Stream{.label = label,
                                             .outer_headings = outer_headings,
                                             .heading = heading.tag,
                                             .decoration = heading.decoration,
                                             .reader = CallReader(limits_, host_count)});
    }
    return *stream;
  }

  /// The stream of the lines that have this label and stand under no heading.
  Stream& stream_without_heading(const Label& label) { return stream_for(label, Heading{}); }

  /// The stream of a host or host list that a tool has named.
  Stream& stream_of_hosts(const Label& label, std::string_view hosts) {
    return stream_for(label, Heading{.tag = {TagKind::host, std::string(hosts)}});
  }

  /// Returns the names in a list such as "n[1-3]". Any other text, even an empty one, is returned as the only
  /// name.
  static std::vector<std::string> names_in(const std::string& hosts) {
    if (hosts.find_first_of(",[") == hosts.npos || contains(hosts, " ")) return {hosts};
    try {
      std::vector<std::string> names = expand_hostlist(hosts);
      if (!names.empty()) return names;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the text becomes the name of one host.
    }
    return {hosts};
  }

  /// Remembers each rank's host from a report such as "srun: error: n3: task 2: Exited". For a rank that
  /// failed before it printed its host, nothing else says where it ran.
  void note_ranks(const Report& report) {
    if (report.ranks.empty()) return;
    const std::vector<std::string> hosts = names_in(std::string(report.hosts));
    const std::vector<std::string> ranks = names_in(fmt::format("[{}]", report.ranks));
    limits_.count_hosts(ranks.size());
    // Ranks can be matched to hosts only if all ran on one host, or each on its own.
    if (hosts.size() != 1 && hosts.size() != ranks.size()) return;
    for (std::size_t index = 0; index < ranks.size(); ++index)
      hosts_of_rank_[ranks[index]].insert(hosts[hosts.size() == 1 ? 0 : index]);
  }

  /// Returns the tag that names the stream's host. That is its heading or `label_tag`, whichever tells the
  /// host better from the others. A heading that is not unique may be joined with the headings above it, as
  /// in "rack1-n1".
  Tag tag_of(const Stream& stream, const Tag& label_tag) const {
    if (stream.heading.kind == TagKind::host) return stream.heading;
    if (stream.heading.kind == TagKind::none || label_tag.kind == TagKind::host) return label_tag;
    // From here on, the heading is only a guess at a host's name.
    // A word that comes again and again, such as "=== uploads ===", is the title of each host's section.
    if (stream.times_headed > 1 && !is_host_like(stream.heading.text)) return label_tag;
    // A heading that no other stream has tells this host from the others.
    if (streams_by_heading_.at(stream.heading.text) == 1) return stream.heading;
    // The same heading, such as "--- gpu0 ---", stands under several outer headings or several labels. So it
    // is those that tell the hosts apart.
    if (stream.outer_headings.empty()) return label_tag;
    return {TagKind::guess, stream.outer_headings + stream.heading.text};
  }

  /// Whether a stream with no call is a host that printed nothing, rather than some other part of the file.
  bool stands_for_a_host(const Stream& stream, const Tag& tag) const {
    if (tag.kind == TagKind::none) return false;
    const bool has_script_heading = !stream.decoration.empty();
    // A heading from a tool such as ansible or clush always names a host.
    if (!has_script_heading && stream.heading.kind == TagKind::host) return true;
    if (stream.has_inner_streams) return false;  // It did print something, which went to those streams.
    if (!has_script_heading) return true;        // It has only a label, such as "n2:".
    // A heading from the user's script, such as "=== n2 ===", must look like a host's name. And another such
    // heading with the same decoration must have calls under it.
    return is_host_like(stream.heading.text) && host_decorations_.contains(stream.decoration);
  }

  /// The host on which srun reported that this rank ran. Returns nothing unless it reported exactly one.
  std::optional<std::string> reported_host_of(const Tag& tag) const {
    if (tag.kind != TagKind::rank) return std::nullopt;
    const auto reported = hosts_of_rank_.find(tag.text);
    if (reported == hosts_of_rank_.end() || reported->second.size() != 1) return std::nullopt;
    return *reported->second.begin();
  }

  /// Moves the calls to `all`, and gives them the tag. A tag such as "n[1-3]" gives three copies of each
  /// call, one for each host. If a rank's call failed and printed no host, its tag is instead the host that
  /// srun reported for that rank.
  void move_and_tag(std::vector<Call>& calls, const Tag& tag, std::vector<Call>& all) {
    if (calls.empty()) return;
    const std::optional<std::string> reported_host = reported_host_of(tag);
    for (const std::string& host : names_in(tag.text)) {
      for (const Call& call : calls) {
        const bool failed_without_host = call.host.empty() && call.outcome != Outcome::complete;
        Call& copy = all.emplace_back(call);
        copy.tag = {tag.kind, host};
        if (reported_host && failed_without_host) copy.tag = {TagKind::host, *reported_host};
        check_call_count(all.size());
      }
    }
    calls.clear();
  }

  Labels labels_;
  FileLimits limits_;
  std::deque<Stream> streams_;
  std::map<std::pair<Label, std::string>, Stream*> stream_by_name_;
  Channel unlabelled_;
  std::map<Label, Channel> channels_;
  Label last_label_;
  std::map<std::string, std::set<std::string>> hosts_of_rank_;
  std::map<std::string, int> streams_by_heading_;  ///< How many streams have a heading with this text
  std::set<std::string> host_decorations_;  ///< Of the headings that name a host and have calls under them
};

}  // namespace

std::vector<Call> read_calls(std::string text, const std::string& file) {
  text = cleaned(std::move(text));
  // The first pass learns what the file's labels look like, and the second sorts the lines by them.
  Labels labels;
  for_each_line(text, "\n",
                [&](std::string_view line, std::size_t) { labels.learn(without_timestamp(line)); });
  Splitter splitter(std::move(labels));
  for_each_line(text, "\n", [&](std::string_view line, std::size_t number) {
    splitter.read(without_timestamp(line), number);
  });
  std::vector<Call> calls = splitter.finish();
  for (Call& call : calls) call.file = file;
  return calls;
}

}  // namespace linksurvey::importer
