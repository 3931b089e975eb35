// Finds the class and the lines of the criteria that apply to a node.

#include "linksurvey/check/criteria.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

/// The three names that choose a class. A criteria file calls them `system`, `cpu` and `model`.
constexpr std::array class_fields{&results::HardwareClass::system, &results::HardwareClass::cpu_model,
                                  &results::HardwareClass::gpu_model};

/// Returns the name trimmed and in lower case. No-break spaces become plain ones, because a name that was
/// pasted from a web page or a quotation may hold them.
std::string comparable_name(std::string_view name) {
  return std::string(trimmed(boost::replace_all_copy(lower_case(name), "\u00a0", " ")));
}

/// Whether `model` begins with the whole words of `wanted`. Both must be in lower case, and "nvidia " at the
/// start of either is ignored. So "gh200" matches "nvidia gh200 480gb", but "h20" does not match "h200".
bool model_matches(std::string_view wanted, std::string_view model) {
  constexpr std::string_view maker = "nvidia ";
  for (std::string_view* name : {&wanted, &model}) {
    if (name->starts_with(maker)) name->remove_prefix(maker.size());
  }
  if (!model.starts_with(wanted)) return false;
  const std::string_view rest = model.substr(wanted.size());
  const bool ends_inside_word = !rest.empty() && std::isalnum(static_cast<unsigned char>(rest.front())) != 0;
  return !ends_inside_word;
}

/// Whether the hardware matches the class in one of `class_fields`. A field that the class leaves out matches
/// anything.
bool field_matches(const ClassCriteria& candidate, const results::HardwareClass& hardware,
                   std::string results::HardwareClass::*field) {
  const std::string& wanted = candidate.match.*field;
  if (wanted.empty()) return true;
  const std::string own = comparable_name(hardware.*field);
  return field == &results::HardwareClass::gpu_model ? model_matches(wanted, own) : wanted == own;
}

std::vector<std::string> hop_names(const std::vector<PcieLink>& hops) {
  std::vector<std::string> names;
  names.reserve(hops.size());
  for (const PcieLink hop : hops) names.push_back(hop.known() ? link_name(hop) : std::string(any_link));
  return names;
}

}  // namespace

results::HardwareClass comparable_class(results::HardwareClass hardware) {
  for (const auto field : class_fields) hardware.*field = comparable_name(hardware.*field);
  return hardware;
}

std::string hops_text(const std::vector<PcieLink>& hops) {
  return fmt::format("{}", fmt::join(hop_names(hops), ", "));
}

std::string hops_toml(const std::vector<PcieLink>& hops) {
  return fmt::format("[{:?}]", fmt::join(hop_names(hops), ", "));  // `?` puts each name in quotes.
}

std::string one_or_list(const std::vector<std::string>& values) {
  const bool are_all_equal = std::ranges::count(values, values.front()) == std::ssize(values);
  return are_all_equal ? values.front() : fmt::format("[{}]", fmt::join(values, ", "));
}

double RateLine::rate_for(const Part& part, const NodeResult& node) const {
  // A node total applies only to the part `all_gpus`, and no other line applies to that part.
  if (is_total != (part.kind == Part::all_gpus)) return unknown_quantity;
  // A line on a rate together is checked on each uplink, and not on each socket.
  if (part.kind == Part::socket) return unknown_quantity;
  const MetricKey& key = all_metrics()[metric];
  if (key.test == TestKind::beside && key.scope == Scope::solo) {
    // A line on a rate beside a NIC or drive applies only to single GPUs that may have such a neighbour. A
    // GPU whose root port is unknown may have one.
    if (part.kind != Part::gpu) return unknown_quantity;
    const GpuPosition gpu = part.gpus.front();
    const bool surely_has_no_neighbour =
        !node.gpus[gpu].root_port.empty() && results::neighbours_of(node, gpu, key.variant).empty();
    if (surely_has_no_neighbour) return unknown_quantity;
  }
  // Ranks that share a card divide its link, so a line on each GPU's rate in a pair or together does not
  // apply.
  if (node.node.share_gpu && !is_total && key.scope != Scope::solo) return unknown_quantity;
  if (is_total) return rates.values.front();
  if (part.kind == Part::memory) {
    const auto numa = std::ranges::find(node.numa_nodes, NumaId{part.number}, &NumaNode::os_index);
    return rates.at(static_cast<int>(numa - node.numa_nodes.begin())).value_or(unknown_quantity);
  }
  double sum = 0;
  for (const GpuPosition gpu : part.gpus) sum += rates.at(gpu).value_or(unknown_quantity);
  return sum;
}

bool ClassCriteria::names_rate(MetricId id, const Part& part, const NodeResult& node) const {
  return std::ranges::any_of(rates, [&](const RateLine& rate) {
    return rate.metric == id && !std::isnan(rate.rate_for(part, node));
  });
}

const ClassCriteria* Criteria::for_class(const results::HardwareClass& hardware) const {
  // This gives the number of fields that a class names, and then the length of its model, to break ties.
  const auto specificity = [](const ClassCriteria& candidate) {
    const auto is_named = [&](auto field) { return !(candidate.match.*field).empty(); };
    return std::pair(std::ranges::count_if(class_fields, is_named), candidate.match.gpu_model.size());
  };
  const ClassCriteria* best = nullptr;
  for (const ClassCriteria& candidate : classes) {
    const auto matches = [&](auto field) { return field_matches(candidate, hardware, field); };
    if (!std::ranges::all_of(class_fields, matches)) continue;
    if (best == nullptr || specificity(candidate) > specificity(*best)) best = &candidate;
  }
  return best;
}

std::string Criteria::nearest_class(const results::HardwareClass& hardware) const {
  // People shorten names, so classes are compared word by word. The likeness is the share of a class's words
  // that the node has too. For example, "H100 PCIe" has 0.5 for an "NVIDIA H100 NVL".
  const auto likeness = [&](const ClassCriteria& candidate) {
    double common = 0;
    double words = 0;
    for (const auto field : class_fields) {
      const std::vector<std::string> words_of_node = split(lower_case(hardware.*field), " -_");
      for (const std::string& word : split(candidate.match.*field, " -_")) {
        if (std::ranges::count(words_of_node, word) > 0) ++common;
        ++words;
      }
    }
    return common / words;
  };
  const ClassCriteria& nearest = *std::ranges::max_element(classes, {}, likeness);
  std::string differences;
  for (std::size_t index = 0; const std::string_view key : {"system", "cpu", "model"}) {
    const auto field = class_fields.at(index++);
    if (field_matches(nearest, hardware, field)) continue;
    differences +=
        fmt::format("{} {} = \"{}\" where the node has \"{}\"", differences.empty() ? "has" : ", and", key,
                    nearest.written.*field, hardware.*field);
  }
  return fmt::format("the nearest, in line {}, {}", nearest.line, differences);
}

void Criteria::require_fit(bool simulated_nodes) const {
  if (simulated && !simulated_nodes)
    throw InputError(fmt::format("{} was made from simulated nodes, and cannot judge real ones", path));
}

void Criteria::keep_lines_of_quick_profile() {
  const auto is_in_quick_profile = [](TestKind test, Scope scope) {
    return std::ranges::any_of(test_schedule, [&](const ScheduledTest& row) {
      return row.test == test && row.scope == scope && row.near_from == Profile::quick;
    });
  };
  for (ClassCriteria& one : classes) {
    std::erase_if(one.rates, [&](const RateLine& line) {
      const MetricKey& key = all_metrics()[line.metric];
      return key.placement == Placement::far || !is_in_quick_profile(key.test, key.scope);
    });
    std::erase_if(one.tests, [&](TestKind test) { return !is_in_quick_profile(test, Scope::solo); });
    // Drop the demand `shared`. Only pairs can show uplinks that the topology hides, and the quick profile
    // measures no pairs.
    std::erase_if(one.demands, [](const Demand& demand) { return demand.setting == Quantity::shared; });
    one.soak = {};
  }
}

}  // namespace linksurvey::check
