#include "xml_element.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {
namespace {

class XmlParser {
 public:
  explicit XmlParser(std::string_view document) : document_(document), rest_(document) {}

  XmlElement root() {
    take("\xef\xbb\xbf");
    skip_remarks();
    if (rest_.empty()) throw InputError("it holds no XML");
    if (!take("<")) fail("this is not XML");
    XmlElement root = element(0);
    skip_remarks();
    if (!rest_.empty()) fail(fmt::format("there is more after </{}>", root.name));
    return root;
  }

 private:
  // hwloc recurses as deep as the file does. Real machines stay under 30 levels and 100,000 elements.
  static constexpr int max_depth = 100;
  static constexpr int max_elements = 1'000'000;
  static constexpr std::size_t max_name_length = 64;

  [[noreturn]] void fail(std::string_view problem) const {
    const std::string_view read = document_.substr(0, document_.size() - rest_.size());
    throw InputError(fmt::format("line {}: {}", 1 + std::ranges::count(read, '\n'),
                                 rest_.empty() ? "the XML is cut short" : problem));
  }

  bool take(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  std::string_view take_first(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_through(std::string_view end) {
    const std::string_view taken = take_first(rest_.find(end));
    if (!take(end)) fail("the XML is cut short");
    return taken;
  }

  void skip_space() { take_first(rest_.find_first_not_of(" \t\r\n")); }

  void skip_remarks() {
    for (skip_space();; skip_space()) {
      if (take("<!--")) {
        take_through("-->");
      } else if (take("<?") || take("<!DOCTYPE")) {
        take_through(">");
      } else {
        return;
      }
    }
  }

  std::string name() {
    const std::string_view word = take_first(
        rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"));
    if (word.empty() || word.size() > max_name_length) fail("a tag is malformed");
    skip_space();
    return std::string(word);
  }

  void read_attributes(XmlElement& owner) {
    while (!rest_.starts_with('>') && !rest_.starts_with("/>")) {
      const std::string key = name();
      const bool assigned = take("=");
      skip_space();
      if (!assigned || !(rest_.starts_with('"') || rest_.starts_with('\''))) {
        fail(fmt::format("'{}' has no quoted value", key));
      }
      owner.attributes[key] = take_through(take_first(1));
      skip_space();
    }
  }

  /// Reads on from just after its '<'.
  XmlElement element(int depth) {
    if (depth > max_depth) fail("the XML is nested deeper than any machine");
    if (++elements_ > max_elements) fail("the XML is larger than any machine");
    XmlElement result{.name = name()};
    read_attributes(result);
    if (take("/>")) return result;
    take(">");
    for (skip_remarks(); !take("</"); skip_remarks()) {
      if (rest_.empty()) fail("the XML is cut short");
      if (take("<")) {
        result.children.push_back(element(depth + 1));
      } else {
        result.text += take_first(rest_.find('<'));
      }
    }
    if (name() != result.name || !take(">")) fail(fmt::format("<{}> is not closed", result.name));
    return result;
  }

  std::string_view document_;
  std::string_view rest_;
  int elements_ = 0;
};

}  // namespace

XmlElement parse_xml(std::string_view document) { return XmlParser(document).root(); }

}  // namespace linksurvey::hardware
