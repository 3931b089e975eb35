#include "requirements.hpp"

#include <algorithm>

#include "demands.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::check {
namespace {

/// The count of GPUs, the link and the properties come before the rates.
constexpr std::size_t first_property = 2;
constexpr std::size_t first_rate = first_property + enum_names(Property{}).size();

}  // namespace

Requirements::Line& Requirements::line(const RuleContext& run, std::size_t order, const std::string& name,
                                       std::string_view kind) {
  Line& known = lines_[{run.run.hardware, order}];
  if (known.requirement.nodes++ == 0)
    known.requirement = {.hardware_class = run.run.hardware.name(), .name = name, .kind = kind, .nodes = 1};
  return known;
}

void Requirements::add_rates(std::span<const RuleContext> runs, MetricId id, bool is_floor) {
  const RuleContext& last = runs.back();
  const ByPosition<double>& required =
      (is_floor ? last.references.criteria->floors : last.references.criteria->expected)[id];
  if (required.values.empty()) return;
  std::map<int, std::pair<double, GpuPosition>> best;  // By place
  const auto note = [&](const Examined& part, GpuPosition gpu) {
    if (part.rates[id] >= 0 && required.at(part.place))
      best[part.place] = std::max(best[part.place], {part.rates[id], gpu});
  };
  for (const RuleContext& run : runs) {
    for (const ExaminedGpu& gpu : run.gpus()) note(gpu, gpu.position);
    for (const ExaminedMemory& memory : run.memories()) note(memory, no_gpu);
  }
  if (best.empty()) return;
  Line& own = line(last, first_rate + 2 * id + (is_floor ? 1 : 0), metric_name(all_metrics()[id]),
                   is_floor ? "floor" : "expected");
  Requirement& requirement = own.requirement;
  bool met = true;
  for (const auto& [place, rate] : best) {
    const double wanted = required.at(place).value_or(0);
    const double margin = rate.first / wanted - 1;
    own.rates.push_back(rate.first);
    met = met && (is_floor ? margin >= 0 : -margin < last.tolerance.fail);
    if (margin >= requirement.margin) continue;
    requirement.margin = margin;
    requirement.required = wanted;
    requirement.worst = rate.first;
    requirement.worst_node = last.run.facts.node.name;
    requirement.worst_gpu = rate.second;
  }
  requirement.unmet += met ? 0 : 1;
}

void Requirements::add_texts(const RuleContext& run, std::size_t order, const std::string& name,
                             const std::vector<Text>& texts) {
  if (texts.empty()) return;
  Line& own = line(run, order, name, "exact");
  Requirement& requirement = own.requirement;
  for (const Text& text : texts) ++own.texts[text.value];
  const Text& worst = *std::ranges::min_element(texts, {}, &Text::met);
  if (requirement.nodes == 1 || (!worst.met && requirement.unmet == 0)) {
    requirement.required = worst.required;
    requirement.worst = worst.value;
    requirement.worst_node = run.run.facts.node.name;
    requirement.worst_gpu = worst.gpu;
  }
  requirement.unmet += worst.met ? 0 : 1;
}

void Requirements::add(std::span<const RuleContext> runs) {
  const RuleContext& last = runs.back();
  const ClassCriteria* criteria = last.references.criteria;
  if (criteria == nullptr || last.gpus().empty()) return;
  if (const auto cards = std::ssize(card_addresses(last.run)); criteria->gpus > 0)
    add_texts(last, 0, "gpus",
              {{std::to_string(cards), std::to_string(criteria->gpus), no_gpu, cards >= criteria->gpus}});
  std::vector<Text> texts;
  for (const ExaminedGpu& gpu : last.gpus()) {
    if (const std::optional<PcieLink> link = criteria->link.at(gpu.place); link && gpu.path.trained.known())
      texts.push_back({link_name(gpu.path.trained), link_name(*link), gpu.position,
                       !results::carries_less(gpu.path.trained, *link)});
  }
  add_texts(last, 1, "link", texts);
  for (const Demand& demand : criteria->demands) {
    texts.clear();
    for (const Observed& seen : observe(last.run, demand))
      texts.push_back({seen.value, accepted_words(demand), seen.gpus.empty() ? no_gpu : seen.gpus.front(),
                       seen.accepted});
    add_texts(last, first_property + static_cast<std::size_t>(demand.property),
              std::string(name_of(demand.property)), texts);
  }
  for (MetricId id = 0; id < metric_count; ++id) {
    for (const bool is_floor : {false, true}) add_rates(runs, id, is_floor);
  }
}

std::vector<Requirement> Requirements::table() {
  std::vector<Requirement> table;
  for (auto& [key, own] : lines_) {
    Requirement& requirement = table.emplace_back(own.requirement);
    if (own.texts.empty()) {
      requirement.median = median(std::move(own.rates));
    } else {
      requirement.median =
          std::ranges::max_element(own.texts, {}, [](const auto& count) { return count.second; })->first;
    }
  }
  return table;
}

}  // namespace linksurvey::check
