#include "cleanup.hpp"

#include <map>
#include <optional>

#include "limits.hpp"
#include "words.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::string_view end_of_tag = "<stdout>:";
constexpr std::size_t max_tag_bytes = 200;

/// Drops colour codes, makes non-breaking spaces plain, and turns CR and CRLF into LF. The text only gets
/// shorter, so it is rewritten in place.
void remove_terminal_codes(std::string& text) {
  std::size_t length = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const char next = text[at + 1];  // After the last letter, this is the string's closing null.
    if (letter == '\x1b' && next == '[') {
      // Move to the letter that ends the code, such as the "m" of ESC[1;31m. The loop then steps over it.
      at = std::min(text.find_first_not_of("0123456789;?", at + 2), text.size());
    } else if (letter == '\xc2' && next == '\xa0') {  // A non-breaking space in UTF-8
      text[length++] = ' ';
      ++at;
    } else if (letter == '\r') {
      // A CR is dropped if another line break follows it.
      if (next != '\n' && next != '\r') text[length++] = '\n';
    } else {
      text[length++] = letter;
    }
  }
  text.resize(length);
}

/// Counts the line breaks, including those written as a backslash and an "n" inside a JSON string.
std::size_t count_lines(std::string_view text) {
  std::size_t lines = std::ranges::count(text, '\n');
  for (std::size_t at = text.find("\\n"); at != text.npos; at = text.find("\\n", at + 2)) ++lines;
  return lines;
}

/// Holds what all ranks of an Open MPI job have in common in their tags. In this file, a tag is the prefix
/// that `mpirun --tag-output` puts on each line, such as "[1,0]<stdout>:".
struct TagForm {
  std::size_t time_length = 0;  ///< --timestamp-output puts a time of fixed width before the bracket.
  std::string_view job;         ///< The "[1," of "[1,0]<stdout>:"
};

/// The form of the tag with which the line starts. Returns nothing if the line has no tag.
std::optional<TagForm> form_of_tag(std::string_view line) {
  const std::size_t tag_end = line.find(end_of_tag);
  const std::size_t bracket = line.find('[');
  const std::size_t comma = line.find(',', bracket);
  // Whatever is not found is at npos, which is larger than any other position.
  const bool starts_with_tag = tag_end <= max_tag_bytes && comma < tag_end;
  if (!starts_with_tag) return std::nullopt;
  return TagForm{.time_length = bracket, .job = line.substr(bracket, comma + 1 - bracket)};
}

bool has_second_tag(std::string_view line) { return line.find(end_of_tag) != line.rfind(end_of_tag); }

/// Returns the position at which the first tag of that form starts in the text, or npos. If the form has a
/// time, the tag starts with the time.
std::size_t find_tag(std::string_view text, const TagForm& form) {
  const std::size_t tag_end = text.find(end_of_tag);
  if (tag_end == text.npos) return text.npos;
  const std::size_t bracket = text.rfind(form.job, tag_end);
  if (bracket == text.npos || bracket < form.time_length) return text.npos;
  return bracket - form.time_length;
}

/// Puts together the lines that mpirun broke. Open MPI 4 tags each block that it reads from a rank, even one
/// that ends in the middle of a line. The next block, of any rank, then starts on that line:
///
///     [1,0]<stdout>: 0  55.[1,1]<stdout>:Running    becomes    [1,1]<stdout>:Running
///     [1,0]<stdout>:21                                         [1,0]<stdout>: 0  55.21
class BrokenLines {
 public:
  /// Reads one line of the file, and appends one whole line to `text`, without a line break. Usually that is
  /// `line` itself. If `line` holds pieces of broken lines, it is the line that the last piece completes, and
  /// the other pieces are kept for later.
  void join(std::string_view line, std::string& text) {
    const std::string_view pieces = without_timestamp(line);
    const std::optional<TagForm> form = form_of_tag(pieces);
    // A tagged line may hold pieces if it has a second tag, or if some rank's line waits to be completed.
    const bool may_be_broken = form && (!unfinished_.empty() || has_second_tag(pieces));
    if (may_be_broken) {
      text += add_pieces(pieces, *form);
    } else {
      text += line;
    }
  }

  /// Returns the lines that were begun and never completed, each with a line break.
  std::string unfinished_lines() const {
    std::string text;
    for (const auto& [tag, start] : unfinished_) text += start + '\n';
    return text;
  }

 private:
  /// Adds each tagged piece of the line to the unfinished line of its rank. Only the last piece ends with a
  /// line break, so its rank's line is complete, and is returned.
  std::string add_pieces(std::string_view line, const TagForm& form) {
    while (true) {
      const std::string_view tag_with_time = line.substr(0, line.find(end_of_tag) + end_of_tag.size());
      const std::string tag(tag_with_time.substr(form.time_length));
      // If the rank has no unfinished line, a new one starts with this tag.
      std::string& line_of_rank = unfinished_.try_emplace(tag, tag_with_time).first->second;
      check_call_count(unfinished_.size());  // Each rank counts against the limit on hosts.
      line.remove_prefix(tag_with_time.size());

      const std::size_t next_tag = find_tag(line, form);
      line_of_rank += line.substr(0, next_tag);
      const bool is_last_piece = next_tag == line.npos;
      if (is_last_piece) {
        std::string whole_line = std::move(line_of_rank);
        unfinished_.erase(tag);
        return whole_line;
      }
      line.remove_prefix(next_tag);
    }
  }

  std::map<std::string, std::string> unfinished_;  ///< The start of each rank's line, by the rank's tag
};

}  // namespace

std::string cleaned(std::string text) {
  remove_terminal_codes(text);
  check_line_count(count_lines(text));
  // Only mpirun's tagged output can have broken lines.
  if (!contains(text, end_of_tag)) return text;

  BrokenLines broken_lines;
  std::string joined;
  joined.reserve(text.size() + 1);
  for (std::string_view rest = text; !rest.empty();) {
    broken_lines.join(take_until(rest, "\n"), joined);
    joined += '\n';
  }
  joined += broken_lines.unfinished_lines();
  return joined;
}

}  // namespace linksurvey::importer
