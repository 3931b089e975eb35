// Bad input such as "[=" trips assertions in toml++ just before it reports the error itself. They must
// neither abort nor, as they do under NDEBUG, become assumptions for the optimiser.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "linksurvey/support/setting.hpp"
#include "linksurvey/support/text.hpp"
#include "toml_screen.hpp"

namespace linksurvey::inline support {
namespace {

using FileName = std::shared_ptr<const std::string>;

int first_line(const toml::source_region& region) { return std::max(1, static_cast<int>(region.begin.line)); }

Setting setting_of(const toml::node& node, std::string_view key, const FileName& file);

Setting::Value value_of(const toml::node& node, std::string_view key, const FileName& file) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* array = node.as_array()) {
    Setting::List list;
    for (const toml::node& item : *array) list.items.push_back(setting_of(item, key, file));
    return list;
  }
  if (const auto* source = node.as_table()) {
    Setting::Table table;
    for (const auto& [name, member] : *source) table.members.push_back(setting_of(member, name.str(), file));
    std::ranges::stable_sort(table.members, {}, &Setting::line);
    return table;
  }
  return Setting::DateOrTime{};
}

Setting setting_of(const toml::node& node, std::string_view key, const FileName& file) {
  constexpr std::size_t max_key_bytes = 256;  // Every item of a list has a copy
  const int line = first_line(node.source());
  if (key.size() > max_key_bytes) {
    refuse_at(*file, line, "a key is over the limit of " + size_text(max_key_bytes));
  }
  return {file, line, std::string(key), value_of(node, key, file)};
}

}  // namespace

Setting parse_config(std::string_view text, const std::string& file) {
  const std::string screened = screened_toml(text, file);
  try {
    return setting_of(toml::parse(screened), "", std::make_shared<const std::string>(file));
  } catch (const toml::parse_error& error) {
    refuse_at(file, first_line(error.source()), error.description());
  }
}

}  // namespace linksurvey::inline support
