#include "linksurvey/support/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::inline support {
namespace {

/// Whether this Unicode code point is safe for a terminal. Control characters are not, nor are those that
/// override the direction of the text.
bool is_printable(std::uint32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !reorders_text && code != fmt::detail::invalid_code_point;
}

/// Converts UTF-16 with a byte-order mark to UTF-8. Throws InputError, which names `path`, if that fails.
std::string from_utf16(std::string bytes, const std::filesystem::path& path) {
  std::string text(bytes.size() * 2, '\0');  // Two bytes of UTF-16 become at most three of UTF-8.
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  const bool has_converter = reinterpret_cast<std::intptr_t>(converter) != -1;
  if (has_converter) {
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
  }
  // Bytes are left over if the input is invalid, and also if this system has no converter.
  if (in_left > 0)
    throw InputError(fmt::format("{} is not readable as UTF-16: save it as UTF-8", path.string()));
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const std::string_view piece = trimmed(text.substr(0, end)); !piece.empty())
      pieces.emplace_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string printable(std::string_view text) {
  std::string safe;
  fmt::detail::for_each_codepoint(text, [&safe](std::uint32_t code, fmt::string_view bytes) {
    for (const unsigned char byte : bytes) {
      safe += is_printable(code) ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
    }
    return true;  // Go on to the next code point.
  });
  return safe;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/:=+@%";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  // A single quote cannot appear between single quotes. So it's becomes 'it'\''s'.
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 16 * kib> block{};
  while (file && text.size() <= max_bytes) {
    file.read(block.data(), block.size());
    text.append(block.data(), file.gcount());
  }
  if (text.size() > max_bytes) {
    throw InputError(fmt::format("{} is over the limit of {}", path.string(), size_text(max_bytes)));
  }
  if (!file.eof()) throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  const bool has_utf16_mark = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
  if (has_utf16_mark) return from_utf16(std::move(text), path);
  constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
  if (text.starts_with(utf8_mark)) text.erase(0, utf8_mark.size());
  return text;
}

}  // namespace linksurvey::inline support
