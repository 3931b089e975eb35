#include "plain_xml.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {
namespace {

/// hwloc recurses as deep as the file does. Real machines stay under 30 levels.
constexpr int max_depth = 100;

/// Whether linksurvey uses this element. It needs only objects, their infos, and the NUMA distances.
bool is_needed(pugi::xml_node child) {
  const std::string_view parent = child.parent().name();
  const std::string_view name = child.name();
  if (parent == "topology") {
    if (name == "distances2") return child.attribute("type").value() == std::string("NUMANode");
    return name == "object";
  }
  if (parent == "object") return name == "object" || name == "info" || name == "distances";
  return true;  // It is part of an element that is needed.
}

/// Cuts PCI domains to the four digits that hwloc 2 accepts, so "10000:01:00.0" becomes "0000:01:00.0". The
/// object keeps its full address in an info.
void narrow_pci_domains(pugi::xml_node object) {
  constexpr std::size_t digits = 4;
  for (const std::string key : {"pci_busid", "bridge_pci"}) {
    const std::string value = object.attribute(key.c_str()).value();
    const std::size_t colon = value.find(':');
    if (colon == std::string::npos || colon <= digits) continue;
    object.attribute(key.c_str()) = value.substr(colon - digits).c_str();
    // "bridge_pci" is a range of buses, and not the object's address, so its full value is not kept.
    if (key != "pci_busid") continue;
    pugi::xml_node info = object.append_child("info");
    info.append_attribute("name") = wide_address_info;
    info.append_attribute("value") = value.c_str();
  }
}

/// Escapes an attribute's value for hwloc's own parser, which ends a tag at any '>' and knows only these
/// entities.
std::string escaped(std::string_view value) {
  constexpr std::string_view special = "&<>\"\n\r\t";
  constexpr std::array entities{"&amp;", "&lt;", "&gt;", "&quot;", "&#10;", "&#13;", "&#9;"};
  std::string text;
  for (const char letter : value) {
    const std::size_t index = special.find(letter);
    text += index == std::string_view::npos ? std::string(1, letter) : entities.at(index);
  }
  return text;
}

/// Rewrites an element's attributes for hwloc's own parser. It escapes the values, drops the attributes whose
/// names that parser cannot read, and puts "type" first.
void simplify_attributes(pugi::xml_node element) {
  for (pugi::xml_attribute attribute : std::vector(element.attributes_begin(), element.attributes_end())) {
    attribute = escaped(attribute.value()).c_str();
    const std::string_view name = attribute.name();
    if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != name.npos)
      element.remove_attribute(attribute);
  }
  // hwloc needs an object's type before its other attributes.
  if (const pugi::xml_attribute type = element.attribute("type")) {
    element.prepend_copy(type);
    element.remove_attribute(type);
  }
}

/// Makes `numbers` the element's text, with one blank after each number, as hwloc writes a list of distances.
/// The element's "length" attribute must be the length of that text, so it is updated too.
void set_number_list(pugi::xml_node element, const std::string& numbers) {
  const std::string tidy = fmt::format("{} ", fmt::join(split(numbers, " \t\r\n"), " "));
  element.text() = tidy.c_str();
  element.attribute("length") = tidy.size();
}

/// Rewrites an element and its descendants for hwloc's own parser. It cuts wide PCI domains, simplifies the
/// attributes, removes the children that are not needed, and puts the rest in the order that hwloc expects.
/// `depth` is 0 for the root.
void simplify(pugi::xml_node element, int depth) {
  if (depth > max_depth) throw InputError("the XML is nested deeper than any machine");
  narrow_pci_domains(element);
  simplify_attributes(element);
  std::string own_text;
  // The loop is over a copy of the children, because it removes and moves them.
  for (const pugi::xml_node child : std::vector(element.begin(), element.end())) {
    if (child.type() != pugi::node_element || !is_needed(child)) {
      own_text += child.value();  // Only text has a value.
      element.remove_child(child);
      continue;
    }
    simplify(child, depth + 1);
    // In the root, the distances must follow the objects. In an object, child objects must follow its infos.
    const bool is_object = child.name() == std::string("object");
    const bool is_distances_in_root = depth == 0 && !is_object;
    const bool is_object_in_object = depth > 0 && is_object;
    if (is_distances_in_root || is_object_in_object) element.append_move(child);
  }
  // The loop has removed the element's text. It is put back only for a list of numbers, which is known by its
  // "length" attribute.
  if (!element.attribute("length").empty()) set_number_list(element, own_text);
}

/// Parses the XML. If that fails, it throws InputError with the line and the likeliest cause.
void parse_xml(pugi::xml_document& document, std::string_view xml) {
  if (trimmed(xml).empty()) throw InputError("it holds no XML");
  const pugi::xml_parse_result result =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  if (result) return;
  const char* cause = result.description();
  if (xml.find("</topology>") == std::string_view::npos)
    cause = "the XML is cut short: <topology> is not closed";
  if (result.status == pugi::status_no_document_element) cause = "this is not XML";
  throw InputError(
      fmt::format("line {}: {}", 1 + std::ranges::count(xml.substr(0, result.offset), '\n'), cause));
}

}  // namespace

std::string plain_hwloc_xml(std::string_view xml) {
  pugi::xml_document document;
  parse_xml(document, xml);
  pugi::xml_node root = document.document_element();
  if (root.name() != std::string("topology"))
    throw InputError(fmt::format("its root is <{:.64}>, not <topology>", root.name()));
  if (root.next_sibling()) throw InputError("there is more after </topology>");

  const std::string version = root.attribute("version").value();
  root.remove_attributes();
  // Versions 2 and 3 are both written as 2.0, because the elements that are kept are the same in both.
  // Version 1 is written without a number, which is how hwloc recognises it.
  if (version.starts_with("2.") || version.starts_with("3.")) {
    root.append_attribute("version") = "2.0";
  } else if (!version.empty() && !version.starts_with("1.")) {
    throw InputError(fmt::format("its format is version {:.16}, and only 1 to 3 are known", version));
  }
  simplify(root, /*depth=*/0);
  std::ostringstream plain;
  root.print(plain, "", pugi::format_raw | pugi::format_no_escapes | pugi::format_no_empty_element_tags);
  return plain.str();
}

}  // namespace linksurvey::hardware
