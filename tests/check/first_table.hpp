#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "linksurvey/check/table.hpp"
#include "runs.hpp"

namespace linksurvey::check {

/// The table of the fleet's first node, with all that it points into.
class FirstTable {
 public:
  explicit FirstTable(std::vector<NodeResult> runs, const std::string& criteria = "")
      : fleet_(fleet_of(std::move(runs))),
        criteria_(criteria.empty() ? Criteria{} : parse_criteria(criteria, "criteria.toml")),
        tables_(fleet_, criteria.empty() ? nullptr : &criteria_),
        table_(tables_.latest_table(tables_.nodes().front())) {}

  Status status() const { return table_.status(); }
  const NodeTable& table() const { return table_; }

  /// The worst check of that part and quantity, which are named as `--explain` prints them.
  const Check& row(const std::string& part, const std::string& quantity) const {
    const Check* worst = nullptr;
    for (const Check& check : table_.checks) {
      if (part_name(check) != part || quantity_name(check) != quantity) continue;
      if (worst == nullptr || check.status > worst->status) worst = &check;
    }
    if (worst == nullptr) throw std::out_of_range(fmt::format("no check of {} on {}", quantity, part));
    return *worst;
  }

  /// Each check that does not pass, as "fail gpu 2: copy h2d alone near".
  std::vector<std::string> open_rows() const {
    std::vector<std::string> rows;
    for (const Check& check : table_.checks) {
      if (check.status != Status::pass)
        rows.push_back(
            fmt::format("{} {}: {}", name_of(check.status), part_name(check), quantity_name(check)));
    }
    return rows;
  }

 private:
  results::ResultSet fleet_;
  Criteria criteria_;
  FleetTables tables_;
  NodeTable table_;
};

inline constexpr const char* near_upload = "copy h2d alone near";

inline bool is_near_upload(const Measurement& row) {
  return metric_of(row) == MetricKey{.direction = Direction::h2d};
}

}  // namespace linksurvey::check
