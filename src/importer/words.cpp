#include "words.hpp"

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::importer {
namespace {

constexpr std::size_t max_time_bytes = 40;
constexpr std::size_t max_excerpt_bytes = 240;

/// Whether a word can start with this byte. Bytes from 0x80 up belong to UTF-8 characters, which count as
/// letters.
bool can_start_word(char letter) {
  return is_letter(letter) || is_digit(letter) || letter == '_' || static_cast<unsigned char>(letter) >= 0x80;
}

/// The length of a date such as "Dec 29" at the start of the text, or 0.
std::size_t month_and_day_length(std::string_view text) {
  if (text.size() < 6 || text[3] != ' ') return 0;
  if (!is_one_of(text.substr(0, 3),
                 {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}))
    return 0;
  const bool has_tens_or_padding = is_digit(text[4]) || text[4] == ' ';
  if (has_tens_or_padding && is_digit(text[5])) return 6;  // "Dec 29", or "Dec  9" as syslog pads it
  return is_digit(text[4]) ? 5 : 0;                        // "Dec 9"
}

/// The length of a date or a time in digits at the start of the text, or 0. Examples are "9:30:00" and
/// "2026-12-29T09:30:00.123Z".
std::size_t numeric_time_length(std::string_view text) {
  constexpr std::size_t shortest_time = std::string_view("9:30:00").size();
  if (text.size() < shortest_time || !is_digit(text.front())) return 0;
  text = text.substr(0, max_time_bytes);
  std::string shape(text.substr(0, text.find_first_not_of("0123456789TZ:.,+/-")));
  shape.erase(shape.find_last_of("0123456789Z") + 1);  // Punctuation after the time is not part of it.
  if (shape.size() < shortest_time) return 0;
  // With every digit replaced by 0, "9:30:00.123" becomes "0:00:00.000", which starts like a known pattern.
  std::ranges::replace_if(shape, is_digit, '0');
  const bool is_time =
      starts_with_any(shape, {"0:00:00", "00:00:00", "0000-00-00", "0000/00/00", "00/00/00"});
  return is_time ? shape.size() : 0;
}

/// The length of the ranges in brackets with which the text starts, such as "[1-3,7]", or 0. A lone number
/// does not count, because in "sshd[4711]" it is a process id.
std::size_t ranges_length(std::string_view text) {
  const std::size_t close = text.find_first_not_of("0123456789,-", 1);
  if (close == text.npos || text[close] != ']') return 0;
  const bool has_several_numbers = text.find_first_of(",-") < close;
  return has_several_numbers ? close + 1 : 0;
}

/// The length of the word with which the text starts. A host list such as "n[1-3],m7" is one word.
std::size_t word_length(std::string_view text) {
  const bool may_be_host_list = is_letter(text.front());
  std::size_t length = 0;
  while (length < text.size()) {
    const std::string_view rest = text.substr(length, max_name_bytes);
    if (can_start_word(rest.front()) || rest.front() == '.' || rest.front() == '-') {
      ++length;
    } else if (may_be_host_list && rest.size() > 1 && rest.front() == ',' && is_letter(rest[1])) {
      length += 2;  // The comma, and the first letter of the next host
    } else if (may_be_host_list && rest.front() == '[' && ranges_length(rest) > 0) {
      length += ranges_length(rest);
    } else {
      break;
    }
  }
  return length;
}

/// Whether the word is a number of seconds: one with decimals, such as "12.345s", or a Unix time of at least
/// ten digits. A shorter whole number may be a rank.
bool is_counter(std::string_view word) {
  if (word.ends_with('s')) word.remove_suffix(1);
  const std::size_t point = word.find('.');
  if (point == word.npos) return word.size() >= 10 && is_number(word);
  return is_number(word.substr(0, point)) && is_number(word.substr(point + 1));
}

/// Whether the word is a weekday, a time zone, "AM" or "PM", the name of an output stream, or a log level.
/// Such a word may change between the lines of one host, so it must not become part of a label.
bool is_noise(std::string_view word) {
  // This only saves time: all the words below have 2 to 7 characters, and none ends in a digit.
  if (word.size() < 2 || word.size() > 7 || is_digit(word.back())) return false;
  // GitLab marks the two streams "01O" and "01E".
  if (is_digit(word.front())) return word.size() == 3 && is_digit(word[1]) && contains("OE", word.substr(2));
  return is_one_of(word, {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "AM", "PM", "UTC", "GMT"}) ||
         is_one_of(lower_case(word), {"stdout", "stderr", "stddiag", "out", "err", "debug", "info", "warn",
                                      "warning", "error"});
}

/// Takes `length` bytes off the text, and returns them as a token of that kind.
Token take_as_token(std::string_view& text, char kind, std::size_t length) {
  const Token token{kind, text.substr(0, length)};
  text.remove_prefix(length);
  return token;
}

void skip_blanks(std::string_view& text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
}

/// The length of the date or time with which the text starts, or 0 if it starts with neither.
std::size_t time_length(std::string_view text) {
  return std::max(numeric_time_length(text), month_and_day_length(text));
}

}  // namespace

Token take_token(std::string_view& text) {
  skip_blanks(text);
  if (text.empty()) return {.kind = Token::end};
  // A punctuation mark is a token of its own, and is also its kind.
  if (!can_start_word(text.front())) return take_as_token(text, /*kind=*/text.front(), /*length=*/1);
  if (const std::size_t length = time_length(text); length > 0)
    return take_as_token(text, Token::time, length);
  const std::string_view word = text.substr(0, word_length(text));
  if (is_counter(word)) return take_as_token(text, Token::counter, word.size());
  return take_as_token(text, is_noise(word) ? Token::noise : Token::word, word.size());
}

std::string_view without_timestamp(std::string_view line) {
  std::string_view rest = line;
  const bool has_bracket = take_prefix(rest, "[");
  if (time_length(rest) == 0) return line;
  // The date and the time may be separate words, as in "[Dec 29 09:30:00]".
  for (std::size_t length = time_length(rest); length > 0; length = time_length(rest)) {
    rest.remove_prefix(length);
    skip_blanks(rest);
  }
  if (!has_bracket) return rest;
  // Brackets that hold more than the time, as in "[09:30:00 n1]", are a label and stay whole.
  const bool is_closed = take_prefix(rest, "]");
  return is_closed ? rest : line;
}

bool is_number(std::string_view word) { return !word.empty() && std::ranges::all_of(word, is_digit); }

bool names_program_or_step(std::string_view word) {
  const std::string lower = lower_case(word.substr(0, max_name_bytes));
  if (contains_any(lower, {"memcpy", "_to_", "_latency", "_copy", "slurmstepd"}) || lower.ends_with(".sh"))
    return true;
  // The stem is the word without its number: "run-2" gives "run".
  const std::string_view stem = std::string_view(lower).substr(0, lower.find_last_not_of("0123456789-_") + 1);
  const bool is_program = is_one_of(stem, {"nvbandwidth", "srun", "sbatch", "salloc", "clush", "pdsh",
                                           "mpirun", "ssh", "bash", "sh", "sudo", "docker", "timeout"});
  const bool is_step = is_one_of(stem, {"run", "test", "iter", "iteration", "round", "pass", "rep", "repeat",
                                        "try", "attempt", "step", "stage", "phase", "h2d", "d2h", "d2d"});
  return is_program || is_step || is_one_of(stem, {"note", "waived", "usage", "skipping"});
}

bool is_host_like(std::string_view word) {
  if (is_ip_address(word)) return true;
  if (word.empty() || !is_letter(word.front()) || contains(word, "_")) return false;
  return std::ranges::any_of(word, is_digit) && !names_program_or_step(word);
}

bool is_ip_address(std::string_view word) {
  return word.find_first_not_of("0123456789.") == word.npos && std::ranges::count(word, '.') == 3;
}

std::string_view without_log_extension(std::string_view name) {
  const std::size_t point = name.rfind('.');
  if (point == name.npos || point == 0) return name;
  const bool is_log =
      is_one_of(lower_case(name.substr(point + 1)), {"txt", "log", "json", "out", "err", "stdout", "stderr"});
  return is_log ? name.substr(0, point) : name;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  skip_blanks(text);
  return true;
}

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), first.size() + separator.size()));
  return first;
}

std::string excerpt(std::string_view text) {
  text = trimmed(text);
  if (text.size() <= max_excerpt_bytes) return std::string(text);
  text = text.substr(0, max_excerpt_bytes);
  return std::string(text.substr(0, text.rfind(' '))) + " ...";
}

}  // namespace linksurvey::importer
