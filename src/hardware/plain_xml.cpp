#include "plain_xml.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "xml_element.hpp"

namespace linksurvey::hardware {
namespace {

std::string attribute_of(const XmlElement& element, const std::string& name) {
  const auto found = element.attributes.find(name);
  return found == element.attributes.end() ? "" : found->second;
}

bool is_needed(const XmlElement& parent, const XmlElement& child) {
  if (child.name == "object") return true;
  if (parent.name == "topology")
    return child.name == "distances2" && attribute_of(child, "type") == "NUMANode";
  if (parent.name == "object") return child.name == "info" || child.name == "distances";
  return true;
}

void narrow_pci_domains(XmlElement& object) {
  constexpr std::size_t digits = 4;
  for (const std::string key : {"pci_busid", "bridge_pci"}) {
    const std::string value = attribute_of(object, key);
    const std::size_t colon = value.find(':');
    if (colon == std::string::npos || colon <= digits) continue;
    object.attributes[key] = value.substr(colon - digits);
    if (key == "pci_busid") {
      object.children.push_back({"info", {{"name", wide_address_info}, {"value", value}}});
    }
  }
}

void simplify(XmlElement& element) {
  std::erase_if(element.children, [&](const XmlElement& child) { return !is_needed(element, child); });
  narrow_pci_domains(element);
  std::stable_partition(element.children.begin(), element.children.end(),
                        [](const XmlElement& child) { return child.name != "object"; });
  if (element.attributes.contains("length")) {
    element.text = fmt::format("{} ", fmt::join(split(element.text, " \t\r\n"), " "));
    element.attributes["length"] = std::to_string(element.text.size());
  } else {
    element.text.clear();
  }
  for (XmlElement& child : element.children) simplify(child);
}

std::string with_plain_entities(std::string_view value) {
  constexpr std::array<std::string_view, 7> understood{"&amp;", "&lt;",  "&gt;", "&quot;",
                                                       "&#10;", "&#13;", "&#9;"};
  constexpr std::string_view apostrophe = "&apos;";
  std::string plain;
  for (; !value.empty(); value.remove_prefix(1)) {
    const char letter = value.front();
    if (value.starts_with(apostrophe)) {
      plain += '\'';
      value.remove_prefix(apostrophe.size() - 1);
    } else if (letter == '&') {
      const bool known = std::ranges::any_of(understood, [&](auto name) { return value.starts_with(name); });
      plain += known ? "&" : "&amp;";
    } else if (letter == '"' || letter == '<' || letter == '>') {
      plain += letter == '"' ? "&quot;" : letter == '<' ? "&lt;" : "&gt;";
    } else {
      plain += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return plain;
}

void write_element(const XmlElement& element, std::string& out) {
  const auto write_attribute = [&](const std::string& name, const std::string& value) {
    out += " " + name + "=\"" + with_plain_entities(value) + "\"";
  };
  out += "<" + element.name;
  // hwloc needs an object's type before its other attributes.
  if (element.attributes.contains("type")) write_attribute("type", element.attributes.at("type"));
  for (const auto& [name, value] : element.attributes) {
    const bool readable = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    if (readable && name != "type") write_attribute(name, value);
  }
  out += ">" + element.text;
  for (const XmlElement& child : element.children) write_element(child, out);
  out += "</" + element.name + ">\n";
}

}  // namespace

std::string plain_hwloc_xml(std::string_view xml) {
  XmlElement root = parse_xml(xml);
  if (root.name != "topology") throw InputError(fmt::format("its root is <{}>, not <topology>", root.name));

  const std::string version = attribute_of(root, "version");
  root.attributes.clear();
  // What is kept of version 3 is spelled as in version 2. Version 1 has no number.
  if (version.starts_with("2.") || version.starts_with("3.")) {
    root.attributes["version"] = "2.0";
  } else if (!version.empty() && !version.starts_with("1.")) {
    throw InputError(fmt::format("its format is version {:.16}, and only 1 to 3 are known", version));
  }
  simplify(root);
  // Distances refer to objects, so at the top they come last.
  std::stable_partition(root.children.begin(), root.children.end(),
                        [](const XmlElement& child) { return child.name == "object"; });

  std::string plain;
  write_element(root, plain);
  return plain;
}

}  // namespace linksurvey::hardware
