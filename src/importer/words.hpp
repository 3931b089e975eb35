// The words that tools put before and between the lines of a log.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace linksurvey::importer {

struct Token {
  static constexpr char end = '\n';
  static constexpr char word = 'w';
  static constexpr char time = 't';     ///< A date or a time of day
  static constexpr char counter = 'c';  ///< Seconds, such as "12.345" or "1798585200"
  static constexpr char noise = 'n';    ///< A word that may change from line to line, such as "stderr"

  char kind = end;  ///< One of the above, or the punctuation mark itself
  std::string_view text;
};

/// Takes the next token, and the blanks before it, off the text. "n1 09:30:00 stderr:" has four tokens: a
/// word, a time, noise and a colon.
Token take_token(std::string_view& text);

/// The line without the date and time at its start, if it has any.
std::string_view without_timestamp(std::string_view line);

/// Whether the word consists only of digits, and has at least one.
bool is_number(std::string_view word);

/// Whether the word names a program, a test or a step of a script, such as "srun", "h2d" or "run2". A few
/// words that start messages, such as "Usage", count too. None of these is taken for a host.
bool names_program_or_step(std::string_view word);

/// Whether the word looks like a host's name. It must be an IP address, or start with a letter and have a
/// digit but no underscore. So "gpu01" does, but "login" does not, and nor does a step such as "run2".
bool is_host_like(std::string_view word);

bool is_ip_address(std::string_view word);

/// "n1.log" gives "n1". Only the extensions that logs have are taken off.
std::string_view without_log_extension(std::string_view name);

/// Takes `prefix` and the blanks after it off the text, if the text starts with it. Returns whether it does.
bool take_prefix(std::string_view& text, std::string_view prefix);

/// Takes the text up to the first `separator` off the text and returns it. The separator is dropped, so
/// "a: b" with ": " gives "a" and leaves "b". Without a separator, the whole text is taken.
std::string_view take_until(std::string_view& text, std::string_view separator);

/// Returns a trimmed copy of the text that is short enough to store or print. A text of over 240 bytes is cut
/// between words, and ends with " ...".
std::string excerpt(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.starts_with(part); });
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

inline bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

}  // namespace linksurvey::importer
