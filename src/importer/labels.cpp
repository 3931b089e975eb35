#include "labels.hpp"

#include <fmt/ranges.h>

#include <span>
#include <utility>

#include "headings.hpp"
#include "limits.hpp"
#include "linksurvey/support/text.hpp"
#include "phrases.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::size_t max_label_length = 300;
constexpr std::size_t max_forms = 6;
constexpr std::string_view word_and_colon = "w:";

using Words = std::vector<std::string>;

/// Whether the text before one of nvbandwidth's phrases looks like earlier output, and so is no label. That
/// happens where a log ends in the middle of a line, as in "0  55.nvbandwidth Version:", and where a tool
/// quotes the output. `prefix` must not be empty.
bool looks_like_output(std::string_view prefix) {
  if (contains_any(prefix, {"\"", "'"})) return true;
  // "ersion" matches both "Version" and "version".
  if (contains_any(prefix, {"ersion", "Device ", "SUM ", "memcpy ", "NOTE:", "topology"})) return true;
  // A row of a matrix has only numbers and "N/A", and starts with a row number of one or two digits.
  const std::string_view first_word = prefix.substr(0, prefix.find(' '));
  const bool is_matrix_row =
      first_word.size() <= 2 && prefix.find_first_not_of("0123456789. N/A") == prefix.npos;
  // A label ends with punctuation or a blank.
  const bool ends_inside_word = is_letter(prefix.back()) || is_digit(prefix.back());
  return is_matrix_row || ends_inside_word;
}

/// Where nvbandwidth's output starts in the line, or npos. Its text starts with the version. Its JSON starts
/// with the "{" or "[{" before the key "nvbandwidth", or with the key if the brace is on the line above.
std::size_t find_call_start(std::string_view line) {
  const std::size_t key = find_json_key(line);
  if (key == line.npos) return line.find(version_phrase);
  const std::size_t brace = line.substr(0, key).find('{');
  if (brace == line.npos) return key;
  const bool is_in_list = brace > 0 && line[brace - 1] == '[';
  return is_in_list ? brace - 1 : brace;
}

/// Where a phrase such as "Running host_to_device_memcpy_ce." starts in the line, or npos.
std::size_t find_test_start(std::string_view line) {
  const std::size_t at = line.find("Running ");
  return at != line.npos && !started_test(line.substr(at)).empty() ? at : line.npos;
}

/// Whether `word` can stand in a label where another label has `example`, as the name of another host or
/// rank. So "7" resembles "0", and "gpu07" resembles "n1". `has_punctuation` says whether the label has a
/// mark such as a colon.
bool resembles_example(std::string_view word, std::string_view example, bool has_punctuation) {
  if (word == example) return true;
  if (is_number(word) || is_number(example)) return is_number(word) && is_number(example);
  if (is_host_like(word)) return true;
  // `word` does not look like a host, so without punctuation it could be the first word of any line.
  if (!has_punctuation) return false;
  constexpr std::size_t stem_length = 3;
  if (word.substr(0, stem_length) == example.substr(0, stem_length)) return true;  // "gpu-a" and "gpu01"
  // If the example is a plain word too, such as "ernie", the site may use such names, and so "bert" passes.
  return !is_host_like(example) && !names_program_or_step(word);
}

std::string joined(const Words& words, std::string_view separator) {
  return fmt::to_string(fmt::join(words, separator));
}

/// The label that these tokens make: "[pod/n1/main]" gives "pod n1 main".
Label label_of(std::span<const Token> tokens) {
  Label label;
  for (const Token& token : tokens) {
    if (token.kind != Token::word) continue;
    if (!label.empty()) label += ' ';
    label += token.text;
  }
  return label;
}

/// Returns, for each label, only the words that tell it from the others. A word that all labels have in the
/// same place is dropped, so "pod n1 main" and "pod n2 main" give "n1" and "n2". A log's extension is dropped
/// too. All labels must have the same number of words.
std::vector<Words> differing_words(const std::vector<Words>& labels) {
  std::vector<Words> differing(labels.size());
  for (std::size_t position = 0; position < labels.front().size(); ++position) {
    const auto is_as_in_first = [&](const Words& words) {
      return words[position] == labels.front()[position];
    };
    if (std::ranges::all_of(labels, is_as_in_first)) continue;
    for (std::size_t index = 0; index < labels.size(); ++index)
      differing[index].emplace_back(without_log_extension(labels[index][position]));
  }
  return differing;
}

/// The tag of a label that has no other to be compared with. A lone number is a rank. Otherwise the first
/// word that looks like a host's name is a guess, and without such a word there is no tag.
Tag tag_of_only_label(const Words& words) {
  if (words.size() == 1 && is_number(words.front())) return {TagKind::rank, words.front()};
  const auto host = std::ranges::find_if(words, is_host_like);
  // Open MPI's "prterun-login1-4711" names the host that launched the job, and not the one that ran it.
  if (host == words.end() || host->starts_with("prterun-")) return {};
  return {TagKind::guess, std::string(without_log_extension(*host))};
}

/// Returns a tag for each of the labels, which all have the same number of words. Only the words in which the
/// labels differ are used:
/// - If the labels still differ without their numbers, the remaining words are guesses at hosts. So
///   "[1,0][n1:4711]" and "[1,1][n2:815]" give "n1" and "n2". A label gets an empty tag if only words for
///   programs or steps remain, such as "run1".
/// - Otherwise each tag is a rank, made of all the differing words. So "[1,0]" and "[1,1]" give "0" and "1".
std::vector<Tag> tags_of(const std::vector<Words>& labels) {
  if (labels.size() == 1) return {tag_of_only_label(labels.front())};
  std::vector<Tag> as_ranks;
  std::vector<Tag> as_hosts;
  std::set<std::string> distinct_names;
  for (Words& words : differing_words(labels)) {
    as_ranks.push_back({TagKind::rank, joined(words, "-")});
    std::erase_if(words, is_number);
    const std::string name = joined(words, "-");
    const bool names_no_host = std::ranges::all_of(words, names_program_or_step);  // Such as "run1" or "h2d"
    as_hosts.push_back(names_no_host ? Tag() : Tag{TagKind::guess, name});
    distinct_names.insert(name);
  }
  const bool names_tell_all_apart = distinct_names.size() == labels.size();
  return names_tell_all_apart ? as_hosts : as_ranks;
}

}  // namespace

void Labels::learn(std::string_view line) {
  const std::string_view above = std::exchange(last_line_, line);
  const bool is_below_label = std::exchange(last_line_had_label_, false);
  if (status_heading(line)) return;  // Output may follow on its line, but a heading is not a label.
  if (const std::optional<Report> report = launcher_report(line)) {
    // The report is from pdsh or clush unless it starts with "srun". Those two put "n3:" before what n3
    // writes to standard error, even where its output is under a heading. So that label is recorded.
    if (!line.starts_with("srun")) record_label(fmt::format("{}:", report->hosts));
    return;
  }
  // These lines follow nvbandwidth's version or the start of a test. If the line above had a label and this
  // one has none, the tool labels only the first line of each block.
  const bool is_unlabelled_second_line = starts_with_any(line, {"Built from Git", "CUDA Runtime", "memcpy "});
  if (is_below_label && is_unlabelled_second_line) only_first_lines_have_labels_ = true;
  if (line.starts_with("\"nvbandwidth\"") && above.ends_with('{')) {
    // In JSON, this key is the second line, and the brace is the first. The key has no label, so a label
    // before the brace shows again that only first lines have one.
    const bool brace_has_label = learn_from_phrase(above, /*phrase_start=*/above.size() - 1);
    if (brace_has_label) only_first_lines_have_labels_ = true;
    return;
  }

  // The label ends where the first known phrase starts. A phrase that is absent is at npos, and so comes
  // last.
  const std::size_t output_start = std::min(find_call_start(line), find_test_start(line));
  const std::size_t error_start = find_error(line);
  if (output_start < error_start) {
    last_line_had_label_ = learn_from_phrase(line, output_start);
  } else if (error_start != line.npos) {
    learn_from_phrase(line, error_start);
  } else if (is_launch_error(line)) {
    learn_from_launch_error(line);
  }
}

/// Records the label of a line such as "n1: bash: nvbandwidth: command not found". Such a message has no
/// fixed start, so only the commonest form of label, a host or a number with a colon, is recognised before
/// it.
void Labels::learn_from_launch_error(std::string_view line) {
  const std::string_view first = take_token(line).text;
  if (line.starts_with(": ") && (is_number(first) || is_host_like(first)))
    record_label(fmt::format("{}:", first));
}

/// Records the text before `phrase_start` as a label, and returns true. It records nothing and returns false
/// if that text is empty, is too long, or looks like nvbandwidth's own output.
bool Labels::learn_from_phrase(std::string_view line, std::size_t phrase_start) {
  const std::string_view prefix = line.substr(0, phrase_start);
  if (prefix.empty() || phrase_start > max_label_length || looks_like_output(prefix)) return false;
  record_label(prefix);
  return true;
}

/// Records the text at the start of a line as a known label, and its form if that is new. It is ignored if it
/// is too long, or if it has a new form and there are already `max_forms`.
void Labels::record_label(std::string_view prefix) {
  if (prefix.size() > max_label_length) return;
  Form form;
  for (Token token = take_token(prefix); token.kind != Token::end; token = take_token(prefix)) {
    form.kinds += token.kind;
    if (token.kind == Token::word) form.example.emplace_back(token.text);
  }
  const bool is_new_form = std::ranges::count(forms_, form.kinds, &Form::kinds) == 0;
  if (is_new_form) {
    if (forms_.size() == max_forms) return;
    const auto is_shorter = [&](const Form& other) { return other.kinds.size() < form.kinds.size(); };
    // `take` must try the longest forms first, because a shorter one may match the start of a longer label.
    forms_.insert(std::ranges::find_if(forms_, is_shorter), form);
  }
  known_.insert(joined(form.example, " "));
  check_call_count(known_.size());
}

Label Labels::take(std::string_view& line) {
  tokens_.clear();
  std::string_view unread = line;
  for (const Form& form : forms_) {
    if (!starts_with_form(unread, form)) continue;
    const std::span<const Token> its_tokens = std::span(tokens_).first(form.kinds.size());
    Label label = label_of(its_tokens);
    if (!accept_and_record(label, form)) continue;
    const std::string_view last = its_tokens.back().text;  // It is a view into `line`.
    const std::size_t label_end = last.data() + last.size() - line.data();
    line = trimmed(line.substr(label_end));
    return label;
  }
  return "";
}

/// Whether the first tokens of the line in `take` are of the form's kinds. `tokens_` holds the tokens that
/// earlier calls have read from that line, and `unread` is the rest of it. Further tokens are moved from
/// `unread` to `tokens_` only as they are needed, which keeps large files quick.
bool Labels::starts_with_form(std::string_view& unread, const Form& form) {
  for (std::size_t index = 0; index < form.kinds.size(); ++index) {
    if (index == tokens_.size()) tokens_.push_back(take_token(unread));
    if (tokens_[index].kind != form.kinds[index]) return false;
  }
  return true;
}

/// Decides whether the words at the start of a line are a label, and if so records it as used. A label that
/// is not yet known has to look like the form's example: after "n1:", "n2:" is accepted and "Usage:" is not.
bool Labels::accept_and_record(const Label& label, const Form& form) {
  if (!known_.contains(label)) {
    if (label.size() > max_label_length) return false;
    // The kind of a punctuation mark is the mark itself, and every other kind is a letter.
    const bool has_punctuation = !std::ranges::all_of(form.kinds, is_letter);
    std::string_view rest = label;
    for (const std::string& example : form.example) {
      if (!resembles_example(take_until(rest, " "), example, has_punctuation)) return false;
    }
    known_.insert(label);
    check_call_count(known_.size());
  }
  // This adds the label to `used_`. Its value stays true once any of its lines has had the form "word:".
  const bool is_word_and_colon = form.kinds.starts_with(word_and_colon) && form.example.size() == 1;
  used_[label] |= is_word_and_colon;
  return true;
}

std::map<Label, Tag> Labels::tags() const {
  std::map<Label, Tag> tags;
  std::map<std::size_t, std::vector<Words>> by_word_count;
  for (const auto& [label, has_colon] : used_) {
    // A word before a colon is no host if it is a file's name, as grep prints it, or a test's name.
    const bool is_file_or_test = without_log_extension(label) != label || contains(label, "_to_");
    // "n1:" and "3:" are how pdsh and srun write a host and a rank. Other labels are compared with each
    // other.
    if (has_colon && !is_file_or_test) {
      tags[label] = {is_number(label) ? TagKind::rank : TagKind::host, label};
    } else {
      Words words = split(label, " ");
      by_word_count[words.size()].push_back(std::move(words));
    }
  }
  for (const auto& [count, labels] : by_word_count) {
    const std::vector<Tag> their_tags = tags_of(labels);
    for (std::size_t index = 0; index < labels.size(); ++index)
      tags[joined(labels[index], " ")] = their_tags[index];
  }
  return tags;
}

}  // namespace linksurvey::importer
