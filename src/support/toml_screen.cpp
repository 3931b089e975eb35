#include "toml_screen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/setting.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline support {
namespace {

constexpr std::string_view no_break_space = "\xc2\xa0";

bool outside_ascii(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

class Screen {
 public:
  Screen(std::string_view text, std::string_view file) : rest_(text), file_(file) {}

  std::string pass() {
    while (!rest_.empty()) {
      if (rest_.front() == '#') {
        keep(rest_.find('\n'));
      } else if (rest_.front() == '"' || rest_.front() == '\'') {
        keep_string();
      } else if (rest_.starts_with(no_break_space)) {
        rest_.remove_prefix(no_break_space.size());
        kept_ += ' ';
      } else {
        keep_syntax();
      }
    }
    return std::move(kept_);
  }

 private:
  void keep(std::size_t bytes) {
    const std::string_view piece = rest_.substr(0, bytes);
    kept_ += piece;
    rest_.remove_prefix(piece.size());
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    refuse_at(file_, 1 + static_cast<int>(std::ranges::count(kept_, '\n')), cause);
  }

  void keep_syntax() {
    const char sign = rest_.front();
    if (outside_ascii(sign)) {
      const std::string_view start = rest_.substr(0, 12);
      const std::string_view seen(start.begin(), std::ranges::find_if_not(start, outside_ascii));
      refuse(fmt::format("unexpected '{}': text goes between straight quotes, and the rest is ASCII", seen));
    }
    follow(sign);
    if (brackets_.size() > max_config_depth || dots_ >= max_config_depth) {
      refuse(fmt::format("nested deeper than the limit of {} levels", max_config_depth));
    }
    keep(1);
  }

  void follow(char sign) {
    const auto among = [sign](std::string_view signs) { return signs.find(sign) != std::string_view::npos; };
    if (among("[{")) brackets_ += sign;
    if (among("]}") && !brackets_.empty()) brackets_.pop_back();
    if (among("=,\n")) dots_ = 0;
    if (sign == '.') ++dots_;

    if (among(",]}\n")) {
      in_bare_value_ = false;
    } else if (in_value_ && !among("[{ \t\r")) {
      in_bare_value_ = true;
    }
    if (sign == '=') in_value_ = true;
    if (sign == ',') in_value_ = brackets_.ends_with('[');
    if (sign == '{' || (sign == '\n' && brackets_.empty())) in_value_ = false;
  }

  void keep_string() {
    // toml++ would read on through the quote, as if the text were part of a number.
    if (in_bare_value_) refuse("a quote follows a value: is an opening quote or a comma missing?");
    const char quote = rest_.front();
    const std::string triple(3, quote);
    const std::string_view delimiter = std::string_view(triple).substr(0, rest_.starts_with(triple) ? 3 : 1);
    const bool one_line = delimiter.size() == 1;
    keep(delimiter.size());
    while (!rest_.starts_with(delimiter)) {
      if (rest_.empty() || (one_line && rest_.front() == '\n')) refuse("the closing quote is missing");
      if (quote == '"' && rest_.front() == '\\') {
        keep_escape();
      } else {
        keep(1);
      }
    }
    // Up to two more quotes before the closing three belong to the text.
    keep(one_line ? 1 : std::min<std::size_t>(rest_.find_first_not_of(quote), 5));
  }

  void keep_escape() {
    const std::size_t next = rest_.find_first_not_of(" \t\r\n\v\f", 1);
    if (next != std::string_view::npos && outside_ascii(rest_[next])) {
      refuse("a backslash must be followed by ASCII text: write \\\\ for a backslash itself");
    }
    keep(2);
  }

  std::string_view rest_;
  std::string_view file_;
  std::string kept_;
  std::string brackets_;  ///< Those that are open
  int dots_ = 0;
  bool in_value_ = false;
  bool in_bare_value_ = false;  ///< A number, date or word
};

}  // namespace

void refuse_at(std::string_view file, int line, std::string_view cause) {
  throw InputError(printable(fmt::format("{}:{}: {}", file, line, cause)));
}

std::string screened_toml(std::string_view text, std::string_view file) {
  if (text.size() > max_config_bytes) {
    throw InputError(printable(fmt::format("{} is over the limit of {}", file, size_text(max_config_bytes))));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return Screen(text, file).pass();
}

}  // namespace linksurvey::inline support
