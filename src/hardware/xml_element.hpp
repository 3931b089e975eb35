#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::hardware {

struct XmlElement {
  std::string name;
  std::map<std::string, std::string> attributes;  ///< Values as written, entities included
  std::string text;
  std::vector<XmlElement> children;
};

/// The root element, without comments and declarations. Throws InputError, which names the line.
XmlElement parse_xml(std::string_view document);

}  // namespace linksurvey::hardware
