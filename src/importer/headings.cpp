#include "headings.hpp"

#include <utility>
#include <vector>

#include "linksurvey/support/text.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::size_t max_heading_bytes = 200;
constexpr std::string_view decoration_marks = "=-#*>:~+_";

/// Whether the text is a number in brackets, such as "(4)".
bool is_count(std::string_view text) {
  return text.starts_with('(') && text.ends_with(')') && is_number(text.substr(1, text.size() - 2));
}

bool can_be_in_host_list(char letter) {
  constexpr std::string_view marks = ".-_,[]";
  return is_letter(letter) || is_digit(letter) || marks.find(letter) != marks.npos;
}

/// Returns the host or host list that the text consists of: "n[1-3],m7 (4)" gives "n[1-3],m7". The count,
/// which clush adds, may be absent. The result is empty if the text is anything else.
std::string_view host_list(std::string_view text) {
  const std::string_view hosts = take_until(text, " ");
  const bool has_other_words = !text.empty() && !is_count(text);
  if (hosts.empty() || has_other_words) return {};
  const bool starts_like_name = is_letter(hosts.front()) || is_digit(hosts.front());
  return starts_like_name && std::ranges::all_of(hosts, can_be_in_host_list) ? hosts : std::string_view();
}

/// Whether the line is a horizontal rule, such as "-----" or "===".
bool is_rule(std::string_view line) {
  return line.size() >= 3 && contains(decoration_marks, line.substr(0, 1)) &&
         line.find_first_not_of(line.front()) == line.npos;
}

/// Makes a host's tag from an ssh address: "root@n1:22" gives "n1". Any other port than 22 may lead to
/// another host, so it stays part of the name.
Tag tag_of_address(std::string_view address) {
  if (contains(address, "@")) take_until(address, "@");  // This drops the user.
  if (address.ends_with(":22")) address.remove_suffix(3);
  return {TagKind::host, std::string(address)};
}

/// Reads a heading of ansible, such as "n1 | CHANGED | rc=0 >>" or "n1 | FAILED! => {".
std::optional<Heading> ansible_heading(std::string_view line) {
  const std::string_view host = take_until(line, " ");
  if (!take_prefix(line, "| ")) return std::nullopt;
  const bool has_failed = starts_with_any(line, {"FAILED", "UNREACHABLE"});
  if (!has_failed && !starts_with_any(line, {"CHANGED", "SUCCESS"})) return std::nullopt;
  const std::size_t output_start =
      std::min({line.find(">>"), line.find("=>"), line.find("| (stdout)"), line.size()});
  return Heading{.tag = tag_of_address(host),
                 .failure = has_failed ? trimmed(line.substr(0, output_start)) : "",
                 .output = line.substr(output_start)};
}

/// Reads a heading of ansible-playbook, such as "ok: [n1] => {" or "fatal: [n1]: FAILED! => {".
std::optional<Heading> playbook_heading(std::string_view line) {
  const bool has_failed = starts_with_any(line, {"fatal: [", "failed: ["});
  if (!has_failed && !starts_with_any(line, {"ok: [", "changed: ["})) return std::nullopt;
  const std::size_t output_start = std::min(line.find("=>"), line.size());
  const std::string_view status = trimmed(line.substr(0, output_start));
  std::string_view host = status.substr(status.find('[') + 1);
  host = host.substr(0, host.find_first_of("] "));
  return Heading{
      .tag = tag_of_address(host), .failure = has_failed ? status : "", .output = line.substr(output_start)};
}

/// Reads a heading of parallel-ssh, such as "[1] 09:30:00 [SUCCESS] n1". A failure's cause follows the host.
std::optional<Heading> parallel_ssh_heading(std::string_view line) {
  if (!take_prefix(line, "[")) return std::nullopt;
  const std::string_view serial_number = take_until(line, "] ");
  if (!is_number(serial_number)) return std::nullopt;
  line = without_timestamp(line);
  const bool has_failed = take_prefix(line, "[FAILURE] ");
  if (!has_failed && !take_prefix(line, "[SUCCESS] ")) return std::nullopt;
  const Tag tag = tag_of_address(take_until(line, " "));
  // What is left of the line is the cause. If there is none, a word is made up, because an empty
  // `Heading::failure` would mean success.
  if (has_failed && line.empty()) line = "FAILURE";
  return Heading{.tag = tag, .failure = has_failed ? line : ""};
}

bool is_word_for_host(std::string_view word) {
  return is_one_of(word, {"host", "hostname", "node", "nodename"});
}

/// Whether the word is one that people put around a host's name, as in "Results for server n1". Numbers, and
/// the names of programs and steps, count too. The word must be in lower case.
bool is_filler(std::string_view word) {
  return is_one_of(word,
                   {"server", "machine", "pod", "on", "of", "for", "from", "running", "testing", "checking",
                    "start", "starting", "begin", "result", "results", "output", "group", "endgroup"}) ||
         is_number(word) || names_program_or_step(word);
}

struct HeadingWords {
  std::vector<std::string> names;  ///< The words that may be part of a host's name
  bool says_host = false;          ///< A word such as "host" or "node" comes before the names.
};

/// Picks out the words of a heading that may name a host. "## Results for node n1 (rack 4)" gives "n1", and
/// "=== rack1 slot 4 ===" gives "rack1", "slot" and "4".
HeadingWords words_of_heading(std::string_view line) {
  HeadingWords words;
  Token previous;
  bool follows_time = false;
  for (Token token = take_token(line); token.kind != Token::end; token = take_token(line)) {
    const Token before = std::exchange(previous, token);
    const bool follows_name = !words.names.empty();
    // A remark may follow the name, as in "=== n1 (rack 4) ===".
    if (token.kind == '(' && follows_name) break;
    follows_time |= token.kind == Token::time;
    if (token.kind != Token::word) continue;
    // A word loses the dots and hyphens at its end, as in "Testing on n1...".
    const std::string_view word = token.text.substr(0, token.text.find_last_not_of(".-") + 1);
    const std::string lower = lower_case(word);
    if (before.kind == '/' && follows_name) {
      // A path is one name: "==> rack1/n1.log <==" gives "rack1-n1".
      words.names.back().append("-").append(without_log_extension(word));
    } else if (is_number(word)) {
      // The number in "rack1 node 2" tells hosts apart. The one in "n1 run 2" counts steps, and one that
      // comes after a time is probably the year.
      const bool counts_steps = names_program_or_step(before.text);
      if (follows_name && !follows_time && !counts_steps) words.names.emplace_back(word);
    } else if (is_word_for_host(lower)) {
      if (!follows_name) words.says_host = true;
    } else if (!is_filler(lower)) {
      words.names.emplace_back(without_log_extension(word));
    }
  }
  return words;
}

/// Whether the line starts like "# n1", "[n1]", "== n1", "Host: n1" or "Running on n1".
bool starts_like_heading(std::string_view line) {
  if (line.size() < 4 || line.size() > max_heading_bytes) return false;
  if (line.front() == '#' || (line.front() == '[' && line.back() == ']')) return true;
  // Any other mark must be doubled, so that "- item" is not a heading.
  if (contains(decoration_marks, line.substr(0, 1))) return line[1] == line[0];
  // Only these letters start the words below, and testing them first keeps large files quick.
  if (!contains("HhNnRrTt", line.substr(0, 1))) return false;
  const std::string first = lower_case(line.substr(0, line.find_first_of(":= ")));
  return is_word_for_host(first) ||
         (is_one_of(first, {"running", "testing", "results"}) && contains(line, " on "));
}

/// Makes the heading for a name or host list that stands between two rules. Between a tool's rules, it is
/// surely a host. Between a script's rules it is a guess, and a word such as "Results" gives no heading.
std::optional<Heading> heading_between_rules(std::string_view hosts, std::string_view rule) {
  // clush draws its rules with 15 dashes, and dshbak with 16.
  const bool is_from_tool = rule.front() == '-' && (rule.size() == 15 || rule.size() == 16);
  if (is_from_tool) return Heading{.tag = {TagKind::host, std::string(hosts)}};
  if (is_filler(lower_case(hosts))) return std::nullopt;
  // The decoration has three marks, such as "===", so that it differs from the "=" of "=== n1 ===". Headings
  // with different decorations are on different levels of nesting.
  return Heading{.tag = {TagKind::guess, std::string(without_log_extension(hosts))},
                 .decoration = std::string(rule.substr(0, 3))};
}

/// Makes the heading for a line that holds only a host's name, such as "n1" or "n1:". Returns nothing for any
/// other line.
std::optional<Heading> heading_of_lone_name(std::string_view line) {
  if (line.ends_with(':')) line.remove_suffix(1);
  const std::string_view host = host_list(line);
  if (!is_host_like(host)) return std::nullopt;
  // The decoration is not left empty, because that would mark a tool's heading.
  return Heading{.tag = {TagKind::guess, std::string(without_log_extension(host))}, .decoration = "none"};
}

/// Reads "srun: error: n3: task 2: Exited with exit code 1", "srun: error: Node failure on n3", or a message
/// with "failed on node n3: ". Other errors, such as "srun: error: execve: No such file", name no host.
std::optional<Report> srun_report(std::string_view line) {
  Report report{.message = line};
  // These three steps drop whatever stands before the hosts.
  take_until(line, "srun: error: ");
  if (contains(line, "failed on node ")) take_until(line, "failed on node ");
  take_prefix(line, "Node failure on ");
  report.hosts = host_list(take_until(line, ": "));
  if (take_prefix(line, "tasks ") || take_prefix(line, "task ")) report.ranks = take_until(line, ":");
  // Without ranks or the word "node", the text before the colon may be anything, such as "execve".
  const bool is_about_a_node = !report.ranks.empty() || contains_any(report.message, {" node ", "Node "});
  if (report.hosts.empty() || !is_about_a_node) return std::nullopt;
  return report;
}

/// Reads "clush: n[3-4] (2): command timeout" or "pdsh@login: n3: ssh exited with exit code 1". A line
/// without both a host and a cause is the program's own error, and gives nothing.
std::optional<Report> parallel_shell_report(std::string_view line) {
  Report report{.message = line};
  take_until(line, ": ");  // The program's name
  report.hosts = host_list(take_until(line, ": "));
  if (report.hosts.empty() || line.empty()) return std::nullopt;
  return report;
}

}  // namespace

std::optional<Heading> status_heading(std::string_view line) {
  std::optional<Heading> heading = ansible_heading(line);
  if (!heading) heading = playbook_heading(line);
  if (!heading) heading = parallel_ssh_heading(line);
  if (heading && heading->tag.text.empty()) return std::nullopt;
  return heading;
}

std::optional<Heading> decorated_heading(std::string_view line) {
  if (!starts_like_heading(line)) return std::nullopt;
  Heading heading{.decoration = std::string(1, line.front())};
  const HeadingWords words = words_of_heading(line);
  if (words.names.size() == 1) {
    const std::string& name = words.names.front();
    const bool is_surely_host = words.says_host && is_host_like(name);  // As in "Host: n1"
    heading.tag = {is_surely_host ? TagKind::host : TagKind::guess, name};
    return heading;
  }
  // Of several words, none is known to be the host. The line is still a heading if one of them may be.
  if (std::ranges::any_of(words.names, is_host_like)) return heading;
  return std::nullopt;
}

std::optional<Heading> BareHeadings::read(std::string_view line) {
  const std::string_view above = std::exchange(previous_line_, line);
  const std::string_view two_above = std::exchange(line_before_previous_, above);
  if (is_rule(line) && is_rule(two_above)) {
    const std::string_view hosts = host_list(above);
    if (hosts.empty()) return std::nullopt;
    previous_line_ = {};  // The closing rule does not open another heading.
    return heading_between_rules(hosts, two_above);
  }
  const bool starts_call = line.starts_with(version_phrase) || line == "{";
  return starts_call ? heading_of_lone_name(above) : std::nullopt;
}

std::optional<Report> launcher_report(std::string_view line) {
  if (line.starts_with("srun: error: ")) return srun_report(line);
  if (starts_with_any(line, {"clush: ", "pdsh@"})) return parallel_shell_report(line);
  return std::nullopt;
}

std::string_view unreachable_host(std::string_view line) {
  if (!take_prefix(line, "ssh: connect to host ") && !take_prefix(line, "ssh: Could not resolve hostname "))
    return {};
  return host_list(line.substr(0, line.find_first_of(": ")));
}

}  // namespace linksurvey::importer
